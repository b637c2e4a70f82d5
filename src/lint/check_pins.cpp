#include <fmt/core.h>

#include <algorithm>

#include "tebuild/lint/checks.hpp"
#include "tebuild/matrix/rows.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::lint {
namespace {

/// The requirements with a marker in all that a row hands to a build. One text may contain several,
/// on lines of their own or, as PyTorch writes them, between bars.
Strings pins_with_markers(matrix::Evaluator& evaluator, const model::Target& target) {
  Strings pins;
  const auto add = [&](std::string_view text) {
    if (!contains(text, ";")) return;
    for (const std::string& piece : split(replace_all(text, "\n", "|"), '|')) {
      if (contains(piece, ";")) pins.emplace_back(trim(piece));
    }
  };
  for (const auto& [key, value] : target.values.entries()) {
    if (key != "sm") add(value);
  }
  if (!evaluator.file.row.empty()) {
    const model::Tuple row = output_row(evaluator, target);
    for (const auto& [key, value] : row.entries()) add(value);
  }
  for (const auto& [key, name, value] :
       target.recipe ? settings_of(*target.recipe) : std::vector<model::Setting>()) {
    add(expand_loosely(value, evaluator.file.project, target));
  }
  return pins;
}

/// The text that contains the pin or, where a template made it, the part before its marker.
const config::Node& written_pin(const config::Document& document, std::string_view pin) {
  for (const std::string_view part : {pin, pin.substr(0, pin.find(';')), pin.substr(pin.find(';') + 1)}) {
    const auto found = std::ranges::find_if(
        document.nodes(), [&](const config::Node& node) { return contains(node.text, trim(part)); });
    if (found != document.nodes().end()) return *found;
  }
  return document.root();
}

}  // namespace

void check_pins(const matrix::Expansion& expansion, matrix::Evaluator& evaluator) {
  std::set<std::string> reported;
  for (const model::Target& target : expansion.targets()) {
    const std::string& arch = target.values.get("arch");
    model::Variables platform = {
        {"platform_system", "Linux"}, {"sys_platform", "linux"}, {"os_name", "posix"}};
    if (!arch.empty()) platform["platform_machine"] = arch;
    const Strings pins = pins_with_markers(evaluator, target);
    const auto is_skipped = [&](std::string_view pin) {
      const auto marker = packaging::parse_marker(pin.substr(pin.find(';') + 1));
      return marker && marker->holds_in(platform) == false;
    };
    for (const std::string& pin : pins) {
      // One pin for each platform is how markers are meant to be used.
      const auto replaces_it = [&](const std::string& other) {
        return packaging::requirement_name(other) == packaging::requirement_name(pin) && !is_skipped(other);
      };
      if (!is_skipped(pin) || reported.contains(arch + pin) || std::ranges::any_of(pins, replaces_it))
        continue;
      reported.insert(arch + pin);
      evaluator.findings.warning(written_pin(evaluator.file.document, pin), "marker-excludes-row",
                                 fmt::format("pip skips \"{}\" on Linux {}, the platform of {}", pin,
                                             arch.empty() ? "itself" : arch, target.id),
                                 "widen the marker, or give the pin only to its own rows with a `when:`");
    }
  }
}

}  // namespace tebuild::lint
