#include "tebuild/matrix/release.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/matrix/rules.hpp"

namespace tebuild::matrix {
namespace {

bool has_rows(const Expansion& expansion) {
  return std::any_of(expansion.targets().begin(), expansion.targets().end(),
                     [](const model::Target& target) { return !target.is_companion(); });
}

/// An axis may be empty in the file so that --set has to give it.
bool fills_empty_axes(const Spec& spec, const Changes& changes) {
  const Block set{nullptr, changes.set};
  const auto is_filled = [&](const Block& block) {
    return std::all_of(block.axes.begin(), block.axes.end(), [&](const Axis& axis) {
      return !axis.values.empty() || set.find(axis.key) != nullptr;
    });
  };
  return !set.axes.empty() && is_filled(spec.matrix) &&
         std::all_of(spec.tuples.begin(), spec.tuples.end(), is_filled);
}

void report_no_rows(const Expansion& expansion) {
  Spec& spec = *expansion.spec;
  const auto is_empty_axis = [](const Diagnostic& finding) { return finding.rule == "empty-axis"; };
  if (spec.lacks_tuples ||
      std::any_of(spec.document.findings().begin(), spec.document.findings().end(), is_empty_axis))
    return;
  const std::string allow = "; with --allow-empty, `matrix` counts 0 rows instead";
  if (!expansion.tuples.empty()) {
    spec.document.error(*spec.wheels.back().node, "no-rows",
                        "the file has no rows: no wheel is for any of its tuples",
                        "check each `when:`, and that a core's tuples have a `cuda`" + allow);
  } else if (!spec.excludes.empty() && spec.excludes.front().has_matched) {
    spec.document.error(*spec.excludes.front().node, "no-rows",
                        "the matrix is empty: `exclude` removes everything and leaves no rows",
                        "narrow the excludes" + allow);
  } else {
    spec.document.error(spec.document.root(), "no-rows",
                        "the file has no rows: `matrix` and `tuples` are missing or empty",
                        "add `matrix:` with its axes, or `tuples:`" + allow);
  }
}

[[noreturn]] void refuse_empty_selection(const Expansion& expansion, const Selection& selection) {
  const Spec& spec = *expansion.spec;
  Strings asked;
  for (const std::string& name : selection.wheels) asked.push_back("--wheel " + name);
  for (const std::string& id : selection.ids) asked.push_back("--id " + id);
  for (const std::string& filter : selection.only) asked.push_back("--only " + filter);
  if (!selection.profile.empty()) asked.push_back("--profile " + selection.profile);
  Strings present;
  for (const Term& term : read_filters(spec, selection.only, "--only")) {
    std::set<std::string> values;
    for (const model::Target& tuple : expansion.tuples) {
      if (tuple.values.has(term.key)) values.insert(tuple.values.get(term.key));
    }
    present.push_back(fmt::format("`{}` is {}", term.key, listed({values.begin(), values.end()})));
  }
  throw FindingsError({{Severity::error,
                        {spec.document.name()},
                        "no-rows",
                        fmt::format("the selection is empty: no rows match {}", join(asked, " ")),
                        (present.empty() ? "" : "in the file, " + join(present, "; ") + ". ") +
                            "`tebuild matrix --format table` lists the rows"}});
}

void mark_prebuilt(const std::string& assignment, std::vector<model::Target>& targets) {
  const std::string name = assignment.substr(0, assignment.find('='));
  std::string value =
      assignment.size() > name.size() + 1 ? assignment.substr(name.size() + 1) : "{package}=={version}";
  if (is_wheel_path(value)) value = std::filesystem::absolute(value).string();
  bool found = false;
  for (model::Target& target : targets) {
    if (!target.recipe || target.recipe->name != name) continue;
    const auto recipe = std::make_shared<model::Recipe>(*target.recipe);
    recipe->prebuilt = value.starts_with("pypi:") ? value.substr(5) : value;
    target.recipe = recipe;
    found = true;
  }
  if (found) return;
  throw Error(ExitCode::usage,
              fmt::format("--prebuilt {} names no wheel of the release file", printable(name)),
              "write --prebuilt NAME, NAME=FILE or NAME=REQUIREMENT");
}

}  // namespace

void check_require(const Expansion& expansion) {
  Spec& spec = *expansion.spec;
  for (const Requirement& required : spec.require) {
    const auto meets = [&](const model::Target& tuple) { return matches(required.terms, tuple.values); };
    if (spec.lacks_tuples || std::any_of(expansion.tuples.begin(), expansion.tuples.end(), meets)) continue;
    const auto likeness = [&](const model::Target& tuple) {
      return std::count_if(required.terms.begin(), required.terms.end(),
                           [&](const Term& term) { return matches(term, tuple.values); });
    };
    const auto nearest = std::max_element(
        expansion.tuples.begin(), expansion.tuples.end(),
        [&](const auto& left, const auto& right) { return likeness(left) < likeness(right); });
    spec.document.error(
        *required.node, "unmet-require",
        fmt::format("no tuple matches the required {}", describe(required.terms)),
        "add it to `matrix` or `tuples`" + (nearest == expansion.tuples.end()
                                                ? ""
                                                : "; the nearest is " + model::describe(nearest->values)));
  }
}

void stop_on_errors(const Spec& spec, const Strings& tolerated) {
  Diagnostics errors = unwaived(spec, spec.document.findings());
  std::erase_if(errors, [&](const Diagnostic& finding) {
    return finding.severity != Severity::error || contains(tolerated, finding.rule);
  });
  if (!errors.empty()) throw FindingsError(std::move(errors));
}

Expansion expand_spec(std::shared_ptr<Spec> spec, const Selection& selection, bool keep_dropped) {
  Expansion expansion{std::move(spec)};
  Changes changes = read_changes(*expansion.spec, selection);
  changes.keep_dropped = keep_dropped;
  expand_tuples(expansion, changes);
  derive_keys(expansion);
  if (changes.set.empty()) check_require(expansion);
  make_targets(expansion);
  if (!has_rows(expansion)) report_no_rows(expansion);
  select_targets(expansion, selection, changes.profile);
  return expansion;
}

Expansion expand_file(const std::filesystem::path& file, const Selection& selection) {
  const auto spec = std::make_shared<Spec>(file, read_release_bytes(file));
  stop_on_errors(*spec, {"empty-axis"});
  Expansion expansion = expand_spec(spec, selection);
  const bool filled = fills_empty_axes(*spec, read_changes(*spec, selection)) && has_rows(expansion);
  stop_on_errors(*spec, selection.allow_empty ? Strings{"empty-axis", "no-rows"}
                        : filled              ? Strings{"empty-axis"}
                                              : Strings());
  for (const Diagnostic& finding : unwaived(*spec, spec->document.findings())) {
    if (finding.rule != "matches-nothing") continue;
    log::warning("{}:{}: {}", file.string(), finding.where.line, printable(finding.message));
  }
  if (expansion.selected.empty() && !selection.allow_empty) refuse_empty_selection(expansion, selection);
  return expansion;
}

Expansion expand_leniently(const std::filesystem::path& file, std::string bytes, const Selection& selection,
                           bool keep_dropped) {
  const auto spec = std::make_shared<Spec>(file, std::move(bytes));
  stop_on_errors(*spec, {"empty-axis"});
  Expansion expansion = expand_spec(spec, selection, keep_dropped);
  stop_on_errors(*spec, {"empty-axis", "no-rows", "unmet-require"});
  return expansion;
}

bool is_wheel_path(const std::string& prebuilt) {
  return prebuilt.ends_with(".whl") && !contains(prebuilt, "://");
}

Release load_release(const std::filesystem::path& file, const Selection& selection) {
  const auto expansion = std::make_shared<Expansion>(expand_file(file, selection));
  Release release{file, expansion->spec->project, {}, expansion->targets(), {}, expansion};
  for (const std::string& assignment : selection.prebuilt) mark_prebuilt(assignment, release.universe);
  for (const std::size_t i : expansion->selected) release.targets.push_back(release.universe[i]);
  for (const Profile& profile : expansion->spec->profiles) release.profiles.push_back(profile.name);
  return release;
}

std::string pypi_torch_cuda(const Release& release, const std::string& torch, const std::string& arch) {
  const Compatibility built_in;
  const TorchSeries* series = (release.expansion ? release.expansion->spec->table : built_in).torch(torch);
  return series != nullptr && series->pypi.contains(arch) ? series->pypi.at(arch) : "";
}

}  // namespace tebuild::matrix
