#include "tebuild/binary/rehearsal.hpp"

#include <algorithm>
#include <charconv>

#include "tebuild/base/text.hpp"

namespace tebuild::binary {
namespace {

using TargetSet = std::set<GpuTarget>;

TargetSet targets_among(const Strings& words) {
  TargetSet targets;
  for (const std::string& word : words) {
    const std::string_view name = without_prefix(word, {"sm_", "compute_"});
    GpuTarget target{word.starts_with("sm_") ? GpuTarget::Kind::sass : GpuTarget::Kind::ptx};
    const char* end = std::from_chars(name.begin(), name.end(), target.sm).ptr;
    if (end != name.end()) target.suffix = *end;
    if (name != word) targets.insert(target);
  }
  return targets;
}

void add_object(const TargetSet& targets, GpuCode& code) {
  if (!targets.empty()) ++code.objects[targets];
  for (const GpuTarget& target : targets) code.targets[target].has_kernels = true;
}

}  // namespace

GpuCode read_rehearsal_marks(std::string_view lines, bool is_object) {
  GpuCode code;
  TargetSet linked;
  std::set<unsigned> relocatable;
  bool has_relocatable = false;
  for (const std::string& line : split(lines, '\n')) {
    const Strings words = split(line, ' ');
    if (words.size() < 3 || words[1] != "kernels=1") continue;
    const std::string_view toolkit = without_prefix(words[2], {"cuda="});
    std::from_chars(toolkit.begin(), toolkit.end(), code.toolkit);
    TargetSet targets = targets_among(words);
    if (words[0] == "link") {
      linked.merge(targets);
    } else if (words[0] == "object" || is_object) {
      add_object(targets, code);
    } else {
      has_relocatable = true;
      for (const GpuTarget& target : targets) relocatable.insert(target.sm);
    }
  }
  // An object for link-time optimisation names no target. Otherwise, one that the link can use is of its
  // family.
  std::erase_if(linked, [&](const GpuTarget& target) {
    const auto serves = [&](unsigned sm) { return sm / 10 == target.sm / 10 && sm <= target.sm; };
    return !has_relocatable || (!relocatable.empty() && std::ranges::none_of(relocatable, serves));
  });
  add_object(linked, code);
  return code;
}

}  // namespace tebuild::binary
