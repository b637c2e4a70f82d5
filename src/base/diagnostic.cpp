#include "tebuild/base/diagnostic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "tebuild/base/secrets.hpp"
#include "tebuild/base/text.hpp"

namespace tebuild {
namespace {

std::string escape_message(std::string_view text) {
  return replace_all(replace_all(replace_all(hide_passwords(text), "%", "%25"), "\r", "%0D"), "\n", "%0A");
}

std::string escape_property(std::string_view text) {
  return replace_all(replace_all(escape_message(text), ":", "%3A"), ",", "%2C");
}

}  // namespace

const char* to_string(Severity severity) {
  constexpr std::array names = {"error", "warning", "unverified", "note"};
  return names.at(static_cast<std::size_t>(severity));
}

bool has_errors(const Diagnostics& findings) {
  return std::ranges::any_of(findings,
                             [](const Diagnostic& finding) { return finding.severity == Severity::error; });
}

std::string as_text(const Diagnostic& finding) {
  const Location& where = finding.where;
  std::string text = printable(where.file);
  if (where.line > 0) text += fmt::format(":{}:{}", where.line, std::max(where.column, 1));
  if (!text.empty()) text += ": ";
  text += fmt::format("{}: {}", to_string(finding.severity), printable(finding.message));
  if (!finding.rule.empty()) text += " [" + finding.rule + "]";
  text += "\n";
  if (!finding.source_line.empty()) {
    text += fmt::format("{:>5} | {}\n", where.line, printable(replace_all(finding.source_line, "\t", " ")));
    if (where.column > 0) text += fmt::format("      | {:>{}}\n", "^", where.column);
  }
  if (!finding.fix.empty()) text += "  fix: " + printable(finding.fix) + "\n";
  return hide_passwords(text);
}

std::string as_annotation(const Diagnostic& finding) {
  const Location& where = finding.where;
  Strings properties;
  if (!where.file.empty()) properties.push_back("file=" + escape_property(where.file));
  if (where.line > 0)
    properties.push_back(fmt::format("line={},col={}", where.line, std::max(where.column, 1)));
  if (!finding.rule.empty()) properties.push_back("title=" + escape_property(finding.rule));
  const char* level = finding.severity == Severity::error  ? "error"
                      : finding.severity == Severity::note ? "notice"
                                                           : "warning";
  return fmt::format("::{}{}{}::{}{}\n", level, properties.empty() ? "" : " ", join(properties, ","),
                     finding.severity == Severity::unverified ? "unverified: " : "",
                     escape_message(finding.message + (finding.fix.empty() ? "" : "\nfix: " + finding.fix)));
}

nlohmann::ordered_json as_json(const Diagnostic& finding) {
  return {{"severity", to_string(finding.severity)},
          {"rule", finding.rule},
          {"file", finding.where.file},
          {"line", finding.where.line},
          {"column", finding.where.column},
          {"message", hide_passwords(finding.message)},
          {"fix", hide_passwords(finding.fix)}};
}

FindingsError::FindingsError(Diagnostics findings)
    : Error(ExitCode::failed, findings.empty() ? "failed" : findings.front().message),
      findings_(std::move(findings)) {}

}  // namespace tebuild
