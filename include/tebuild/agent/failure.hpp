#pragma once

#include <istream>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tebuild/base/error.hpp"
#include "tebuild/model/recipe.hpp"

/// The one place that tells why a task failed.
namespace tebuild::agent {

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
/// These are the `cause` values of `wheel --json`.
constexpr auto enum_names(Cause) {
  return std::array{"build error",   "compiler error", "cannot cross-build", "test failed",
                    "check failed",  "refused",        "packages not found", "timed out",
                    "out of memory", "disk full",      "network error",      "engine error"};
}

/// Whether a file was built, and was then found wanting.
constexpr bool is_of_built_file(Cause cause) { return cause == Cause::check || cause == Cause::test; }

struct Observations;
/// For each module that an import missed, the requirements of the wheel's extra that has it.
using ExtrasByModule = std::map<std::string, Strings>;

/// Why a target was not built, with the usual fix for its cause unless a better one is given.
class Failure : public Error {
 public:
  Failure(Cause cause, const std::string& message, const std::string& fix = {}, std::string lines = {});

  Cause cause() const { return cause_; }
  /// The same failure in other words. Without a fix, it gets the usual one for its cause.
  Failure reworded(const std::string& message, const std::string& fix) const;

  bool has_own_fix = false;  // one that does not come from its log or from its cause
  Strings missing_requirements;
  std::string unbuilt_sdist;  // a requirement that has no wheel, and did not build
  ExtrasByModule left_to_extras;
  std::shared_ptr<const Observations> observed;  // of the project's build, if that had begun

 private:
  Cause cause_;
};

/// What was going on. The same words in a log can mean different things in each.
enum class Activity { inspect, download, build, repair, test, engine_command };

struct FailureReport;

/// How a container ended whose agent reported nothing.
struct ContainerExit {
  int status = 0;
  bool engine_answers = true;
  bool exists = true;
  bool out_of_memory = false;
};

/// `output` is all that the task printed. It is read a line at a time, and may have any size.
Failure classify(Activity activity, const FailureReport& report, std::istream& output);
Failure classify(Activity activity, const ContainerExit& ended, std::istream& output);

}  // namespace tebuild::agent
