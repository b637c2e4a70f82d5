#include "tebuild/publish/index/answer.hpp"

#include <algorithm>

#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::publish {
namespace {

Judged judge_offer(const Offer& offer, const Machine& machine, std::optional<Installer> installer) {
  Judged first{&offer, installer.value_or(Installer::pip),
               fit_of(offer, machine, installer.value_or(Installer::pip))};
  if (installer || first.fit.misses.empty() || !offer.has_variants()) return first;
  Judged with_uv{&offer, Installer::uv, fit_of(offer, machine, Installer::uv)};
  return with_uv.fit.misses.size() <= first.fit.misses.size() ? with_uv : first;
}

bool is_prerelease(const Offer& offer) {
  return packaging::parse_version(offer.version).value_or(packaging::Version()).is_prerelease();
}

/// Between equals the order of the offers decides, which has the newest framework and CUDA first.
bool is_better(const Judged& one, const Judged& other, const Machine& machine) {
  if (is_prerelease(*one.offer) != is_prerelease(*other.offer)) return is_prerelease(*other.offer);
  if (const auto order = packaging::compare_versions(one.offer->version, other.offer->version);
      std::is_neq(order))
    return std::is_gt(order);
  const auto faults = [&](const Judged& judged) {
    const Choice& choice = *judged.offer->choice;
    const auto installed = machine.frameworks.find(choice.framework);
    const bool is_for_it = installed != machine.frameworks.end();
    const bool is_exact =
        is_for_it && packaging::public_version(installed->second.version) == choice.framework_version;
    const bool has_other_cuda =
        !machine.cuda.empty() && !packaging::has_version_prefix(choice.cuda, machine.cuda);
    return std::tuple(!is_for_it, !is_exact, has_other_cuda, judged.fit.quality(),
                      judged.installer != Installer::pip);
  };
  return faults(one) < faults(other);
}

}  // namespace

Answer answer_for(const Offers& offers, const Machine& machine, std::optional<Installer> installer) {
  Answer answer;
  for (const Offer& offer : offers) {
    Judged judged = judge_offer(offer, machine, installer);
    if (!judged.fit.misses.empty()) {
      answer.near_misses.push_back(std::move(judged));
    } else if (!answer.best || is_better(judged, *answer.best, machine)) {
      answer.best = std::move(judged);
    }
  }
  std::erase_if(answer.near_misses, [&](const Judged& missed) {
    return answer.best &&
           (is_prerelease(*missed.offer) ||
            std::is_lteq(packaging::compare_versions(missed.offer->version, answer.best->offer->version)));
  });
  std::size_t fewest = SIZE_MAX;
  for (const Judged& missed : answer.near_misses) fewest = std::min(fewest, missed.fit.misses.size());
  std::erase_if(answer.near_misses, [&](const Judged& missed) { return missed.fit.misses.size() > fewest; });
  return answer;
}

Choice choice_on(const Machine& machine, const Judged& judged) {
  const Choice* own = judged.fit.wheels.front()->choice;
  Choice choice = own == nullptr ? *judged.offer->choice : *own;
  const auto found = machine.frameworks.find(choice.framework);
  if (found == machine.frameworks.end() || choice.requirement.empty()) return choice;
  const InstalledFramework& present = found->second;
  const std::string version = packaging::public_version(present.version);
  if (present.is_here || version != choice.framework_version ||
      (!present.cuda.empty() && present.cuda != choice.cuda)) {
    choice.requirement = choice.framework + "==" + version;
    choice.index.clear();
  }
  return choice;
}

}  // namespace tebuild::publish
