#include "tebuild/publish/as_asked.hpp"

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/environment/download_settings.hpp"
#include "tebuild/environment/lock_file.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/one_commit.hpp"
#include "tebuild/publish/plan.hpp"
#include "tebuild/source/snapshot.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::publish {
namespace {

using model::Input;

const char* rule_for(Input input) {
  switch (input) {
    case Input::source:
      return "other-source";
    case Input::row:
    case Input::serves:
      return "other-row";
    case Input::checks:
      return "other-checks";
    case Input::indexes:
      return "other-index";
    case Input::packages:
      return "other-packages";
    case Input::cores:
    case Input::companions:
      return "other-needs";
    default:
      return "other-recipe";
  }
}

/// `of_file` and `of_row` are the severities of a contradiction of the settings, and of the row's values.
Diagnostic judge(const model::Difference& difference, const model::Target& target, Severity of_file,
                 Severity of_row) {
  Diagnostic found{
      .severity = Severity::warning, .rule = rule_for(difference.input), .message = describe(difference)};
  const std::string was = difference.was.value_or("");
  if (difference.contradicts_the_file()) found.severity = of_file;
  if (difference.input == Input::serves && was.empty()) found.severity = Severity::error;
  if (difference.input != Input::row) return found;
  if (difference.name != "sm") {
    // One core serves a whole CUDA major, and its row depends on which tuples were selected.
    const bool is_fixed =
        !was.empty() && !difference.now.empty() && !(target.is_core() && difference.name == "cuda");
    if (is_fixed) found.severity = of_row;
  } else if (const std::string lost = gpus_only_in({{"sm", difference.now}}, {{"sm", was}}); !lost.empty()) {
    found = {Severity::error, {}, "fewer-gpus", "it has no code for sm " + lost + ": " + found.message};
  }
  return found;
}

/// The sources as `tebuild wheel` would read them now.
class SourcesNow {
 public:
  explicit SourcesNow(const matrix::ReleaseMatrix& release) : release_(release) {}

  /// Nothing for a source that is not here, or is not the one that the build was given.
  std::optional<std::string> digest_for(const BuiltWheel& built) {
    const model::Manifest& manifest = built.manifest;
    const std::string folder = model::source_of(release_.project, built.target);
    if (manifest.made_from.empty() || manifest.source.contains("ref") ||
        manifest.record()[Input::builder].contains(model::source_option_input) || !fs::exists(folder))
      return std::nullopt;
    const auto [entry, is_new] = snapshots_.try_emplace(folder);
    if (is_new) entry->second = read(folder, built.file.parent_path().parent_path());
    if (!entry->second) return std::nullopt;
    // Clones of one commit differ in the tags that they have.
    const source::Snapshot& now = *entry->second;
    const bool is_same_commit = now.dirty == false && value_or_empty(manifest.source, "dirty") == "false" &&
                                now.revision.starts_with(commit_of(manifest));
    return is_same_commit ? value_or_empty(manifest.source, "digest") : now.digest;
  }

 private:
  std::optional<source::Snapshot> read(const std::string& folder, const fs::path& out) const {
    source::SnapshotOptions options{.exclusions = {release_.project.exclude, out}};
    for (const model::Target& row : release_.universe) options.exclusions.target_ids.push_back(row.id);
    try {
      options.exclusions.cache = environment::cache_path({.cache = sys::environment("TEBUILD_CACHE")});
      return (fs::is_directory(folder) ? source::take_folder : source::take_sdist)(folder, options);
    } catch (const std::runtime_error& error) {  // such as a checkout without its submodules
      log::debug("the source is not compared: {}", error.what());
      return std::nullopt;
    }
  }

  const matrix::ReleaseMatrix& release_;
  std::map<std::string, std::optional<source::Snapshot>> snapshots_;
};

/// Adds the hashes of the needed wheels that lie beside this one, whether or not they are selected.
void add_needs(const matrix::ReleaseMatrix& release, const BuiltWheel& built, model::Record recorded,
               model::Record& asked) {
  for (const model::Target& need : release.universe) {
    for (const auto& [name, digest] : prebuilt_input(release.project, need)) {
      if (recorded[Input::cores].contains(name)) asked[Input::cores][name] = digest;
    }
    const Input input = need.is_companion() ? Input::companions : Input::cores;
    const auto file = built.file.parent_path().parent_path() / need.id / model::manifest_file_name;
    if (!recorded[input].contains(need.id) || !need.recipe->prebuilt.empty() || !fs::exists(file)) continue;
    const model::Manifest beside = model::parse_manifest(sys::read_file(file), file.string());
    const bool is_selected = std::ranges::count(release.targets, need.id, &model::Target::id) > 0;
    const bool is_stale =
        !is_selected && std::ranges::any_of(compare(beside.record(), record_of(release.project, need)),
                                            &model::Difference::contradicts_the_file);
    asked[input][need.id] = is_stale ? "" : beside.sha256;
  }
}

}  // namespace

Diagnostics check_built_as_asked(const matrix::ReleaseMatrix& release, const WheelSet& set,
                                 Severity mismatch) {
  const environment::LockFile lock = environment::read_lock(environment::lock_path(release.file));
  const std::string indexes = environment::index_identity();
  SourcesNow sources(release);
  Diagnostics findings;
  for (const BuiltWheel& built : set.wheels) {
    if (built.is_external || built.is_published) continue;
    const model::Record recorded = built.manifest.record();
    model::Record asked = record_of(release.project, built.target);
    asked[Input::packages] = lock.packages_for(recorded);
    asked[Input::indexes] = {{model::package_index_input, indexes}};
    if (const auto digest = sources.digest_for(built)) asked[Input::source] = {{"digest", *digest}};
    add_needs(release, built, recorded, asked);
    for (const model::Difference& difference : compare(recorded, asked)) {
      if (!difference.was && difference.name.empty()) continue;
      Diagnostic& found = findings.emplace_back(judge(difference, built.target, mismatch, mismatch));
      if (difference.input == Input::serves) found.rule = "stale-wheel";
      found.where.file = built.file.string();
      found.message = "it is not what is asked for now: " + found.message;
      if (found.severity == Severity::error)
        found.fix = "run `tebuild wheel` again: it rebuilds what is out of date";
    }
  }
  return findings;
}

bool is_published_as_asked(const matrix::ReleaseMatrix& release, const model::Target& target,
                           const model::Manifest& published, const std::string& label,
                           Diagnostics& findings) {
  model::Differences differences = compare(
      published.record(), model::record_of_row(target.values.variables(), model::served_tuples(target)));
  std::ranges::copy(other_settings(release, published).value_or(model::Differences()),
                    std::back_inserter(differences));
  bool is_current = true;
  for (const model::Difference& difference : differences) {
    Diagnostic found = judge(difference, target, Severity::warning, Severity::error);
    // A wheel with more GPUs, tuples or keys than are asked for still serves its users.
    const bool matters = found.severity == Severity::error || difference.contradicts_the_file() ||
                         (difference.name == "cuda" && !difference.now.empty());
    if (!matters) continue;
    is_current = is_current && found.severity != Severity::error;
    const std::string said =
        found.message.starts_with("it ") ? found.message.substr(2) : ": " + found.message;
    findings.push_back(finding(found.severity, label, found.rule, "the published " + published.asset + said,
                               "build " + target.id + ", and publish it with --replace or as a new version"));
  }
  return is_current;
}

std::optional<model::Differences> other_settings(const matrix::ReleaseMatrix& release,
                                                 const model::Manifest& published) {
  if (published.recipe.empty()) return std::nullopt;
  const model::Record built = published.record();
  std::optional<model::Differences> found;
  for (const model::Target& target : release.universe) {
    if (target.recipe->name != published.wheel) continue;
    const bool is_its_row = target.id == published.id && target.values.variables() == published.row;
    const model::Record written = {{Input::recipe, {{"", recipe_digest(*target.recipe)}}}};
    model::Differences differences =
        compare(built, is_its_row ? record_of(release.project, target) : written);
    std::erase_if(differences, std::not_fn(&model::Difference::contradicts_the_file));
    if (is_its_row) return differences;
    if (!found || differences.empty()) found = differences;
  }
  const auto has_overrides = [&](const config::WheelEntry& entry) {
    return entry.recipe.name == published.wheel && !entry.overrides.empty();
  };
  const bool may_be_overridden =
      release.expansion && std::ranges::any_of(release.expansion->file->wheels, has_overrides);
  return found && !found->empty() && may_be_overridden ? std::nullopt : found;
}

}  // namespace tebuild::publish
