#include "tebuild/workflow/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/matrix/rows.hpp"

namespace tebuild::workflow {
namespace {

struct WheelUse {
  std::string name;
  bool is_core = false;
  bool is_companion = false;
  bool is_sliced = false;
  bool is_tested = false;
  std::set<std::string> installed_with;  // for its tests, however indirectly
  std::size_t most_rows = 0;
  std::set<std::string> needs;

  std::size_t shards() const { return (most_rows - 1) / matrix::github_job_limit + 1; }
};

/// A file that states its rows' exact keys may leave out those that the jobs read.
void require_usual_keys(const matrix::ReleaseMatrix& release, const model::Target& target) {
  const model::Tuple row = matrix::output_row(*release.expansion, target);
  const auto is_core = [&](const model::Target& other) {
    return !other.is_companion() && contains(target.needs, other.id);
  };
  if (row.get("id") == target.id && (row.has("runner") || row.has("runner.0")) &&
      (row.has("needs.0") || std::ranges::none_of(release.universe, is_core))) {
    return;
  }
  throw Error(release.file.string() + ": `row:` leaves out keys that the workflow reads",
              "add id: \"{id}\", runner: \"{runner}\" and needs: \"{needs}\" to it");
}

void note_wheels(const matrix::ReleaseMatrix& release, std::vector<WheelUse>& wheels) {
  std::map<std::string, std::size_t> rows;
  for (const model::Target& target : release.targets) {
    if (!target.recipe) {
      throw Error(
          release.file.string() + " has no `wheels:`, so a workflow would build nothing",
          "add a `wheels:` section, or call `tebuild matrix --github-output` in a workflow of your own");
    }
    const model::Recipe& recipe = *target.recipe;
    if (!recipe.prebuilt.empty()) continue;
    auto wheel = std::ranges::find(wheels, recipe.name, &WheelUse::name);
    if (wheel == wheels.end())
      wheel = wheels.insert(wheels.end(), {recipe.name, target.is_core(), target.is_companion()});
    wheel->most_rows = std::max(wheel->most_rows, ++rows[recipe.name]);
    wheel->needs.insert(recipe.needs.begin(), recipe.needs.end());
    wheel->is_sliced = wheel->is_sliced || (!recipe.slices.text.empty() && !target.is_companion());
    if (!target.test_runners.empty()) {
      wheel->is_tested = true;
      for (const model::Target* need : tested_with(release, target))
        wheel->installed_with.insert(need->recipe->name);
    }
    // Another selection may prove an sdist with another row, but as a rule of the same wheel.
    if (const model::Target* proof = matrix::row_to_prove(release, target, arch_of_job(target)))
      wheel->needs.insert(proof->recipe->needs.begin(), proof->recipe->needs.end());
    if (!target.is_companion()) require_usual_keys(release, target);
  }
}

void note_destinations(const matrix::ReleaseMatrix& release, WorkflowLayout& layout) {
  for (const model::Target& target : release.targets) {
    const model::Recipe& recipe = *target.recipe;
    if (!recipe.prebuilt.empty()) continue;
    layout.has_assets = layout.has_assets || recipe.goes_to(model::PublishTo::github);
    if (recipe.goes_to(model::PublishTo::pypi)) layout.pypi_wheels.insert(recipe.name);
    layout.runner_of_arch.emplace(arch_of_job(target), target.runner);
  }
}

void note_secrets(const config::Node& node, std::set<std::string>& secrets) {
  constexpr std::string_view mark = "secrets.";
  const std::string& text = node.text;
  for (std::size_t at = text.find("${{"); (at = text.find(mark, at)) != std::string::npos;) {
    at += mark.size();
    std::string name;
    while (at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_'))
      name += text[at++];
    if (!name.empty() && uppercase(name) != "GITHUB_TOKEN") secrets.insert(uppercase(name));
  }
  for (const config::Node* item : node.items) note_secrets(*item, secrets);
  for (const config::Node::Field& field : node.fields) note_secrets(*field.value, secrets);
}

std::string job_id(const WheelUse& wheel, std::size_t shard) {
  std::string id = "build-" + lowercase(wheel.name);
  std::ranges::replace_if(
      id, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return wheel.shards() == 1 ? id : fmt::format("{}-{}", id, shard);
}

std::vector<BuildJob> jobs_for(const std::vector<WheelUse>& wheels) {
  std::vector<BuildJob> jobs;
  for (const WheelUse& wheel : wheels) {
    Strings after;
    for (const BuildJob& earlier : jobs) {
      // A row builds a companion that it needs by itself.
      const bool is_companion = std::ranges::find(wheels, earlier.wheel, &WheelUse::name)->is_companion;
      if (wheel.needs.contains(earlier.wheel) && !is_companion) after.push_back(earlier.id);
    }
    for (std::size_t shard = 1; shard <= wheel.shards(); ++shard) {
      std::string id = job_id(wheel, shard);
      while (std::ranges::count(jobs, id, &BuildJob::id) > 0) id += "_";
      const std::string part = wheel.shards() == 1 ? "" : fmt::format("{}/{}", shard, wheel.shards());
      jobs.push_back({id, wheel.name, part, after});
    }
  }
  return jobs;
}

void add_slice_job(const WheelUse& wheel, WorkflowLayout& layout) {
  const BuildJob& build = *std::ranges::find(layout.jobs, wheel.name, &BuildJob::wheel);
  // The name comes from the id of the build job, which is unique.
  const std::string name(without_prefix(build.id, {"build-"}));
  layout.slice_jobs.push_back({"list-" + name, "slices-" + name,
                               build.after.empty() ? "" : "late-slices-" + name, wheel.name, build.after});
}

void note_test_jobs(const WheelUse& wheel, WorkflowLayout& layout) {
  for (const BuildJob& build : layout.jobs) {
    if (build.wheel != wheel.name) continue;
    TestJob job{"test-" + std::string(without_prefix(build.id, {"build-"})), build, {build.id}};
    for (const BuildJob& other : layout.jobs) {
      if (other.id != build.id && wheel.installed_with.contains(other.wheel) &&
          !contains(build.after, other.id))
        job.after.push_back(other.id);
    }
    layout.test_jobs.push_back(std::move(job));
  }
}

}  // namespace

std::vector<const model::Target*> tested_with(const matrix::ReleaseMatrix& release,
                                              const model::Target& row) {
  std::vector<const model::Target*> found;
  const std::set<std::string> wanted = matrix::with_needs(release, {row.needs.begin(), row.needs.end()});
  for (auto target = release.universe.rbegin(); target != release.universe.rend(); ++target) {
    if (wanted.contains(target->id)) found.push_back(&*target);
  }
  return found;
}

bool WorkflowLayout::has_job(const std::string& id) const {
  return std::ranges::count(test_jobs, id, &TestJob::id) > 0 ||
         std::ranges::count(jobs, id, &BuildJob::id) > 0 ||
         std::ranges::any_of(slice_jobs, [&](const SliceJob& job) {
           return id == job.list_id || id == job.id || id == job.late_id || id == "costs";
         });
}

model::Arch arch_of_runner(const std::string& labels, model::Arch likely) {
  return model::arch_in_labels(labels).value_or(labels.starts_with("ubuntu-") ? model::Arch::x86_64 : likely);
}

model::Arch arch_of_job(const model::Target& target) {
  const bool is_native = target.recipe->method.value_or(model::Method::native) == model::Method::native;
  return arch_of_runner(target.runner, is_native && target.arch() ? *target.arch() : model::Arch::x86_64);
}

WorkflowLayout layout_of(const fs::path& release_file) {
  const matrix::ReleaseMatrix release = matrix::load_release(release_file);
  WorkflowLayout layout{.file = release.expansion->file, .profiles = release.profiles};
  layout.backfills = layout.file->workflow.backfill > 0;
  std::vector<WheelUse> wheels;
  const auto note = [&](const matrix::ReleaseMatrix& rows) {
    note_wheels(rows, wheels);
    note_destinations(rows, layout);
  };
  note(release);
  for (const std::string& profile : release.profiles)
    note(matrix::load_release(release_file, {.profile = profile, .allow_empty = true}));
  if (const config::Node* section = layout.file->document.root().find("workflow"))
    note_secrets(*section, layout.secrets);
  // A core that only a profile has was noted after the wheels that wait for it.
  std::stable_partition(wheels.begin(), wheels.end(), [](const WheelUse& wheel) { return wheel.is_core; });
  layout.jobs = jobs_for(wheels);
  for (const WheelUse& wheel : wheels) {
    if (wheel.is_sliced) add_slice_job(wheel, layout);
    if (wheel.is_tested) note_test_jobs(wheel, layout);
  }
  if (layout.jobs.empty()) throw Error(release_file.string() + " has only prebuilt wheels");
  for (const std::string& key : layout.file->key_names()) {
    if (!layout.file->knows(key)) continue;
    const auto has_key = [&](const model::Target& target) { return target.values.has(key); };
    if (std::ranges::any_of(release.targets, has_key)) layout.keys.emplace_back(key);
  }
  return layout;
}

}  // namespace tebuild::workflow
