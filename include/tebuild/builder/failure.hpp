#pragma once

#include <istream>
#include <string>

#include "tebuild/base/error.hpp"
#include "tebuild/base/text.hpp"

namespace tebuild::builder {

enum class Cause {
  build,
  compiler,
  foreign_program,
  test,
  check,
  input,
  packages,
  timeout,
  memory,
  disk,
  network,
  engine
};

/// Why a target was not built, with the remedy for its kind unless a better one is given.
class Failure : public Error {
 public:
  Failure(Cause cause, const std::string& message, const std::string& remedy = {});

  Cause cause() const { return cause_; }

  Strings missing_requirements;

 private:
  Cause cause_;
};

/// "compiler error", "out of memory"
const char* to_string(Cause cause);

struct LogReading {
  Cause cause = Cause::build;
  std::string headline;  // the first real error
  std::string excerpt;   // that line in its context, or else the log's end
};
LogReading read_failed_log(std::istream& log);

}  // namespace tebuild::builder
