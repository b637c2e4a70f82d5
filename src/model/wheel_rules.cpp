#include "tebuild/model/wheel_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/text.hpp"

namespace tebuild::model {
namespace {

constexpr std::string_view waived_prefix = "waived: ";

Severity severity_named(const std::string& name) {
  for (const Severity severity : {Severity::warning, Severity::unverified}) {
    if (name == to_string(severity)) return severity;
  }
  return Severity::error;
}

const std::vector<WheelRule>& wheel_rules() {
  static const std::vector<WheelRule> rules = [] {
    const auto data = nlohmann::json::parse(embedded_file("data/wheel-rules.json"));
    std::vector<WheelRule> table;
    for (const nlohmann::json& rule : data.at("rules")) {
      table.push_back({rule.at("name").get<std::string>(), severity_named(rule.at("severity")),
                       rule.at("waive").get<Waivable>()});
    }
    return table;
  }();
  return rules;
}

}  // namespace

const WheelRule* find_wheel_rule(std::string_view name) {
  const auto found = std::ranges::find(wheel_rules(), name, &WheelRule::name);
  return found == wheel_rules().end() ? nullptr : &*found;
}

Severity severity_of(std::string_view rule, Severity at_most) {
  const WheelRule* known = find_wheel_rule(rule);
  return known == nullptr ? at_most : std::max(known->severity, at_most);
}

Strings waivable_wheel_rules() {
  Strings names;
  for (const WheelRule& rule : wheel_rules()) {
    if (rule.waivable != Waivable::nothing) names.push_back(rule.name);
  }
  return names;
}

Spelling spell_waiver(std::string_view text) {
  const Strings waivable = waivable_wheel_rules();
  if (contains(waivable, text)) return {std::string(text)};
  if (find_wheel_rule(text) != nullptr)
    return {std::string(text), fmt::format("the rule \"{}\" cannot be waived", text)};
  return {std::string(text), fmt::format("\"{}\" is not a rule for wheels", printable(text)),
          suggest(text, waivable, "those that can be waived are")};
}

Waivers waivers_from_options(const Strings& rules) {
  Waivers waivers;
  for (const std::string& rule : rules) {
    const Spelling spelling = spell_waiver(rule);
    if (!spelling.problem.empty()) throw Error(ExitCode::usage, "--waive: " + spelling.problem, spelling.fix);
    waivers.push_back({rule});
  }
  return waivers;
}

bool waives(const Waivers& waivers, std::string_view rule, const Strings& subjects) {
  return std::ranges::any_of(waivers, [&](const Waiver& waiver) {
    const auto is_matched = [&](const std::string& subject) {
      return !subject.empty() && matches_any(waiver.match, subject);
    };
    return waiver.rule == rule && (waiver.match.empty() || std::ranges::any_of(subjects, is_matched));
  });
}

void apply_waivers(const Waivers& waivers, Diagnostic& finding, const Strings& subjects) {
  const WheelRule* rule = waives(waivers, finding.rule, subjects) ? find_wheel_rule(finding.rule) : nullptr;
  if (rule == nullptr || finding.severity == Severity::note || rule->waivable == Waivable::nothing ||
      (rule->waivable == Waivable::warnings && finding.severity == Severity::error)) {
    return;
  }
  finding.severity = Severity::note;
  finding.message.insert(0, waived_prefix);
  finding.fix.clear();
}

bool is_waived(const Diagnostic& finding) {
  return finding.severity == Severity::note && finding.message.starts_with(waived_prefix);
}

}  // namespace tebuild::model
