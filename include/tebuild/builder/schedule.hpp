#pragma once

#include "tebuild/builder/target_build.hpp"

namespace tebuild::builder {

/// Builds the items, several at once where an engine has room, each after those that it needs.
/// There is one outcome for each item, whatever happens. `on_failure` hears of each as it ends.
std::vector<Outcome> build_all(const std::vector<Item>& items, Workshop& workshop,
                               const BuildOptions& options,
                               const std::function<void(const Outcome&)>& on_failure);

}  // namespace tebuild::builder
