#include <fmt/core.h>

#include <algorithm>

#include "tebuild/workflow/jobs.hpp"
#include "tebuild/workflow/yaml.hpp"

namespace tebuild::workflow {
namespace {

/// A job needs this long after its build has stopped, to save the cache and the log.
constexpr int minutes_after_build = 20;

/// Adds a step to the first job. The step's outputs become the job's.
void add_matrix_step(const std::string& id, const std::string& title, const std::string& wheel,
                     const std::string& flags, model::Variables& values) {
  values["matrix_steps"] += fmt::format(
      "      - name: {}\n        id: {}\n        env:\n          WHEEL: {}\n{}        run: >-\n"
      "          tebuild matrix \"$RELEASE_FILE\" --wheel \"$WHEEL\" {} --allow-empty --github-output{}\n",
      yaml_text(title + wheel), id, yaml_text(wheel), values.at("matrix_env"), flags, values.at("selection"));
  values["outputs"] += fmt::format(
      "{1}      {0}: ${{{{ steps.{0}.outputs.matrix }}}}\n      {0}-count: ${{{{ steps.{0}.outputs.count "
      "}}}}",
      id, values["outputs"].empty() ? "" : "\n");
}

std::string build_job(const WorkflowLayout& layout, const BuildJob& job, const std::string& steps,
                      const std::string& minutes) {
  Strings after = {"plan"};
  after.insert(after.end(), job.after.begin(), job.after.end());
  for (const SliceJob& slices : layout.slice_jobs) {
    if (slices.wheel != job.wheel) continue;
    after.push_back(slices.id);
    if (!slices.late_id.empty()) after.push_back(slices.late_id);
  }
  // GitHub fails a job whose matrix is empty, and by default skips all rows after one failed core.
  return fill_template("build-job", {{"id", job.id}, {"after", join(after, ", ")}, {"minutes", minutes}}) +
         steps;
}

std::string build_permissions(const config::Node* asked) {
  std::string text = "    permissions:\n";
  if (asked == nullptr || asked->find("contents") == nullptr) text += "      contents: read\n";
  if (asked == nullptr) return text;
  for (const auto& [name, level] : asked->fields)
    text += fmt::format("      {}: {} # for the project's own steps\n", yaml_text(name->text),
                        yaml_text(level->text));
  return text;
}

std::string own_steps(const std::vector<const config::Node*>& steps) {
  return steps.empty() ? "" : yaml_of({.kind = config::Node::Kind::list, .items = steps}, 6);
}

/// The project's own steps, each skipped in a rehearsal, which leaves no wheel for them.
std::string own_steps_for_real_wheels(const std::vector<const config::Node*>& steps) {
  const config::Node key{.kind = config::Node::Kind::scalar, .text = "if"};
  std::string text;
  for (const config::Node* step : steps) {
    config::Node condition{.kind = config::Node::Kind::scalar, .text = "env.REHEARSE == ''"};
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

/// Adds the values that the steps of builds and of slices have in common.
model::Variables with_step_values(const WorkflowLayout& layout, model::Variables values) {
  constexpr std::uint64_t mebibyte = 1 << 20;
  const config::WorkflowSection& section = layout.file->workflow;
  values["minutes"] = std::to_string(std::stoi(values["timeout"]) + minutes_after_build);
  values["settings"] = build_permissions(section.permissions) + values["job_env"];
  values["swap"] = std::to_string((section.swap + mebibyte - 1) / mebibyte);
  values["make_room"] = (section.free_disk ? fill_template("free-disk", values) : "") +
                        (section.swap > 0 ? fill_template("swap", values) : "");
  values["before_build"] = own_steps(section.before_build);
  values["after_build"] = own_steps_for_real_wheels(section.after_build);
  values["fetch_needs"] = fill_template("fetch-needs-step", values);
  values["slice_pattern"] = "*";
  values["slice_condition"] = "matrix._tebuild.sliced";
  values["merge_slices"] = layout.slice_jobs.empty() ? "" : fill_template("merge-slices-steps", values);
  values["hand_in_costs"] = layout.slice_jobs.empty() ? "" : fill_template("hand-in-costs-steps", values);
  return values;
}

std::string first_slice_job(const SliceJob& job, model::Variables values) {
  values["fetch_needs"] = values["merge_slices"] = "";
  const char* outputs = "    outputs:\n      lacks-needs: ${{ steps.tebuild-slice.outputs.lacks-needs }}\n";
  values.insert({{"id", job.id},
                 {"rows", job.id},
                 {"after", "plan"},
                 {"condition", fmt::format("needs.plan.outputs.{}-count != '0'", job.id)},
                 {"late", ""},
                 {"slice_outputs", job.late_id.empty() ? "" : outputs}});
  return fill_template("slice-job", values);
}

/// The late job starts from what the first try of each slice compiled.
std::string late_slice_job(const SliceJob& job, model::Variables values) {
  values["slice_pattern"] = "${{ matrix._tebuild.number }}";
  values["slice_condition"] = "matrix._tebuild.slice";
  values["merge_slices"] = fill_template("merge-slices-steps", values);
  values.insert({{"id", job.late_id},
                 {"rows", job.id},
                 {"after", fmt::format("plan, {}, {}", job.id, join(job.after, ", "))},
                 {"condition",
                  fmt::format("${{{{ !cancelled() && needs.{}.outputs.lacks-needs == 'true' }}}}", job.id)},
                 {"late", "-late"},
                 {"slice_outputs", ""}});
  return fill_template("slice-job", values);
}

std::string costs_job(const WorkflowLayout& layout, model::Variables values) {
  Strings after = {"plan"};
  for (const BuildJob& job : layout.jobs) {
    if (std::ranges::count(layout.slice_jobs, job.wheel, &SliceJob::wheel) > 0) after.push_back(job.id);
  }
  values["after"] = join(after, ", ");
  return fill_template("costs-job", values);
}

}  // namespace

void add_build_jobs(const WorkflowLayout& layout, model::Variables& values) {
  const model::Variables for_steps = with_step_values(layout, values);
  std::string steps = fill_template("build-steps", for_steps);
  if (layout.jobs.size() == 1) steps = replace_all(steps, "steps: &build", "steps:");
  values["matrix_steps"] = layout.slice_jobs.empty() ? "" : fill_template("fix-costs-steps", values);
  values["outputs"] = "";
  Strings ids = {"plan"};
  Strings jobs;
  for (const BuildJob& job : layout.jobs) {
    const auto slices = std::ranges::find(layout.slice_jobs, job.wheel, &SliceJob::wheel);
    if (slices != layout.slice_jobs.end() && (job.shard.empty() || job.shard.starts_with("1/"))) {
      add_matrix_step(slices->id, "List the slices of ", job.wheel,
                      "--jobs slices --cache \"$RUNNER_TEMP/tebuild\"", values);
      jobs.push_back(first_slice_job(*slices, for_steps));
      if (!slices->late_id.empty()) jobs.push_back(late_slice_job(*slices, for_steps));
    }
    jobs.push_back(build_job(layout, job,
                             for_steps.at("settings") + (ids.size() == 1 ? steps : "    steps: *build\n"),
                             for_steps.at("minutes")));
    ids.push_back(job.id);
    add_matrix_step(job.id, "List the rows of ", job.wheel,
                    "--jobs build" + (job.shard.empty() ? "" : " --shard " + job.shard), values);
  }
  if (!layout.slice_jobs.empty()) jobs.push_back(costs_job(layout, values));
  values.insert({{"all_jobs", join(ids, ", ")}, {"build_jobs", join(jobs, "\n")}});
}

}  // namespace tebuild::workflow
