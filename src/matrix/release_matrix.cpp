#include "tebuild/matrix/release_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "tebuild/base/log.hpp"
#include "tebuild/config/waivers.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/matrix/run_values.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::matrix {
namespace {

bool has_rows(const Expansion& expansion) {
  return std::ranges::any_of(expansion.targets(),
                             [](const model::Target& target) { return !target.is_companion(); });
}

/// An axis may be empty in the file so that --set has to give it.
bool fills_empty_axes(const config::ReleaseFile& file, const Changes& changes) {
  const config::Block set{nullptr, changes.set};
  const auto is_filled = [&](const config::Block& block) {
    return std::ranges::all_of(block.axes, [&](const config::Axis& axis) {
      return !axis.values.empty() || set.find(axis.key) != nullptr;
    });
  };
  return !set.axes.empty() && is_filled(file.matrix) && std::ranges::all_of(file.tuples, is_filled);
}

void report_no_rows(const Expansion& expansion, Evaluator& evaluator) {
  const config::ReleaseFile& file = *expansion.file;
  const auto is_empty_axis = [](const Diagnostic& finding) { return finding.rule == "empty-axis"; };
  if (file.has_unread_tuples || std::ranges::any_of(file.findings, is_empty_axis)) return;
  const std::string allow = "; with --allow-empty, `matrix` counts 0 rows instead";
  if (!expansion.tuples.empty()) {
    evaluator.findings.error(*file.wheels.back().node, "no-rows",
                             "the file has no rows: no wheel is for any of its tuples",
                             "check each `when:`, and that a core's tuples have a `cuda`" + allow);
  } else if (!file.excludes.empty() && evaluator.matched.contains(file.excludes.front().node)) {
    evaluator.findings.error(*file.excludes.front().node, "no-rows",
                             "the matrix is empty: `exclude` removes everything and leaves no rows",
                             "narrow the excludes" + allow);
  } else {
    evaluator.findings.error(file.document.root(), "no-rows",
                             "the file has no rows: `matrix` and `tuples` are missing or empty",
                             "add `matrix:` with its axes, or `tuples:`" + allow);
  }
}

[[noreturn]] void refuse_empty_selection(const Expansion& expansion, const Selection& selection) {
  const config::ReleaseFile& file = *expansion.file;
  Strings asked;
  for (const std::string& name : selection.wheels) asked.push_back("--wheel " + name);
  for (const std::string& id : selection.ids) asked.push_back("--id " + id);
  for (const std::string& filter : selection.only) asked.push_back("--only " + filter);
  if (!selection.profile.empty()) asked.push_back("--profile " + selection.profile);
  Strings present;
  for (const config::Term& term : read_filters(file, selection.only, "--only")) {
    std::set<std::string> values;
    for (const model::Target& tuple : expansion.tuples) {
      if (tuple.values.has(term.key)) values.insert(tuple.values.get(term.key));
    }
    present.push_back(fmt::format("`{}` is {}", term.key, listed({values.begin(), values.end()})));
  }
  throw FindingsError({{Severity::error,
                        {file.document.name()},
                        "no-rows",
                        fmt::format("the selection is empty: no rows match {}", join(asked, " ")),
                        (present.empty() ? "" : "in the file, " + join(present, "; ") + ". ") +
                            "`tebuild matrix --format table` lists the rows"}});
}

bool is_narrowed(const Selection& selection) {
  const auto changes_nothing = [](const std::string& assignment) { return assignment.ends_with('='); };
  return !selection.wheels.empty() || !selection.ids.empty() || !selection.only.empty() ||
         !std::ranges::all_of(selection.set, changes_nothing);
}

void mark_prebuilt(const std::string& assignment, std::vector<model::Target>& targets) {
  const std::string name = assignment.substr(0, assignment.find('='));
  std::string value =
      assignment.size() > name.size() + 1 ? assignment.substr(name.size() + 1) : "{package}=={version}";
  if (model::is_wheel_path(value)) value = fs::absolute(value).string();
  bool found = false;
  for (model::Target& target : targets) {
    if (!target.recipe || target.recipe->name != name) continue;
    const auto recipe = std::make_shared<model::Recipe>(*target.recipe);
    recipe->prebuilt = model::types::prebuilt.as_written(value).text;
    target.recipe = recipe;
    found = true;
  }
  if (found) return;
  throw Error(ExitCode::usage,
              fmt::format("--prebuilt {} names no wheel of the release file", printable(name)),
              "write --prebuilt NAME, NAME=FILE or NAME=REQUIREMENT");
}

void mark_published(const model::Variables& urls, std::vector<model::Target>& targets) {
  for (model::Target& target : targets) {
    if (!target.recipe || !urls.contains(target.id) || urls.at(target.id).empty()) continue;
    const auto recipe = std::make_shared<model::Recipe>(*target.recipe);
    recipe->prebuilt = urls.at(target.id);
    target.recipe = recipe;
  }
}

void check_require(const Expansion& expansion, Evaluator& evaluator) {
  const config::ReleaseFile& file = *expansion.file;
  for (const config::RequiredTuple& required : file.require) {
    const auto meets = [&](const model::Target& tuple) { return matches(required.terms, tuple.values); };
    if (file.has_unread_tuples || std::ranges::any_of(expansion.tuples, meets)) continue;
    const auto likeness = [&](const model::Target& tuple) {
      return std::ranges::count_if(required.terms,
                                   [&](const config::Term& term) { return matches(term, tuple.values); });
    };
    const auto nearest = std::ranges::max_element(expansion.tuples, [&](const auto& left, const auto& right) {
      return likeness(left) < likeness(right);
    });
    evaluator.findings.error(
        *required.node, "unmet-require",
        fmt::format("no tuple matches the required {}", describe(required.terms)),
        "add it to `matrix` or `tuples`" + (nearest == expansion.tuples.end()
                                                ? ""
                                                : "; the nearest is " + model::describe(nearest->values)));
  }
}

void add_waivers(const model::Waivers& rules, std::vector<model::Target>& targets) {
  for (model::Target& target : targets) {
    if (rules.empty() || !target.recipe) continue;
    const auto recipe = std::make_shared<model::Recipe>(*target.recipe);
    recipe->waive.insert(recipe->waive.end(), rules.begin(), rules.end());
    target.recipe = recipe;
    add_waivers(rules, target.served);
  }
}

/// Where a `package` is left out, only the build can tell it, so the same folder of the same source counts.
bool is_wheel_of(const model::Project& project, const model::Target& sdist, const model::Target& row) {
  const model::Recipe& ours = *sdist.recipe;
  const model::Recipe& theirs = *row.recipe;
  if (theirs.kind == model::WheelKind::sdist || !theirs.prebuilt.empty()) return false;
  if (ours.package.empty() || theirs.package.empty())
    return ours.source == theirs.source && ours.directory == theirs.directory;
  const auto package_of = [&](const model::Target& target) {
    return packaging::normalize_name(model::placeholder(project, target, "package").value_or(""));
  };
  return package_of(sdist) == package_of(row);
}

bool needs(const ReleaseMatrix& release, const model::Target& user, const std::string& id) {
  return std::ranges::any_of(user.needs, [&](const std::string& needed) {
    const auto other = std::ranges::find(release.universe, needed, &model::Target::id);
    return needed == id || (other != release.universe.end() && needs(release, *other, id));
  });
}

}  // namespace

Expansion expand(std::shared_ptr<const config::ReleaseFile> file, const Selection& selection,
                 Evaluator& evaluator, bool keep_dropped) {
  Expansion expansion{std::move(file)};
  Changes changes = read_changes(*expansion.file, selection);
  changes.keep_dropped = keep_dropped;
  expand_tuples(expansion, changes, evaluator);
  settle_nightlies(expansion, selection, changes.profile);
  derive_keys(expansion, evaluator);
  if (changes.set.empty()) check_require(expansion, evaluator);
  make_targets(expansion, evaluator);
  settle_recipes(expansion, selection, changes.profile);
  if (!has_rows(expansion)) report_no_rows(expansion, evaluator);
  select_targets(expansion, selection, changes.profile);
  leave_out_sdists(expansion);
  return expansion;
}

Expansion expand_file(const fs::path& path, const Selection& selection) {
  const auto file = std::make_shared<const config::ReleaseFile>(
      path, config::read_release_bytes(path), split(selection.images, ','), selection.version);
  Evaluator evaluator(*file);
  evaluator.stop_on_errors({"empty-axis"});
  Expansion expansion = expand(file, selection, evaluator);
  const bool filled = fills_empty_axes(*file, read_changes(*file, selection)) && has_rows(expansion);
  evaluator.stop_on_errors(selection.allow_empty ? Strings{"empty-axis", "no-rows"}
                           : filled              ? Strings{"empty-axis"}
                                                 : Strings());
  for (const Diagnostic& finding : unwaived(*file, evaluator.findings.all())) {
    if (finding.rule != "matches-nothing") continue;
    log::warning("{}:{}: {}", path.string(), finding.where.line, printable(finding.message));
  }
  keep_monthly_images(expansion, selection.images);
  if (expansion.selected.empty() && !selection.allow_empty) refuse_empty_selection(expansion, selection);
  return expansion;
}

Expansion expand_leniently(const fs::path& path, const std::string& bytes, const Selection& selection,
                           bool keep_dropped) {
  const auto file = std::make_shared<const config::ReleaseFile>(path, bytes, Strings(), selection.version);
  Evaluator evaluator(*file);
  evaluator.stop_on_errors({"empty-axis"});
  Expansion expansion = expand(file, selection, evaluator, keep_dropped);
  evaluator.stop_on_errors({"empty-axis", "no-rows", "unmet-require"});
  return expansion;
}

ReleaseMatrix load_release(const fs::path& file, const Selection& selection) {
  const auto expansion = std::make_shared<Expansion>(expand_file(file, selection));
  ReleaseMatrix release{file, expansion->file->project, {}, expansion->targets(), {}, expansion};
  release.project.tag = tag_template(*expansion->file, selection);
  release.is_narrowed = is_narrowed(selection);
  for (const std::string& assignment : selection.prebuilt) mark_prebuilt(assignment, release.universe);
  mark_published(published_urls(selection), release.universe);
  add_waivers(model::waivers_from_options(selection.waived), release.universe);
  for (const std::size_t i : expansion->selected) release.targets.push_back(release.universe[i]);
  for (const config::Profile& profile : expansion->file->profiles) release.profiles.push_back(profile.name);
  return release;
}

std::set<std::string> with_needs(const ReleaseMatrix& release, std::set<std::string> ids) {
  for (auto target = release.universe.rbegin(); target != release.universe.rend(); ++target) {
    if (ids.contains(target->id)) ids.insert(target->needs.begin(), target->needs.end());
  }
  return ids;
}

std::string cuda_on_pypi(const ReleaseMatrix& release, const model::Target& row, const std::string& arch) {
  if (&row.framework() != &model::default_framework()) return "";
  const config::Compatibility built_in;
  const config::TorchSeries* series =
      (release.expansion ? release.expansion->file->table : built_in).torch(row.framework_version());
  return series != nullptr && series->pypi.contains(arch) ? series->pypi.at(arch) : "";
}

const model::Target* row_to_prove(const ReleaseMatrix& release, const model::Target& sdist,
                                  model::Arch arch) {
  if (sdist.recipe->kind != model::WheelKind::sdist) return nullptr;
  const auto merit = [&](const model::Target& row) {
    const std::string on_pypi = cuda_on_pypi(release, row, name_of(row.arch().value_or(arch)));
    return std::tuple(
        !row.is_companion(), std::ranges::count(release.targets, row.id, &model::Target::id),
        !release.expansion->is_filtered_out[static_cast<std::size_t>(&row - release.universe.data())],
        !row.values.has("image"), row.arch().value_or(arch) == arch, !row.cuda().empty(),
        on_pypi.empty() || packaging::has_version_prefix(on_pypi, packaging::minor_version(row.cuda())));
  };
  const model::Target* best = nullptr;
  for (const model::Target& row : release.universe) {
    // A row that waits for the sdist cannot be rehearsed before the sdist is done.
    if (!is_wheel_of(release.project, sdist, row) || needs(release, row, sdist.id)) continue;
    if (best == nullptr || merit(row) > merit(*best)) best = &row;
  }
  return best;
}

}  // namespace tebuild::matrix
