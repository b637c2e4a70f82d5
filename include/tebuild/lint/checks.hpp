#pragma once

#include <vector>

#include "tebuild/matrix/expansion.hpp"

/// Checks of an expanded release file. They only read it, and report to `findings`. docs/validate.md
/// lists their rules.
namespace tebuild::lint {

/// Into `expansion.targets()`.
using Positions = std::vector<std::size_t>;

/// That their torch and CUDA exist, and that the CUDA supports their `sm`.
void check_versions(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings);
/// That each placeholder of their recipes has a value by the time that its setting is used.
void check_placeholders(const matrix::Expansion& expansion, const Positions& targets,
                        config::Findings& findings);
/// That a builder image can be made for them. The planner asks the same function.
void check_packages(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings);
/// That no other target has their asset name.
void check_names(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings);
/// That those with `shared_by` can have it, and that their settings hold for every tuple that they serve.
void check_sharing(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings);
/// That no two rows build the one wheel that their project tags for many Pythons. This reads its source.
void check_unshared(const matrix::Expansion& expansion, config::Findings& findings);
/// That their `test.runners` have a GPU of their arch, as far as labels tell, and that they have GPU code.
void check_test_runners(const matrix::Expansion& expansion, const Positions& targets,
                        config::Findings& findings);
/// That the label of each wheel variant can have true properties, and only one set of them.
void check_variants(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings);
/// That the project's own requirements allow each row's framework. This reads its source.
void check_requirements(const matrix::Expansion& expansion, config::Findings& findings);
/// That PyPI would take those that go there.
void check_pypi(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings);
/// That the files of `patches` exist, also those for other versions.
void check_patches(const matrix::Expansion& expansion, config::Findings& findings);
/// That no pin of any target has a marker that excludes the target's own platform.
void check_pins(const matrix::Expansion& expansion, matrix::Evaluator& evaluator);

}  // namespace tebuild::lint
