#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tebuild/base/error.hpp"

namespace tebuild {

/// Lines and columns count from 1; 0 means unknown.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;
};

/// `unverified` is for what could not be read: neither a fault nor a pass.
enum class Severity { error, warning, unverified, note };

struct Diagnostic {
  Severity severity = Severity::error;
  Location where;
  std::string rule;  // a stable name, such as "unknown-key"
  std::string message;
  std::string fix;
  std::string source_line;  // shown with a caret, when there is one
};
using Diagnostics = std::vector<Diagnostic>;

const char* to_string(Severity severity);
bool has_errors(const Diagnostics& findings);
inline void append(Diagnostics& findings, const Diagnostics& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

/// `file:line:col: error: message [rule]`, then the source line and the fix. Ends with a newline.
std::string as_text(const Diagnostic& finding);
/// One GitHub Actions workflow command. Ends with a newline.
std::string as_annotation(const Diagnostic& finding);
nlohmann::ordered_json as_json(const Diagnostic& finding);

/// Thrown when findings stop a command that is not itself a checker; all of them are printed.
class FindingsError : public Error {
 public:
  explicit FindingsError(Diagnostics findings);
  const Diagnostics& findings() const { return findings_; }

 private:
  Diagnostics findings_;
};

}  // namespace tebuild
