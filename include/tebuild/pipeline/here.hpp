#pragma once

#include "tebuild/pipeline/test_task.hpp"

/// `tebuild test --here`: a virtual environment of this machine stands in for the test's container.
namespace tebuild::pipeline {

/// A host with no engine, for `BuildContext`.
std::unique_ptr<environment::BuildHost> host_here(const BuildOptions& options, const fs::path& scratch);

/// Why this machine cannot test the tuple, or "".
std::string obstacle_here(const model::Target& tuple);

/// Makes the environment with the row's framework, in place of its image.
void prepare_here(Artifact& artifact, const StepContext& context);
/// Adds the wheels and the packages of `parts` to that, and aims the task at it.
void install_here(const std::vector<verify::TestedWheel>& wheels, const std::vector<environment::Part>& parts,
                  const Artifact& artifact, const StepContext& context, TestTask& task);

/// Downloads a `prebuilt` wheel that is a requirement or an address into a new folder.
fs::path download_here(const std::string& requirement, const model::Target& target, const fs::path& folder,
                       const sys::Deadline& deadline, BuildLog& log);

}  // namespace tebuild::pipeline
