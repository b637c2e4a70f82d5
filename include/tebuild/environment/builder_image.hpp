#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/environment/build_host.hpp"
#include "tebuild/environment/choose_packages.hpp"

namespace tebuild::environment {

/// A row's builder image, ready on an engine: its layers, and the parts that are mounted beside them.
struct BuilderImage {
  std::string name;
  std::map<std::string, agent::InstalledPart> parts;  // by name
  model::Variables framework;                         // version, cuda and cxx11_abi, as it says itself
};

/// The image under a row's builder image and its smoke test: the row's own, or else the base.
container::ImageInfo foundation(const ImageInputs& inputs, BuildHost& host, agent::TaskLog& log);

/// Asks a row's own image what it has. Refuses one whose framework or CUDA is not the row's.
agent::ImageSurvey survey_image(const ImageInputs& inputs, const Packages& packages, BuildHost& host,
                                agent::TaskLog& log);

/// Refuses a framework that is not the row's. `owner` says where it is from, and `fix` is for another CUDA.
void check_framework(const model::Target& target, model::Variables answers, const std::string& owner,
                     const std::string& fix);

/// Builds the layers and installs the parts that are missing. Refuses a framework that is not the row's.
BuilderImage install_image(const ImageInputs& inputs, Packages& packages, BuildHost& host,
                           agent::TaskLog& log);

/// Installs what is missing of `parts`, with the Python of `packages`, and gives each the path of its folder.
agent::InstallResult install_parts(std::vector<Part>& parts, const ImageInputs& inputs,
                                   const Packages& packages, BuildHost& host, agent::TaskLog& log);

/// The Python that runs the agent in a container of this arch.
std::string agent_python(const ImageInputs& inputs, const Packages& packages, model::Arch container_arch);
/// The row's Python, as such a container runs it. `site` is left to the caller.
agent::TargetPython target_python(const ImageInputs& inputs, const Packages& packages,
                                  model::Arch container_arch);

/// Adds the exact packages of `image` to `lock`.
void pin(const ImageInputs& inputs, const Packages& packages, const BuilderImage& image, BuildHost& host,
         LockFile& lock, agent::TaskLog& log);

}  // namespace tebuild::environment
