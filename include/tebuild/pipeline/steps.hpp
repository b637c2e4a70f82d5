#pragma once

#include <set>
#include <vector>

#include "tebuild/environment/builder_image.hpp"
#include "tebuild/environment/costs.hpp"
#include "tebuild/environment/parallelism.hpp"
#include "tebuild/pipeline/context.hpp"
#include "tebuild/pipeline/log.hpp"
#include "tebuild/pipeline/scheduler.hpp"
#include "tebuild/wheel/tag.hpp"

namespace tebuild::pipeline {

/// A wheel or an sdist on its way through the steps, with what is known of it so far.
struct Artifact {
  Plan plan;  // its names grow as the image and the build show them
  environment::BuilderImage image;
  fs::path file;
  fs::path debug_symbols;                          // the archive of what its repair stripped
  std::map<std::string, Strings> asked_addresses;  // by its downloader, on each tuple
  std::shared_ptr<const agent::Observations> observed;
  std::vector<agent::Compile> compiles;
  environment::CostRecord costs;                           // of those
  std::shared_ptr<agent::OwnedContainer> build_container;  // kept for the repair, if its binaries need one
  wheel::TagChange retagging;                              // what its repair asks of the next step
  model::Manifest manifest;

  bool is_wheel() const { return file.extension() == ".whl"; }
};

/// The files of `history_file` for the rows that may run on one engine together.
using HistoryFiles = std::set<fs::path>;

/// What a step may use, beside its artifact.
struct StepContext {
  const PlannedTarget& planned;
  const std::vector<Outcome>& needs;
  const Sharing& sharing;
  const HistoryFiles& neighbours;
  BuildContext& run;
  environment::BuildHost& host;
  BuildLog& log;
  fs::path scratch;                  // removed when the target ends
  fs::path folder;                   // for its output; empty if none is kept
  std::vector<Outcome> proof_needs;  // of `planned.proof`
};

/// Runs every step in turn: see the list in src/pipeline/steps.cpp.
Artifact run_steps(Artifact artifact, const StepContext& context);

/// Compares the wheel's packages with those of the context's source.
void warn_of_missing_files(const Artifact& wheel, const std::vector<Outcome>& needs,
                           const StepContext& context);

/// Each is a file of src/pipeline/steps/, and throws a Failure if the artifact must go no further.
namespace steps {

Artifact prepare_image(Artifact artifact, const StepContext& context);
Artifact check_libraries(Artifact artifact, const StepContext& context);
Artifact check_shipping(Artifact artifact, const StepContext& context);
Artifact check_downloader(Artifact artifact, const StepContext& context);
Artifact compile(Artifact artifact, const StepContext& context);
Artifact repair(Artifact artifact, const StepContext& context);
Artifact tag(Artifact artifact, const StepContext& context);
Artifact confirm_downloader(Artifact artifact, const StepContext& context);
Artifact limit_size(Artifact artifact, const StepContext& context);
Artifact verify(Artifact artifact, const StepContext& context);
Artifact check_files(Artifact artifact, const StepContext& context);
Artifact check_for_pypi(Artifact artifact, const StepContext& context);
Artifact prove_sdist(Artifact artifact, const StepContext& context);
Artifact smoke_test(Artifact artifact, const StepContext& context);
Artifact test_command(Artifact artifact, const StepContext& context);
Artifact gpu_test(Artifact artifact, const StepContext& context);
Artifact test_each_tuple(Artifact artifact, const StepContext& context);
Artifact write_timings(Artifact artifact, const StepContext& context);
Artifact record_costs(Artifact artifact, const StepContext& context);
Artifact fill_manifest(Artifact artifact, const StepContext& context);

}  // namespace steps

}  // namespace tebuild::pipeline
