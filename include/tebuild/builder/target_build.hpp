#pragma once

#include <functional>
#include <optional>

#include "tebuild/builder/order.hpp"
#include "tebuild/model/manifest.hpp"

namespace tebuild::builder {

enum class Result { built, unchanged, reused, prebuilt, failed, not_started };

struct Outcome {
  model::Target target;
  Result result = Result::not_started;
  std::filesystem::path file;
  std::optional<model::Manifest> manifest;
  double seconds = 0;

  // For one that failed or was not started:
  ExitCode code = ExitCode::ok;
  std::string cause;
  std::string message;
  std::string remedy;
  std::string excerpt;
  std::filesystem::path log;

  bool is_ready() const { return result < Result::failed; }
};

/// How a target shares its engine with the others of its run.
struct Sharing {
  bool alone = true;
  /// Hears what the engine has, and answers how many rows run there at once.
  std::function<int(const Machine&)> on_measured;
  /// The history files of the rows that may run beside it.
  std::vector<std::filesystem::path> neighbours;
};

std::filesystem::path history_file(const std::filesystem::path& cache, const Item& item);
/// `--jobs`, or else what fits the machine when `rows` run there at once.
Budget budget_for(const Item& item, const Machine& machine, int rows,
                  const std::vector<std::filesystem::path>& neighbours, const Workshop& workshop,
                  const BuildOptions& options);
/// Their files, less any sdist.
std::vector<std::filesystem::path> wheels_of(const std::vector<Outcome>& outcomes);

/// Brings one target to its verified end: built, found up to date, or fetched. Throws nothing.
Outcome build_target(const Item& item, const std::vector<Outcome>& needs, Workshop& workshop,
                     const BuildOptions& options, const Sharing& sharing);

}  // namespace tebuild::builder
