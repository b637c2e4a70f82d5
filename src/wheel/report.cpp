#include "tebuild/wheel/report.hpp"

#include <fmt/core.h>

#include "tebuild/base/text.hpp"
#include "tebuild/model/wheel_rules.hpp"

namespace tebuild::wheel {
namespace {

constexpr std::size_t most_findings_of_a_rule = 10;
constexpr std::size_t room_for_details = 200;
constexpr std::size_t room_for_paths = 80;

/// Lists as many names as fit in `room` characters, and at least one.
std::string shortened(const std::set<std::string>& names, std::size_t room) {
  const Strings all(names.begin(), names.end());
  std::size_t count = 0;
  for (std::size_t used = 0; count < all.size(); ++count) {
    used += all[count].size();
    if (count > 0 && used > room) break;
  }
  return first_few(all, count);
}

}  // namespace

void Report::add(Severity at_most, std::string rule, std::string message, std::string fix,
                 const Repeat& repeat) {
  const Severity severity = model::severity_of(rule, at_most);
  Diagnostic finding{severity, {file_}, std::move(rule), std::move(message), std::move(fix)};
  if (!waivers_.empty()) model::apply_waivers(waivers_, finding, {repeat.path, repeat.detail});
  if (!repeat.cause.empty()) {
    const auto [known, is_new] =
        group_of_.try_emplace({finding.severity, finding.rule, repeat.cause}, groups_.size());
    if (!is_new) {
      Group& group = groups_[known->second];
      if (repeat.path != group.repeat.path) group.other_paths.insert(repeat.path);
      if (repeat.detail != group.repeat.detail) group.other_details.insert(repeat.detail);
      return;
    }
  }
  groups_.push_back({std::move(finding), repeat});
}

void Report::add(const Diagnostics& findings) {
  for (const Diagnostic& finding : findings)
    model::apply_waivers(waivers_, groups_.emplace_back(Group{finding}).first, {});
}

void Report::add(std::string rule, std::string message, std::string fix, const Repeat& repeat) {
  add(Severity::error, std::move(rule), std::move(message), std::move(fix), repeat);
}

void Report::refuse(std::string rule, std::string message, std::string fix) {
  add(std::move(rule), std::move(message), std::move(fix));
  throw FindingsError(findings());
}

void Report::throw_if_errors() const {
  if (Diagnostics all = findings(); has_errors(all)) throw FindingsError(std::move(all));
}

Diagnostics Report::findings() const {
  Diagnostics all;
  std::map<std::pair<std::string, Severity>, std::size_t> counts;
  for (const Group& group : groups_) {
    if (++counts[{group.first.rule, group.first.severity}] > most_findings_of_a_rule) continue;
    Strings others;
    if (!group.other_details.empty())
      others.push_back("also " + shortened(group.other_details, room_for_details));
    if (!group.other_paths.empty())
      others.push_back("also in " + shortened(group.other_paths, room_for_paths));
    all.push_back(group.first);
    if (!others.empty()) all.back().message += " (" + join(others, "; ") + ")";
  }
  for (const auto& [kind, count] : counts) {
    if (count <= most_findings_of_a_rule) continue;
    all.push_back({kind.second,
                   {file_},
                   kind.first,
                   fmt::format("{} more findings of this kind", count - most_findings_of_a_rule)});
  }
  return all;
}

}  // namespace tebuild::wheel
