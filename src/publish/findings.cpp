#include "tebuild/publish/findings.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "tebuild/sys/files.hpp"

namespace tebuild::publish {

Diagnostic finding(Severity severity, const std::string& place, const std::string& rule,
                   const std::string& message, const std::string& fix) {
  return {.severity = severity, .where = {.file = place}, .rule = rule, .message = message, .fix = fix};
}

void stop_on_errors(const Diagnostics& findings) {
  if (sys::environment("GITHUB_ACTIONS") == "true") {
    for (const Diagnostic& each : findings) std::fputs(as_annotation(each).c_str(), stderr);
  }
  if (has_errors(findings)) throw FindingsError(findings);
  for (const Diagnostic& each : findings) std::fputs(as_text(each).c_str(), stderr);
}

}  // namespace tebuild::publish
