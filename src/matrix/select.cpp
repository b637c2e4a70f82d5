#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/container/engine.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/matrix/run_values.hpp"

namespace tebuild::matrix {
namespace {

struct Assignment {
  std::string key;
  std::string text;
  Strings values;  // none when the text is empty
};

Assignment read_assignment(const config::ReleaseFile& file, const std::string& argument,
                           std::string_view option) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw Error(ExitCode::usage, fmt::format("{} {}: expected KEY=VALUE", option, printable(argument)),
                fmt::format("write it like {} python=3.12", option));
  }
  const std::string_view given = trim(std::string_view(argument).substr(0, equals));
  Assignment result{file.spelling_of(given), std::string(trim(argument.substr(equals + 1)))};
  for (const std::string& piece : split(result.text, ',')) {
    if (!trim(piece).empty()) result.values.emplace_back(trim(piece));
  }
  if (result.key.empty() && !result.values.empty()) {
    throw Error(ExitCode::usage,
                fmt::format("{} {}: no tuple of {} has the key \"{}\"", option, printable(argument),
                            file.document.name(), printable(given)),
                given == "wheel" || given == "id" ? fmt::format("use --{}", given)
                                                  : suggest(given, file.key_names(), "the keys are"));
  }
  return result;
}

[[noreturn]] void refuse_value(std::string_view option, const std::string& argument,
                               const std::string& problem, const std::string& fix) {
  throw Error(ExitCode::usage, fmt::format("{} {}: {}", option, printable(argument), printable(problem)),
              fix);
}

template <typename Keyed>
Keyed& with_key(std::vector<Keyed>& all, const std::string& key) {
  const auto found = std::ranges::find_if(all, [&](const Keyed& one) { return one.key == key; });
  return found != all.end() ? *found : all.emplace_back(Keyed{key});
}

const config::Profile* find_profile(const config::ReleaseFile& file, const std::string& name) {
  Strings names;
  for (const config::Profile& profile : file.profiles) {
    if (profile.name == name) return &profile;
    names.push_back(profile.name);
  }
  if (name.empty()) return nullptr;
  throw Error(ExitCode::usage, fmt::format("{} has no profile \"{}\"", file.document.name(), printable(name)),
              names.empty() ? "define it under `profiles:`" : suggest(name, names, "its profiles are"));
}

void check_chosen_names(const Expansion& expansion, const Strings& wheels, const Strings& ids) {
  const config::ReleaseFile& file = *expansion.file;
  Strings names;
  for (const config::WheelEntry& wheel : file.wheels) names.push_back(wheel.recipe.name);
  for (const std::string& name : wheels) {
    if (contains(names, name)) continue;
    throw Error(ExitCode::usage, fmt::format("{} has no wheel \"{}\"", file.document.name(), printable(name)),
                names.empty() ? "describe it under `wheels:`" : "its wheels are " + listed(names));
  }
  if (ids.empty()) return;
  Strings known;
  for (const model::Target& target : expansion.targets()) known.push_back(target.id);
  for (const std::string& id : ids) {
    if (contains(known, id)) continue;
    throw Error(ExitCode::usage,
                fmt::format("{} has no row with the id \"{}\"", file.document.name(), printable(id)),
                "its ids are " + listed(known));
  }
}

/// A workflow passes an input that was left blank as an empty argument.
Strings without_blanks(Strings names) {
  std::erase(names, "");
  return names;
}

}  // namespace

Changes read_changes(const config::ReleaseFile& file, const Selection& selection) {
  Changes changes{{}, find_profile(file, profile_name(file, selection))};
  for (const std::string& argument : without_blanks(selection.set)) {
    const Assignment assignment = read_assignment(file, argument, "--set");
    for (const std::string& text : assignment.values) {
      if (contains(assignment.key, "."))
        refuse_value("--set", argument, "only a whole key can be set", "edit the file");
      model::Spelling spelling;
      for (config::Value& value : values_of(file, assignment.key, text, nullptr, spelling)) {
        with_key(changes.set, assignment.key).values.push_back(std::move(value));
      }
      if (!spelling.problem.empty()) refuse_value("--set", argument, spelling.problem, spelling.fix);
    }
  }
  for (const config::Axis& axis :
       changes.profile != nullptr ? changes.profile->set.axes : std::vector<config::Axis>()) {
    if (config::Axis& chosen = with_key(changes.set, axis.key); chosen.values.empty()) chosen = axis;
  }
  return changes;
}

config::Terms read_filters(const config::ReleaseFile& file, const Strings& arguments,
                           std::string_view option) {
  config::Terms terms;
  for (const std::string& argument : without_blanks(arguments)) {
    Assignment assignment = read_assignment(file, argument, option);
    if (assignment.text.starts_with('<') || assignment.text.starts_with('>') ||
        assignment.text.starts_with("!=")) {
      assignment.values = {assignment.text};
    } else if (assignment.values.size() > 1 && !file.knows(assignment.key)) {
      assignment.values.push_back(assignment.text);  // a user's value may contain commas
    }
    for (const std::string& text : assignment.values) {
      const config::Pattern& pattern =
          with_key(terms, assignment.key)
              .patterns.emplace_back(
                  config::parse_pattern(assignment.key, text, contains(file.frameworks, assignment.key)));
      if (!pattern.problem.empty()) refuse_value(option, argument, pattern.problem, pattern.fix);
    }
  }
  return terms;
}

void select_targets(Expansion& expansion, const Selection& selection, const config::Profile* profile) {
  const config::Terms only = read_filters(*expansion.file, selection.only, "--only");
  const Strings wheels = without_blanks(selection.wheels);
  const Strings ids = without_blanks(selection.ids);
  check_chosen_names(expansion, wheels, ids);
  const config::Profile everything;
  const config::Profile& chosen = profile != nullptr ? *profile : everything;
  const bool narrows_tuples = !only.empty() || !chosen.only.alternatives.empty();
  const auto is_wanted = [&](std::uint32_t i) {
    return matches(chosen.only, expansion.tuples[i].values) && matches(only, expansion.tuples[i].values);
  };
  const bool is_named = !wheels.empty() || !ids.empty();
  const model::Variables published = published_urls(selection);
  Strings published_ids;
  for (const auto& [id, url] : published) published_ids.push_back(id);
  check_chosen_names(expansion, {}, published_ids);
  std::set<std::string> needed;
  expansion.is_filtered_out.assign(expansion.targets().size(), false);
  // Backwards, since whatever is needed comes before its user.
  for (std::size_t i = expansion.targets().size(); i-- > 0;) {
    const model::Target& target = expansion.targets()[i];
    const auto is_among = [&](const Strings& names) {
      return target.recipe && contains(names, target.recipe->name);
    };
    if (narrows_tuples && !target.is_companion())
      expansion.is_filtered_out[i] = std::ranges::none_of(expansion.tuples_of(i), is_wanted);
    if ((!wheels.empty() && !is_among(wheels)) || (!ids.empty() && !contains(ids, target.id))) continue;
    if (!chosen.wheels.empty() && !is_among(chosen.wheels) && !(is_named && target.is_companion())) continue;
    const bool follows_its_users =
        narrows_tuples && target.is_companion() && !is_named && chosen.wheels.empty();
    if (expansion.is_filtered_out[i] || (follows_its_users && !needed.contains(target.id))) continue;
    if (narrows_tuples) needed.insert(target.needs.begin(), target.needs.end());
    if (!published.contains(target.id)) expansion.selected.push_back(i);
  }
  std::ranges::reverse(expansion.selected);
}

model::Variables published_urls(const Selection& selection) {
  model::Variables urls = selection.present;
  for (const std::string& assignment : without_blanks(split(selection.published, ' '))) {
    const std::size_t equals = assignment.find('=');
    if (!matches_any({"?*=http://?*", "?*=https://?*"}, assignment))
      refuse_value("--published", assignment, "expected ID=URL",
                   "pass what `publish --preflight` gives as `published`");
    urls[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  return urls;
}

Strings selected_monthly_images(const Expansion& expansion) {
  if (expansion.file->monthly_images.empty()) return {};
  std::set<std::string> images;
  for (const std::size_t position : expansion.selected) {
    const std::string& image = expansion.targets()[position].values.get("image");
    if (expansion.file->monthly_images.contains(image)) images.insert(image);
  }
  return {images.begin(), images.end()};
}

std::string images_argument(const Strings& images) { return images.empty() ? "none" : join(images, ","); }

void keep_monthly_images(Expansion& expansion, const std::string& choice) {
  if (choice.empty()) return;
  const bool asks_registry = choice == available_images;
  const Strings kept = asks_registry || choice == "none" ? Strings() : split(choice, ',');
  for (const std::string& image : kept) {
    if (expansion.file->monthly_images.contains(image)) continue;
    throw Error(ExitCode::usage,
                fmt::format("--images: {} is not a monthly image of the release file", printable(image)),
                "write `available`, `none`, or whole names with commas between them");
  }
  std::set<std::string> dropped;
  for (const std::string& image : selected_monthly_images(expansion)) {
    if (asks_registry ? container::registry_has(image) : contains(kept, image)) continue;
    if (asks_registry) log::info("the registry has no {}, so its rows are left out", image);
    dropped.insert(image);
  }
  std::erase_if(expansion.selected, [&](std::size_t position) {
    return dropped.contains(expansion.targets()[position].values.get("image"));
  });
}

}  // namespace tebuild::matrix
