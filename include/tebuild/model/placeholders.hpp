#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tebuild/model/target.hpp"
#include "tebuild/model/templates.hpp"

/// Which `{placeholder}` exists when, and what it stands for. `validate` and `wheel` both ask here.
namespace tebuild::model {

/// When a placeholder gets its value, and when a setting is expanded.
enum class Phase {
  row,    // from the release file alone
  image,  // once the engine and a row's own image have been asked: their arch, CUDA and framework
  build,  // while the compilers run: {jobs} and {nvcc_threads}, which later phases do not have
  built,  // from the wheel: {platform_tag}
};

/// The names that follow from a tuple, beside its own keys: python_tag, cuda_major, torch_minor, …
const Strings& tuple_placeholders();
/// The names that a recipe's text can use beside a tuple's: id, package, version, jobs, …
const Strings& recipe_placeholders();

/// A tuple's own value, or one of `tuple_placeholders()`. `cxx11_abi` is as in Target.
std::optional<std::string> tuple_placeholder(const Tuple& tuple, std::string_view name,
                                             std::optional<bool> cxx11_abi = {});
/// A placeholder of the `row` phase.
std::optional<std::string> placeholder(const Project& project, const Target& target, std::string_view name);
Lookup lookup_in(const Project& project, const Target& target);
/// All of those placeholders. A build corrects `package`, `CXX11_ABI` and the framework's full version to
/// what it finds.
Variables placeholders(const Project& project, const Target& target);

/// The first phase in which `name` has a value for this target, or nothing if it never has.
/// {version} counts as `image`: an sdist, `--expect-version` or the project's metadata must give it.
std::optional<Phase> phase_of(const Project& project, const Target& target, std::string_view name);

/// Whether a placeholder of one phase has a value in another.
constexpr bool is_known_in(Phase known_from, Phase phase) {
  return known_from == Phase::build ? phase == Phase::build : known_from <= phase;
}

/// Adds the placeholders of the `image` phase to `values`. `found` has the arch, cuda and framework
/// version of the builder image, as far as they are known. What the row says itself stays.
void add_image_placeholders(const Tuple& found, Variables& values);

/// `text` with the placeholders that the row has, and <name> for the others.
std::string expand_loosely(const Template& text, const Project& project, const Target& target);
/// What the target is built from: a path, or pypi:NAME==VERSION.
std::string source_of(const Project& project, const Target& target);

}  // namespace tebuild::model
