#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/publish/index/fit.hpp"

/// Which of many offers is the best for a machine, or which come nearest.
namespace tebuild::publish {

struct Judged {
  const Offer* offer = nullptr;
  Installer installer = Installer::pip;
  Fit fit;
};

struct Answer {
  std::optional<Judged> best;
  /// The offers with the fewest misses. Beside `best`, only those of later versions.
  std::vector<Judged> near_misses;
};

/// Without an installer, uv is tried where pip misses. The newest version that fits wins, and a pre-release
/// only if no other does.
Answer answer_for(const Offers& offers, const Machine& machine, std::optional<Installer> installer);

/// The choice for the command: a framework that the machine has stays as it is.
Choice choice_on(const Machine& machine, const Judged& judged);

}  // namespace tebuild::publish
