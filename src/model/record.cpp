#include "tebuild/model/record.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/secrets.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/model/patches.hpp"
#include "tebuild/model/recipe_keys.hpp"

namespace tebuild::model {
namespace {

/// `suffix` names the tuple of a shared wheel, whose own settings are those of its tests.
void add_settings(const Project& project, const Target& target, const std::string& suffix, Record& record) {
  for (const auto& [key, name, value] : settings_of(*target.recipe)) {
    if (key->name == "test.runners") continue;  // those tests have records of their own
    const bool shapes_wheel = key->affects == Affects::wheel;
    if (!suffix.empty() && !key->name.starts_with("test.") && key->name != "waive") continue;
    const std::string text = expand_loosely(value, project, target);
    std::string& digest = record[shapes_wheel ? Input::settings : Input::checks][name + suffix];
    // A new password for an index changes nothing.
    digest = short_digest_of(digest + '\0' + (shapes_wheel ? text : hide_passwords(text)));
  }
}

/// For these kinds a record has every value, so a name that one side lacks is a difference.
bool is_listed_in_full(Input input) {
  return input == Input::row || input == Input::serves || input == Input::settings || input == Input::checks;
}

void compare_values(Input input, const Variables& built, Variables asked, Differences& found) {
  if (is_listed_in_full(input)) {
    for (const auto& entry : built) asked.try_emplace(entry.first);
  }
  for (const auto& [name, now] : asked) {
    std::optional<std::string> was = lookup_in(built)(name);
    if (was.value_or("") == now) continue;
    if (is_listed_in_full(input)) was = was.value_or("");
    if (input == Input::packages && was == "") was.reset();
    found.push_back({input, name, was, now});
  }
}

std::string only_in(const std::string& packages, const std::string& others) {
  Strings names = split(packages, ' ');
  std::erase_if(names,
                [listed = split(others, ' ')](const std::string& name) { return contains(listed, name); });
  return names.empty() ? "nothing" : first_few(names);
}

}  // namespace

std::string short_digest_of(std::string_view text) { return sha256_hex(text).substr(0, 16); }

std::string packages_text(Strings packages) {
  std::ranges::sort(packages);
  return hide_passwords(join(packages, " "));
}

Record record_of_row(const Variables& row, const Strings& serves) {
  Record record = {{Input::row, {}}, {Input::serves, {}}};
  for (const auto& [key, value] : row) {
    if (root_key(key) != "runner") record[Input::row][key] = hide_passwords(value);
  }
  for (const std::string& tuple : serves) record[Input::serves][tuple] = "true";
  return record;
}

Record record_of(const Project& project, const Target& target) {
  Record record = record_of_row(target.values.variables(), served_tuples(target));
  record[Input::recipe] = {{"", recipe_digest(*target.recipe)}};
  record[Input::settings] = {{"kind", name_of(target.recipe->kind)},
                             {"needs", join(target.needs, " ")},
                             {"project.name", project.name}};
  if (target.recipe->source.empty())
    record[Input::settings]["source"] = short_digest_of(expand_loosely(project.source, project, target));
  record[Input::checks] = {};
  add_settings(project, target, "", record);
  if (!target.recipe->patches.empty())
    record[Input::settings]["patches"] = patches_digest(read_patches(project, target));
  for (const Target& tuple : target.served)
    add_settings(project, tuple, " for " + shared_values(tuple), record);
  return record;
}

Variables prebuilt_input(const Project& project, const Target& need) {
  const Template& written = need.recipe->prebuilt;
  if (written.where().line == 0) return {};  // --prebuilt need not name the wheel again for `publish`
  return {{need.id + " as written", short_digest_of(hide_passwords(expand_loosely(written, project, need)))}};
}

bool Difference::contradicts_the_file() const {
  return was && (input == Input::recipe || input == Input::settings || input == Input::packages ||
                 input == Input::cores);
}

Differences compare(const Record& built, const Record& asked) {
  // The recipe as it is written stands in where one side has no expanded settings.
  const bool has_settings = built.contains(Input::settings) && asked.contains(Input::settings);
  Differences all;
  for (const auto& [input, values] : asked) {
    if (input == Input::recipe && has_settings) continue;
    if (built.contains(input)) {
      compare_values(input, built.at(input), values, all);
    } else if (!values.empty()) {
      all.push_back({input});
    }
  }
  Differences causes = all;
  std::erase_if(causes, [](const Difference& one) { return !one.was || one.input == Input::requests; });
  return causes.empty() ? all : causes;
}

std::string describe(const Difference& difference) {
  const auto& [input, name, was, now] = difference;
  if (!was && name.empty()) return "an earlier tebuild did not record all of its inputs";
  const auto shown = [&key = name](const std::string& value) {
    return value.empty() ? "no " + key : key + "=" + value;
  };
  const std::string part = name.substr(0, name.rfind('-'));
  switch (input) {
    case Input::source:
      return name == "digest" ? "the source has changed"
                              : "the source's branch, tags, history or file times have changed";
    case Input::row:
      return fmt::format("it was built with {}, but the release file asks for {}", shown(*was), shown(now));
    case Input::serves:
      return (now.empty() ? "it no longer serves " : "it was not tested on ") + name;
    case Input::recipe:
      return "its settings have changed";
    case Input::settings:
    case Input::checks:
      return fmt::format("`{}` {}", name,
                         now.empty()    ? "was removed"
                         : was->empty() ? "is new"
                                        : "has changed");
    case Input::packages:
      if (!was) return "the lock file now pins " + part;
      return fmt::format("the lock file pins {} instead of {} for {}", only_in(now, *was), only_in(*was, now),
                         part);
    case Input::cores:
    case Input::companions:
      return fmt::format("the wheel of {}, which it needs, {}", name.substr(0, name.find(' ')),
                         now.empty() ? "is out of date" : "has changed");
    case Input::requests:
      return "other packages are asked for " + name;
    default:
      return name + " has changed";
  }
}

std::string describe(const Differences& differences) {
  Strings texts;
  for (const Difference& difference : differences) {
    if (std::string text = describe(difference); !contains(texts, text)) texts.push_back(std::move(text));
  }
  return join(texts, "; ");
}

}  // namespace tebuild::model
