#pragma once

#include <array>
#include <string>
#include <string_view>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/named_enum.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/model/waiver.hpp"

/// The rules that a wheel is checked by, whether by `verify`, by its build or by its test. The table is
/// data/wheel-rules.json.
namespace tebuild::model {

/// Which of a rule's findings a waiver silences. `warnings` includes what is unverified.
enum class Waivable { nothing, warnings, all };
constexpr auto enum_names(Waivable) { return std::array{"nothing", "warnings", "all"}; }

struct WheelRule {
  std::string name;
  Severity severity = Severity::error;  // the worst that it gives
  Waivable waivable = Waivable::nothing;
};

/// Returns null for a name that is not in the table.
const WheelRule* find_wheel_rule(std::string_view name);
/// The rule's severity in the table, or `at_most` if that is milder.
Severity severity_of(std::string_view rule, Severity at_most = Severity::error);
Strings waivable_wheel_rules();
/// Checks an item of a wheel's `waive`.
Spelling spell_waiver(std::string_view text);
/// The values of `--waive`. Throws a usage error for a rule that cannot be waived.
Waivers waivers_from_options(const Strings& rules);

/// Whether a waiver of `rule` covers a finding about `subjects`, which are its symbol and its file.
bool waives(const Waivers& waivers, std::string_view rule, const Strings& subjects);
/// Turns the finding into a note if a waiver covers it, so that a report can still name it.
void apply_waivers(const Waivers& waivers, Diagnostic& finding, const Strings& subjects);
bool is_waived(const Diagnostic& finding);

}  // namespace tebuild::model
