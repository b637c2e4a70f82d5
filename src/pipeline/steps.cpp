#include "tebuild/pipeline/steps.hpp"

#include <array>

#include "tebuild/pipeline/output.hpp"
#include "tebuild/pipeline/row_fixes.hpp"

namespace tebuild::pipeline {
namespace {

bool is_about_the_file(const Error& error) {
  const auto* failure = dynamic_cast<const agent::Failure*>(&error);
  if (failure == nullptr) return dynamic_cast<const FindingsError*>(&error) != nullptr;
  return is_of_built_file(failure->cause());
}

void set_aside(const fs::path& file, const StepContext& context) {
  try {
    const fs::path kept = keep_rejected(file, context.folder, context.planned.is_rehearsal());
    context.log.warn("the rejected file is kept as " + kept.string());
  } catch (const std::runtime_error& error) {  // the reason for the rejection matters more
    context.log.warn(std::string("the rejected file could not be kept: ") + error.what());
  }
}

}  // namespace

Artifact run_steps(Artifact artifact, const StepContext& context) {
  constexpr std::array pipeline = {
      steps::prepare_image,       // installs what is missing of the builder image
      steps::check_libraries,     // refuses a version in `cuda_components` that the build would not get
      steps::check_shipping,      // refuses a shipping key that this image rules out
      steps::check_downloader,    // sees which prebuilt wheel setup.py asks for
      steps::compile,             // runs the project's backend
      steps::record_costs,        // of its files, for slices and estimates
      steps::write_timings,       // with --timings; now, in case a later step fails
      steps::repair,              // strips, relinks and bundles; chooses requirements and platform
      steps::tag,                 // gives the wheel its installable name
      steps::limit_size,          // applies `max_size`
      steps::verify,              // compares its contents with that name and the row
      steps::check_files,         // compares its packages with the source's
      steps::check_for_pypi,      // applies PyPI's rules, if it goes there
      steps::prove_sdist,         // rehearses a build from an sdist
      steps::test_each_tuple,     // installs and tests it, with the steps that its file lists
      steps::confirm_downloader,  // compares that with the name that it did get
      steps::write_timings,       // again, with the time of every step
      steps::record_costs,        // again, with the time of the whole job
      steps::fill_manifest,       // records what it is and what it was made from
  };
  for (const auto step : pipeline) {
    const fs::path file = artifact.file;
    const auto observed = artifact.observed;
    try {
      artifact = step(std::move(artifact), context);
    } catch (Error& error) {
      add_observations(error, observed, context.planned.plan);
      if (context.run.options.keeps_rejected && !file.empty() && !context.folder.empty() &&
          is_about_the_file(error))
        set_aside(file, context);
      throw;
    }
  }
  return artifact;
}

}  // namespace tebuild::pipeline
