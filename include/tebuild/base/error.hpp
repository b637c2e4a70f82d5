#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace tebuild {

enum class ExitCode {
  ok = 0,
  failed = 1,  // findings, a bad input file or a failed build
  usage = 2,
  environment = 3,  // no engine, no network, no disk
  interrupted = 130,
};

/// A failure that ends an operation. `what()` names the place and the cause; `remedy()` the fix.
class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message, std::string remedy = {})
      : std::runtime_error(message), code_(code), remedy_(std::move(remedy)) {}

  explicit Error(const std::string& message, std::string remedy = {})
      : Error(ExitCode::failed, message, std::move(remedy)) {}

  ExitCode code() const { return code_; }
  const std::string& remedy() const { return remedy_; }

  /// Lines of some program's output that show the cause.
  std::string excerpt;

 private:
  ExitCode code_;
  std::string remedy_;
};

}  // namespace tebuild
