#pragma once

#include "tebuild/builder/plan.hpp"

/// Which layers and parts make up a row's builder image.
namespace tebuild::builder {

void choose_contents(Plan& plan);
/// What the wheels under test depend on. `provided` names those wheels themselves.
Part test_part(const Plan& plan, const Strings& requirements, const Strings& provided);

/// The image and the part that install all other parts.
Layer installer_layer();
Part installer_part(const std::string& arch);

}  // namespace tebuild::builder
