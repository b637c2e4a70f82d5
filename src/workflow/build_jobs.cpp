#include <fmt/core.h>

#include <algorithm>

#include "tebuild/workflow/jobs.hpp"
#include "tebuild/workflow/yaml.hpp"

namespace tebuild::workflow {
namespace {

/// A job needs this long after its build has stopped, to save the cache and the log.
constexpr int minutes_after_build = 20;

/// GitHub's limit for a job that states none.
constexpr int usual_job_minutes = 360;

/// A job whose rows each run `tebuild wheel`.
struct CompileJob {
  std::string id;
  Strings after;
  std::string keys;  // beside those that all have
  std::string condition = "needs.plan.result == 'success'";
};

void add_slice_jobs(const SliceJob& job, std::vector<CompileJob>& jobs) {
  const std::string may_fail = "    continue-on-error: true # The build compiles whatever a slice did not.\n";
  const std::string outputs =
      "    outputs: {lacks-needs: \"${{ steps.tebuild-build.outputs.lacks-needs }}\"}\n";
  jobs.push_back({job.list_id, {"plan"}, may_fail});
  jobs.push_back({job.id, {"plan", job.list_id}, may_fail + (job.late_id.empty() ? "" : outputs)});
  if (job.late_id.empty()) return;
  Strings after = {"plan", job.id};
  after.insert(after.end(), job.after.begin(), job.after.end());
  jobs.push_back(
      {job.late_id, after, may_fail, fmt::format("needs.{}.outputs.lacks-needs == 'true'", job.id)});
}

std::vector<CompileJob> compile_jobs(const WorkflowLayout& layout) {
  std::vector<CompileJob> jobs;
  for (const BuildJob& job : layout.jobs) {
    Strings after = {"plan"};
    after.insert(after.end(), job.after.begin(), job.after.end());
    if (const auto slices = std::ranges::find(layout.slice_jobs, job.wheel, &SliceJob::wheel);
        slices != layout.slice_jobs.end()) {
      if (job.shard.empty() || job.shard.starts_with("1/")) add_slice_jobs(*slices, jobs);
      after.push_back(slices->id);
      if (!slices->late_id.empty()) after.push_back(slices->late_id);
    }
    jobs.push_back({job.id, after});
  }
  return jobs;
}

std::string build_permissions(const config::Node* asked) {
  if (asked == nullptr) return {};
  std::string text = "    permissions:\n";
  if (asked->find("contents") == nullptr) text += "      contents: read\n";
  for (const auto& [name, level] : asked->fields)
    text += fmt::format("      {}: {} # for the project's own steps\n", yaml_text(name->text),
                        yaml_text(level->text));
  return text;
}

std::string own_steps(const std::vector<const config::Node*>& steps) {
  return steps.empty() ? "" : yaml_of({.kind = config::Node::Kind::list, .items = steps}, 6);
}

/// The project's own steps, each skipped unless `has_wheel` holds: a rehearsal or a slice leaves them none.
std::string own_steps_for_real_wheels(const std::vector<const config::Node*>& steps,
                                      const std::string& has_wheel) {
  const config::Node key{.kind = config::Node::Kind::scalar, .text = "if"};
  std::string text;
  for (const config::Node* step : steps) {
    config::Node condition{.kind = config::Node::Kind::scalar, .text = has_wheel};
    config::Node guarded = *step;
    if (const config::Node* own = step->find("if")) {
      const std::string bare = replace_all(replace_all(own->text, "${{", ""), "}}", "");
      condition.text += fmt::format(" && ({})", trim(bare));
      std::erase_if(guarded.fields,
                    [&](const config::Node::Field& field) { return field.key->text == key.text; });
    }
    guarded.fields.push_back({&key, &condition});
    text += own_steps({&guarded});
  }
  return text;
}

std::string build_steps(const WorkflowLayout& layout, model::Variables values) {
  const config::WorkflowSection& section = layout.file->workflow;
  const auto with_slices = [&](const std::string& text) { return layout.slice_jobs.empty() ? "" : text; };
  values["only_whole"] = with_slices("        if: ${{ !matrix._tebuild.slice }}\n");
  values["and_whole"] = with_slices(" && !matrix._tebuild.slice");
  values["or_slice"] = with_slices(", or compile a slice");
  values["slice_env"] = with_slices(variable_line(10, "SLICE", "matrix._tebuild.slice"));
  values["slice_flags"] = with_slices(
      " \\\n            ${SLICE:+--slice \"$SLICE\" --added \"$RUNNER_TEMP/added\" --parallel 1}");
  values["merge_slices"] = with_slices(fill_template("merge-slices-steps", values));
  values["hand_in"] = with_slices(fill_template("hand-in-step", values));
  values["after_build"] =
      own_steps_for_real_wheels(section.after_build, "env.REHEARSE == ''" + values["and_whole"]);
  return fill_template("build-steps", values);
}

}  // namespace

void add_runner_settings(const WorkflowLayout& layout, model::Variables& values) {
  constexpr std::uint64_t mebibyte = 1 << 20;
  const config::WorkflowSection& section = layout.file->workflow;
  const int minutes = std::stoi(values["timeout"]) + minutes_after_build;
  values["build_settings"] =
      (minutes == usual_job_minutes ? "" : fmt::format("    timeout-minutes: {}\n", minutes)) +
      build_permissions(section.permissions);
  values["swap"] = std::to_string((section.swap + mebibyte - 1) / mebibyte);
  values["free_disk"] = section.free_disk ? fill_template("free-disk", values) : "";
  values["make_room"] = values["free_disk"] + (section.swap > 0 ? fill_template("swap", values) : "");
  values["before_build"] = own_steps(section.before_build);
}

void add_build_jobs(const WorkflowLayout& layout, model::Variables& values) {
  add_runner_settings(layout, values);
  const std::string steps = build_steps(layout, values);
  const std::vector<CompileJob> jobs = compile_jobs(layout);
  Strings planned;
  Strings texts;
  for (const CompileJob& job : jobs) {
    planned.push_back(job.id);
    // GitHub fails a job whose matrix is empty, and by default skips all rows after one failed core.
    std::string text = fill_template("build-job", {{"id", job.id},
                                                   {"after", join(job.after, ", ")},
                                                   {"condition", job.condition},
                                                   {"job_keys", job.keys}});
    text += values["build_settings"];
    text += planned.size() == 1 ? "    env: &decided\n" + values["decided"] : values["job_env"];
    texts.push_back(text + shared_steps("build", planned.size(), jobs.size(), steps));
  }
  Strings builds = {"plan"};
  for (const BuildJob& job : layout.jobs) builds.push_back(job.id);
  values["all_jobs"] = join(builds, ", ");
  values["fix_costs"] = layout.slice_jobs.empty() ? "" : fill_template("fix-costs-steps", values);
  if (!layout.slice_jobs.empty()) texts.push_back(fill_template("costs-job", values));
  values.insert({{"planned_jobs", join(planned, ",")}, {"build_jobs", join(texts, "\n")}});
}

}  // namespace tebuild::workflow
