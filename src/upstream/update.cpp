#include "tebuild/upstream/update.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/lint/validate.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::upstream {
namespace {

using model::Tuple;
using packaging::major_version;
using packaging::minor_version;
using packaging::numbers_less;
using Tuples = std::vector<Tuple>;

/// Whether a value is a final version, and not `cpu` or a nightly.
bool is_release(std::string_view value) {
  return packaging::is_dotted_number(value.substr(0, value.size() - (value.ends_with('t') ? 1 : 0)));
}

/// The part of a value that makes it a new version: CUDA and Python are added by their minors.
std::string series_of(const std::string& key, const std::string& value) {
  return key == "python" ? config::python_series(value)
         : key == "cuda" ? minor_version(value)
                         : packaging::with_patch(value);
}

std::string newest_among(const std::vector<model::Target>& tuples, const std::string& key) {
  std::string newest;
  for (const model::Target& tuple : tuples) {
    const std::string& value = tuple.values.get(key);
    if (is_release(value) && !tuple.values.has("image") && numbers_less(newest, value))
      newest = series_of(key, value);
  }
  return newest;
}

/// Finds the tuples that a file should gain. Each follows one that it has, with one newer version.
class Proposer {
 public:
  Proposer(fs::path path, std::string text, Diagnostics errors, const Survey& survey, const Strings& only)
      : path_(std::move(path)),
        text_(std::move(text)),
        known_errors_(std::move(errors)),
        survey_(survey),
        start_(matrix::expand_leniently(path_, text_, {})),
        current_(start_),
        file_(*start_.file),
        evaluator_(file_),
        only_(matrix::read_filters(file_, only, "--only")) {
    matrix::Expansion written{start_.file};
    expand_tuples(written, {}, evaluator_);
    for (const model::Target& tuple : written.tuples) {
      const std::string framework = framework_of(file_, derived(tuple.values));
      if (!derived(tuple.values).has("image") &&
          (framework.empty() || is_release(value_of(tuple.values, framework))))
        by_framework_[framework].push_back(tuple.values);
    }
  }

  Diagnostics left_out;

  /// Returns the file's text with them.
  std::string run() {
    for (auto& [framework, tuples] : by_framework_) {
      const std::string newest_cuda = newest_in(tuples, "cuda", false);
      const Strings newest_pythons = {newest_in(tuples, "python", false), newest_in(tuples, "python", true)};
      if (!framework.empty()) add_frameworks(framework, tuples);
      add_newer("cuda", newest_cuda, tuples);
      for (const std::string& python : newest_pythons) add_newer("python", python, tuples);
    }
    for (auto& [version, finding] : refusals_) {
      if (!accepted_.contains(version)) left_out.push_back(std::move(finding));
    }
    return with_tuples(path_, text_, added_, [this](const std::string& text) { return !first_fault(text); });
  }

  /// The first error that a text has and the file had not, or the first wheel that it loses.
  std::optional<Diagnostic> first_fault(const std::string& text) const {
    for (const Diagnostic& finding : lint::validate(path_, text)) {
      const auto is_same = [&](const Diagnostic& old) { return old.message == finding.message; };
      if (finding.severity == Severity::error && std::ranges::none_of(known_errors_, is_same)) return finding;
    }
    const matrix::Comparison change = matrix::compare(start_, matrix::expand_leniently(path_, text, {}));
    if (change.count(matrix::Difference::Kind::removed) == 0) return std::nullopt;
    return Diagnostic{.rule = "lost-wheel",
                      .message = change.differences.front().id + " would be lost",
                      .fix = "add it by hand"};
  }

 private:
  Tuple derived(const Tuple& tuple) { return matrix::derive_tuple(evaluator_, tuple).values; }
  std::string value_of(const Tuple& tuple, const std::string& key) {
    return series_of(key, derived(tuple).get(key));
  }

  std::string newest_in(const Tuples& tuples, const std::string& key, bool is_free_threaded) {
    std::string newest;
    for (const Tuple& tuple : tuples) {
      const std::string value = value_of(tuple, key);
      if (is_release(value) && value.ends_with('t') == is_free_threaded && numbers_less(newest, value))
        newest = value;
    }
    return newest;
  }

  static Tuple with(Tuple tuple, const std::string& key, const std::string& value) {
    tuple.set(key, value);
    return tuple;
  }

  bool exists(const Tuple& tuple, bool if_unknown) {
    return survey_.has(derived(tuple), file_.table).value_or(if_unknown);
  }

  /// A new framework may have dropped the row's CUDA. Its nearest of the same major takes its place, a
  /// later one first, and else its first of a later major.
  std::optional<Tuple> nearest_published(Tuple tuple) {
    if (tuple.get("cxx11_abi") == "false" &&
        !file_.table.publishes(Tuple({{"torch", tuple.get("torch")}, {"cxx11_abi", "false"}})))
      tuple.set("cxx11_abi", "true");
    if (exists(tuple, true)) return tuple;
    const std::string own = value_of(tuple, "cuda");
    if (!is_release(own)) return std::nullopt;
    Strings cudas = survey_.versions_of("cuda");
    std::erase_if(cudas, [&](const std::string& cuda) { return numbers_less(cuda, major_version(own)); });
    const auto later = std::ranges::upper_bound(cudas, own, numbers_less);
    std::reverse(cudas.begin(), later);
    std::rotate(cudas.begin(), later, std::find_if(later, cudas.end(), [&](const std::string& cuda) {
                  return major_version(cuda) != major_version(own);
                }));
    for (const std::string& cuda : cudas) {
      if (exists(with(tuple, "cuda", cuda), false)) return with(tuple, "cuda", cuda);
    }
    return std::nullopt;
  }

  /// The last patch of each minor follows the tuples of the newest version before it.
  void add_frameworks(const std::string& framework, Tuples& tuples) {
    const std::string newest = newest_in(tuples, framework, false);
    Tuples models = tuples;
    std::erase_if(models, [&](const Tuple& tuple) { return value_of(tuple, framework) != newest; });
    std::map<std::string, Tuples> by_minor;
    Strings minors;
    for (const std::string& version : survey_.versions_of(framework)) {
      Tuples candidates;
      for (const Tuple& model : numbers_less(newest, version) ? models : Tuples()) {
        if (std::optional<Tuple> next = nearest_published(with(model, framework, version)))
          candidates.push_back(*next);
      }
      if (candidates.empty()) continue;
      if (!by_minor.contains(minor_version(version))) minors.push_back(minor_version(version));
      by_minor[minor_version(version)] = std::move(candidates);
    }
    for (const std::string& minor : minors) offer(framework, by_minor.at(minor), tuples);
  }

  /// A newer CUDA or Python follows the tuples that have the newest one of the file, or a later one.
  void add_newer(const std::string& key, const std::string& newest, Tuples& tuples) {
    if (newest.empty()) return;
    Tuples models = tuples;
    std::erase_if(models, [&](const Tuple& tuple) {
      const std::string value = value_of(tuple, key);
      return !is_release(value) || value.ends_with('t') != newest.ends_with('t') ||
             numbers_less(value, newest);
    });
    std::string previous = newest;
    for (const std::string& version : survey_.versions_of(key)) {
      if (!numbers_less(newest, version) || version.ends_with('t') != newest.ends_with('t')) continue;
      Tuples candidates;
      for (const Tuple& model : models) {
        // A framework that takes CUDA as a plugin has one build for a whole major.
        const bool is_same_plugin = key == "cuda" &&
                                    contains(file_.frameworks, framework_of(file_, derived(model))) &&
                                    major_version(version) == major_version(previous);
        if (!is_same_plugin && exists(with(model, key, version), false))
          candidates.push_back(with(model, key, version));
      }
      offer(key, candidates, tuples);
      previous = version;
    }
  }

  bool is_unwanted(const Tuple& tuple) {
    const auto removes_it = [&](const config::Block& entry) {
      return std::ranges::all_of(entry.axes, [&](const config::Axis& axis) {
        const Tuple& leaves = axis.values.front().leaves;
        return leaves.entries().empty()
                   ? !tuple.has(axis.key)
                   : std::ranges::all_of(leaves.entries(), [&](const Tuple::Entry& leaf) {
                       return tuple.get(leaf.first) == leaf.second;
                     });
      });
    };
    return !matches(only_, derived(tuple)) || std::ranges::any_of(file_.excludes, removes_it);
  }

  /// Tries the tuples of one framework and CUDA together, since their arches belong together.
  void offer(const std::string& key, const Tuples& candidates, Tuples& tuples) {
    std::map<std::string, Tuples> groups;
    Strings order;
    std::set<std::string> ids;
    for (const model::Target& tuple : current_.tuples) ids.insert(tuple.id);
    for (const Tuple& tuple : candidates) {
      const model::Target row = matrix::derive_tuple(evaluator_, tuple);
      if (is_unwanted(tuple) || !ids.insert(row.id).second) continue;
      const std::string group =
          row.values.get(framework_of(file_, row.values)) + " " + row.values.get("cuda");
      if (!groups.contains(group)) order.push_back(group);
      groups[group].push_back(tuple);
    }
    for (const std::string& group : order) {
      if (try_to_add(key, groups.at(group))) std::ranges::copy(groups.at(group), std::back_inserter(tuples));
    }
  }

  bool try_to_add(const std::string& key, const Tuples& group) {
    const std::string version = key + " " + group.front().get(key);
    Tuples all = added_;
    all.insert(all.end(), group.begin(), group.end());
    const std::string text = with_entries(text_, all);
    if (const std::optional<Diagnostic> fault = first_fault(text)) {
      refusals_.try_emplace(version, Diagnostic{Severity::warning,
                                                {path_.string()},
                                                fault->rule,
                                                fmt::format("{} is left out: {}", version, fault->message),
                                                fault->fix});
      return false;
    }
    matrix::Expansion next = matrix::expand_leniently(path_, text, {});
    // A wheel's `when` may keep it from a version on purpose.
    if (matrix::compare(current_, next).count(matrix::Difference::Kind::added) == 0) return false;
    current_ = std::move(next);
    added_ = std::move(all);
    for (const std::string& each : versioned_keys(file_))
      accepted_.insert(each + " " + group.front().get(each));
    return true;
  }

  fs::path path_;
  std::string text_;
  Diagnostics known_errors_;
  const Survey& survey_;
  const matrix::Expansion start_;
  matrix::Expansion current_;  // with `added_`
  const config::ReleaseFile& file_;
  matrix::Evaluator evaluator_;
  config::Terms only_;
  std::map<std::string, Tuples> by_framework_;  // as they are written, without derived keys
  Tuples added_;
  std::set<std::string> accepted_;  // such as "torch 2.12.0"
  std::map<std::string, Diagnostic> refusals_;
};

std::string with_table(const fs::path& path, const std::string& text, const config::Compatibility& table,
                       const Survey& survey, Addition& learned) {
  learned = survey.lists_beyond(table);
  if (learned.empty()) return text;
  const config::ReleaseFile extended(path,
                                     with_additions(text, Addition::object({{"compatibility", learned}})));
  learned.merge_patch(survey.gaps_beyond(table, extended.table));
  return with_additions(text, Addition::object({{"compatibility", learned}}));
}

}  // namespace

Strings versioned_keys(const config::ReleaseFile& file) {
  Strings keys = {model::default_framework().name};
  keys.insert(keys.end(), file.frameworks.begin(), file.frameworks.end());
  keys.insert(keys.end(), {"cuda", "python"});
  return keys;
}

Strings gained_values(const matrix::Expansion& before, const matrix::Expansion& after,
                      const std::string& key) {
  std::set<std::string> values;
  for (const model::Target& tuple : after.tuples) values.insert(tuple.values.get(key));
  for (const model::Target& tuple : before.tuples) values.erase(tuple.values.get(key));
  values.erase("");
  Strings gained(values.begin(), values.end());
  std::ranges::stable_sort(gained, numbers_less);
  return gained;
}

Update plan_update(const fs::path& file, const IndexChoice& indexes, const Strings& only) {
  const std::string bytes = config::read_release_bytes(file);
  const matrix::Expansion before = matrix::expand_leniently(file, bytes, {});
  matrix::read_filters(*before.file, only, "--only");  // refuses a wrong one before an index is asked
  const std::string text = recoded(bytes, encoding_of(bytes), "UTF-8");
  const Survey survey(before, indexes);
  Update update{.unanswered = survey.unanswered};
  const std::string informed = with_table(file, text, before.file->table, survey, update.learned);
  Proposer proposer(file, informed, lint::validate(file, text), survey, only);
  // The table alone gives a file with `published` more rows.
  if (const std::optional<Diagnostic> fault = proposer.first_fault(informed)) {
    throw Error(fmt::format("with the new versions, {} would be invalid: {}", file.string(),
                            printable(fault->message)),
                fault->fix);
  }
  update.bytes = recoded(proposer.run(), "UTF-8", encoding_of(bytes));
  update.has_changed = update.bytes != bytes;
  update.left_out = std::move(proposer.left_out);
  update.after = matrix::expand_leniently(file, update.bytes, {});
  update.wheels = matrix::compare(before, update.after);
  for (const std::string& key : versioned_keys(*before.file)) {
    KeyState state{key, newest_among(before.tuples, key), survey.versions_of(key),
                   gained_values(before, update.after, key)};
    std::erase_if(state.newer,
                  [&](const std::string& version) { return !numbers_less(state.newest, version); });
    if (!state.newest.empty()) update.keys.push_back(std::move(state));
  }
  return update;
}

std::vector<const model::Target*> changed_rows(const matrix::Expansion& after,
                                               const matrix::Comparison& wheels) {
  std::set<std::string> ids;
  for (const matrix::Difference& difference : wheels.differences) ids.insert(difference.id);
  std::vector<const model::Target*> rows;
  for (const model::Target& row : after.wheels) {
    if (ids.contains(row.id) && !row.is_companion() && row.recipe->prebuilt.empty()) rows.push_back(&row);
  }
  return rows;
}

}  // namespace tebuild::upstream
