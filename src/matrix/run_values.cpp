#include "tebuild/matrix/run_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "tebuild/model/nightly.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::matrix {
namespace {

constexpr const char* nightly_name = "nightly";  // of the profile and the tag
constexpr const char* example_commit = "abc1234";

const std::string& todays_date() {
  static const std::string date = [] {
    const std::chrono::year_month_day today(
        std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()));
    return fmt::format("{}{:02}{:02}", static_cast<int>(today.year()), static_cast<unsigned>(today.month()),
                       static_cast<unsigned>(today.day()));
  }();
  return date;
}

std::string settled_before(const Selection& selection, const std::string& name) {
  const model::Variables given = parse_settled(selection.settled);
  if (given.contains(name)) return given.at(name);
  return selection.settler ? selection.settler->known(name) : "";
}

/// A file whose own tag is rolling describes nightlies already, and means the destinations that it names.
bool describes_releases(const config::ReleaseFile& file) {
  return contains(model::Template(file.project.tag).placeholders(), "version");
}

/// Whether --only or the profile may keep the tuple. Its torch is not known yet, but it is not a release.
bool may_be_wanted(const config::ReleaseFile& file, config::Terms terms, const model::Tuple& tuple) {
  const std::string& key = model::default_framework().name;
  const auto may_name_it = [&](const config::Pattern& pattern) {
    const config::TorchSeries* series = file.table.torch(pattern.text);
    return series == nullptr || model::is_nightly(pattern.text);
  };
  std::erase_if(terms, [&](const config::Term& term) {
    return term.key == key && std::ranges::any_of(term.patterns, may_name_it);
  });
  return matches(terms, tuple);
}

/// The tuples with their derived keys, each with the recipe of a wheel that it has.
std::vector<model::Target> rows_as_written(const Expansion& expansion) {
  Evaluator unreported(*expansion.file);
  Expansion trial = expansion;
  for (model::Target& tuple : trial.tuples) tuple = derive_tuple(unreported, tuple.values);
  make_targets(trial, unreported);
  for (std::size_t i = 0; i < trial.wheels.size(); ++i) {
    for (const std::uint32_t tuple : trial.wheel_tuples[i]) {
      std::shared_ptr<const model::Recipe>& recipe = trial.tuples[tuple].recipe;
      if (!recipe || !trial.wheels[i].recipe->torch_index.empty()) recipe = trial.wheels[i].recipe;
    }
  }
  return std::move(trial.tuples);
}

class RecipeSettler {
 public:
  RecipeSettler(Expansion& expansion, const Selection& selection, const config::Profile* profile)
      : expansion_(expansion), file_(*expansion.file), selection_(selection), profile_(profile) {}

  void run() {
    for (model::Target& target : expansion_.wheels) {
      note(target);
      for (model::Target& tuple : target.served) note(tuple);
    }
    for (const auto& [written, recipe] : recipes_) recipe->settled = expansion_.settled;
  }

 private:
  void note(model::Target& target) {
    std::shared_ptr<model::Recipe>& recipe = recipes_[target.recipe];
    if (!recipe) {
      recipe = std::make_shared<model::Recipe>(*target.recipe);
      if (recipe->prebuilt.empty() && recipe->kind != model::WheelKind::sdist) set_versions(*recipe);
      set_destinations(recipe->publish_to);
      for (const model::Setting& setting : settings_of(*recipe)) {
        for (const std::string& name : setting.value.placeholders()) settle(name);
      }
    }
    target.recipe = recipe;
  }

  void set_versions(model::Recipe& recipe) const {
    if (selection_.nightly && recipe.dev_version.empty()) {
      recipe.dev_version = file_.spelling_of("date") == "date" ? date() : "{date}";
    }
    if (profile_ == nullptr) return;
    if (!profile_->dev_version.empty()) recipe.dev_version = profile_->dev_version;
    const model::Template& more = profile_->local_version;
    if (more.empty()) return;
    const std::string& own = recipe.local_version.text();
    recipe.local_version = {own + (own.empty() ? "" : ".") + more.text(), more.where()};
  }

  /// An upload to PyPI cannot be undone, so a nightly goes there only if that was asked for nightlies.
  void set_destinations(Strings& destinations) const {
    if (destinations.empty()) return;
    if (selection_.nightly && describes_releases(file_)) destinations = {name_of(model::PublishTo::github)};
    if (profile_ != nullptr && profile_->publish_to) destinations = *profile_->publish_to;
  }

  std::string date() const {
    const std::string given = settled_before(selection_, "date");
    return expansion_.settled["date"] = given.empty() ? todays_date() : given;
  }

  void settle(const std::string& name) const {
    if (expansion_.settled.contains(name) || file_.spelling_of(name) == name) return;
    if (name == "date") date();
    if (name != "commit") return;
    std::string commit = settled_before(selection_, name);
    if (commit.empty())
      commit = selection_.settler ? selection_.settler->commit(file_.project) : example_commit;
    expansion_.settled[name] = commit;
  }

  Expansion& expansion_;
  const config::ReleaseFile& file_;
  const Selection& selection_;
  const config::Profile* profile_;
  std::map<std::shared_ptr<const model::Recipe>, std::shared_ptr<model::Recipe>> recipes_;
};

}  // namespace

std::string settled_text(const model::Variables& values) {
  Strings words;
  for (const auto& [name, value] : values) words.push_back(name + "=" + value);
  return join(words, " ");
}

model::Variables parse_settled(const std::string& text) {
  model::Variables values;
  for (const std::string& word : split(text, ' ')) {
    if (word.empty()) continue;
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(std::min(name.size() + 1, word.size()));
    const std::string& torch = model::default_framework().name;
    const bool is_valid = name == "date" ? value.size() == 8 && packaging::is_number(value)
                          : name == "commit"
                              ? !value.empty() && value.find_first_not_of("0123456789abcdef") == value.npos
                              : name.starts_with(torch + "-") && model::is_dev_version(value) &&
                                    model::canonical(torch, value).problem.empty();
    if (!is_valid) {
      throw Error(ExitCode::usage, fmt::format("--settled cannot take \"{}\"", printable(word)),
                  "write it like 'date=20260301 commit=abc1234 torch-cu130=2.12.0.dev20260301'");
    }
    values[name] = value;
  }
  return values;
}

std::string profile_name(const config::ReleaseFile& file, const Selection& selection) {
  const bool has_own = std::ranges::count(file.profiles, nightly_name, &config::Profile::name) > 0;
  return selection.profile.empty() && selection.nightly && has_own ? nightly_name : selection.profile;
}

std::string tag_template(const config::ReleaseFile& file, const Selection& selection) {
  const auto profile =
      std::ranges::find(file.profiles, profile_name(file, selection), &config::Profile::name);
  if (profile != file.profiles.end() && !profile->tag.empty()) return profile->tag;
  return selection.nightly && describes_releases(file) ? nightly_name : file.project.tag;
}

void settle_nightlies(Expansion& expansion, const Selection& selection, const config::Profile* profile) {
  const config::ReleaseFile& file = *expansion.file;
  const std::string& key = model::default_framework().name;
  const auto asks_for_it = [&](const model::Target& row) {
    return row.values.get(key) == model::newest_nightly;
  };
  if (std::ranges::none_of(expansion.tuples, asks_for_it) &&
      std::ranges::count(file.derive, key, &config::Derivation::key) == 0)
    return;
  const config::Terms only = read_filters(file, selection.only, "--only");
  const std::vector<config::Terms> of_profile =
      profile != nullptr ? profile->only.alternatives : std::vector<config::Terms>();
  const std::vector<model::Target> rows = rows_as_written(expansion);
  std::map<std::string, std::vector<model::Target>> wanted;  // by `nightly_key`
  for (const model::Target& row : rows) {
    const auto keeps_it = [&](const config::Terms& terms) { return may_be_wanted(file, terms, row.values); };
    if (asks_for_it(row) && keeps_it(only) &&
        (of_profile.empty() || std::ranges::any_of(of_profile, keeps_it)))
      wanted[model::nightly_key(row.values)].push_back(row);
  }
  for (const auto& [name, users] : wanted) {
    std::string version = settled_before(selection, name);
    if (version.empty() && selection.settler) version = selection.settler->newest_nightly(users);
    if (!version.empty()) expansion.settled[name] = version;
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto version = expansion.settled.find(model::nightly_key(rows[i].values));
    if (asks_for_it(rows[i]) && version != expansion.settled.end())
      expansion.tuples[i].values.set(key, version->second);
  }
}

void settle_recipes(Expansion& expansion, const Selection& selection, const config::Profile* profile) {
  RecipeSettler(expansion, selection, profile).run();
}

void leave_out_sdists(Expansion& expansion) {
  const auto is_dev = [](const model::Target& target) { return !target.recipe->dev_version.empty(); };
  if (std::ranges::none_of(expansion.wheels, is_dev)) return;
  std::erase_if(expansion.selected, [&](std::size_t position) {
    return expansion.wheels[position].recipe->kind == model::WheelKind::sdist;
  });
}

}  // namespace tebuild::matrix
