#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/workflow/jobs.hpp"
#include "tebuild/workflow/yaml.hpp"

namespace tebuild::workflow {
namespace {

/// zizmor asks for `$/` in place of `./`, and actionlint 1.7 refuses that.
constexpr const char* local_call_note = " # zizmor: ignore[self-repository]";

/// Maps a permission's name to its level and the comment after it.
using Permissions = std::map<std::string, std::string>;

std::string permission_lines(const Permissions& permissions) {
  Strings lines;
  for (const auto& [name, level] : permissions) lines.push_back(fmt::format("      {}: {}", name, level));
  return join(lines, "\n");
}

bool attests(const WorkflowLayout& layout, const WorkflowOptions& options) {
  return layout.has_assets && option(options, "provenance") != "never";
}

Permissions publish_permissions(const WorkflowLayout& layout, const WorkflowOptions& options) {
  Permissions permissions = {{"contents", "write # to attach the wheels to the release"}};
  if (!attests(layout, options)) return permissions;
  permissions.insert({{"id-token", "write # to sign their provenance"},
                      {"attestations", "write # to store it"},
                      {"artifact-metadata", "write # to link it to the assets"}});
  return permissions;
}

std::string download_step(const std::string& pattern, const std::string& folder) {
  return fmt::format(
      "      - uses: {}\n        with: {{pattern: {}, path: \"${{{{ runner.temp }}}}/{}\", merge-multiple: "
      "true}}",
      pinned("actions/download-artifact"), yaml_text(pattern), folder);
}

std::string pypi_job_id(std::size_t stage) { return stage == 1 ? "pypi" : fmt::format("pypi-{}", stage); }

void require_free_id(const WorkflowLayout& layout, const std::string& id) {
  const std::string name = lowercase(id);
  if (!contains(Strings{"tebuild", "plan", "publish", "pypi", "check", "index"}, name) &&
      !(layout.backfills && name == "left-out") && !layout.has_job(name) &&
      !matches_pattern("pypi-[0-9]*", name)) {
    return;
  }
  throw Error(fmt::format("the workflow has a job \"{}\" of its own", id),
              "rename that entry of `workflow.jobs`");
}

Strings jobs_before(const config::ProjectJob& job, const WorkflowLayout& layout) {
  Strings after = {"plan"};
  for (const std::string& wheel : job.needs) {
    if (std::ranges::count(layout.jobs, wheel, &BuildJob::wheel) == 0) {
      throw Error(printable(fmt::format("`workflow.jobs.{}.needs` has {}, which the workflow does not build",
                                        job.name, wheel)),
                  "name an entry of `wheels:` or `companions:` that has rows and is not prebuilt");
    }
  }
  for (const BuildJob& build : layout.jobs) {
    if (contains(job.needs, build.wheel)) after.push_back(build.id);
  }
  return after;
}

/// Returns the text of the project's jobs. Their wheels join the release, which waits until they pass.
std::string add_project_jobs(const WorkflowLayout& layout, model::Variables& values) {
  // The logs of failed builds let `publish` tell those from rows that never ran.
  values.insert(
      {{"fetch_wheels",
        download_step(layout.test_jobs.empty() ? "@(wheel|log)-*" : "@(wheel|log|tested)-*", "dist")},
       {"extra", ""},
       {"project_jobs_passed", ""}});
  std::string text;
  if (!layout.has_project_jobs) return text;
  // They would build today's source, and a backfill adds to an old release.
  const std::string or_backfill = layout.backfills ? " || inputs.backfill" : "";
  for (const config::ProjectJob& job : layout.file->workflow.jobs) {
    require_free_id(layout, job.name);
    config::Node call{.kind = config::Node::Kind::map, .fields = job.call};
    const std::string& path = call.find("uses")->text;
    std::erase_if(call.fields, [](const config::Node::Field& field) { return field.key->text == "uses"; });
    const Strings after = jobs_before(job, layout);
    // A build job without rows is skipped, which would by default skip this one too.
    std::string once_built = job.needs.empty() ? "" : "!cancelled() && needs.plan.result == 'success' && ";
    for (std::size_t i = 1; i < after.size(); ++i)
      once_built += "needs." + after[i] + ".result != 'failure' && ";
    text += fmt::format(
        "  {0}:\n    name: {0}\n    needs: [{6}]\n    if: ${{{{ {7}!({5}) }}}}\n    uses: {1}{2}\n{3}{4}\n",
        job.name, yaml_text(path), path.starts_with("./") ? local_call_note : "",
        call.fields.empty() ? "" : yaml_of(call, 4),
        call.find("permissions") == nullptr ? "    permissions:\n      contents: read\n" : "",
        values["rehearses"] + or_backfill, join(after, ", "), once_built);
    values["all_jobs"] += ", " + job.name;
    values["project_jobs_passed"] +=
        fmt::format(" && (needs.{}.result == 'success'{})", job.name, or_backfill);
    if (job.artifacts.empty()) continue;
    values["fetch_wheels"] += "\n" + download_step(job.artifacts, "extra/" + job.name);
    values["extra"] += fmt::format("\n          --extra \"$RUNNER_TEMP/extra/{}\"", job.name);
  }
  return text;
}

/// PyPA's action may run only once in a job, so each stage has its own, after the one before.
std::string pypi_jobs(const WorkflowLayout& layout, const std::string& publisher, model::Variables values) {
  const std::string& url = layout.file->pypi.upload_url;
  const bool is_trusted = url.empty() || config::is_warehouse_upload_url(url);
  Strings inputs;
  if (!url.empty()) inputs.push_back("repository-url: " + yaml_text(url));
  if (is_trusted) {
    inputs.emplace_back("attestations: true");
    inputs.emplace_back("skip-existing: true");  // for a rerun of this job
  } else {
    inputs.insert(inputs.end(), {"user: \"${{ vars.PYPI_USER || '__token__' }}\"",
                                 "password: \"${{ secrets.PYPI_PASSWORD }}\"", "attestations: false"});
  }
  values["publisher"] = publisher;
  values["pypi_inputs"] = join(inputs, is_trusted ? ", " : ",\n          ");
  values["pypi_permissions"] = is_trusted ? "{id-token: write} # for trusted publishing" : "{}";
  Strings jobs;
  for (std::size_t stage = 1; stage <= layout.pypi_wheels.size(); ++stage) {
    values["stage_number"] = std::to_string(stage);
    values["pypi_id"] = pypi_job_id(stage);
    values["previous"] = stage == 1 ? publisher : pypi_job_id(stage - 1);
    values["pypi_needs"] = stage == 1 ? publisher : publisher + ", " + values["previous"];
    jobs.push_back(fill_template("pypi-job", values) + shared_steps("upload", stage,
                                                                    layout.pypi_wheels.size(),
                                                                    fill_template("pypi-steps", values)));
  }
  return join(jobs, "\n");
}

std::string publish_job(const WorkflowLayout& layout, const WorkflowOptions& options,
                        model::Variables values) {
  const bool has_pypi = !layout.pypi_wheels.empty();
  const bool only_if_public = option(options, "provenance") == "public";
  const std::string outputs =
      (has_pypi ? variable_line(6, "pypi-stages", "steps.publish.outputs.stages") : "") +
      (layout.backfills ? variable_line(6, "left-out", "steps.publish.outputs.left-out") : "");
  values.insert({{"publish_permissions", permission_lines(publish_permissions(layout, options))},
                 {"publish_outputs", outputs.empty() ? "" : "    outputs:\n" + outputs},
                 {"stage", has_pypi ? " --stage \"$RUNNER_TEMP/pypi\"" : ""},
                 {"check_only", has_pypi ? " --to github" : ""},
                 {"attest_condition", only_if_public ? " && !github.event.repository.private" : ""}});
  std::string text = fill_template("publish-job", values);
  if (attests(layout, options)) text += fill_template("attest-step", values);
  if (layout.has_assets) text += fill_template("check-step", values);
  if (has_pypi) text += fill_template("hand-over-step", values);
  return text;
}

/// A called workflow cannot ask for more than its caller grants.
void grant(const config::Node* asked, Permissions& granted) {
  if (asked == nullptr) return;
  for (const auto& [name, level] : asked->fields) {
    if (!granted.contains(name->text) || granted[name->text].starts_with("read"))
      granted[name->text] = level->text + " # asked for in the release file";
  }
}

}  // namespace

void add_release_jobs(const WorkflowLayout& layout, const WorkflowOptions& options,
                      model::Variables& values) {
  std::string text = add_project_jobs(layout, values);
  text += publish_job(layout, options, values);
  // Trusted publishing does not work from a called workflow, so there the caller uploads.
  const bool uploads = !layout.pypi_wheels.empty() && option(options, "trigger") != "call";
  Strings stages;
  while (stages.size() < layout.pypi_wheels.size()) stages.push_back(pypi_job_id(stages.size() + 1));
  values["pypi_jobs"] = join(stages, ", ");
  if (uploads)
    text += "\n" + pypi_jobs(layout, "publish", values) + "\n" + fill_template("check-job", values);
  values["last_job"] = uploads ? "check" : "publish";
  if (layout.file->workflow.deploy_index) text += "\n" + fill_template("index-job", values);
  if (values.contains("prune_keep")) text += "\n" + fill_template("prune-job", values);
  if (layout.backfills) text += "\n" + fill_template("left-out-job", values);
  values["release_jobs"] = text;
}

std::string caller_jobs(const WorkflowLayout& layout, const WorkflowOptions& options,
                        model::Variables values) {
  const config::WorkflowSection& section = layout.file->workflow;
  Permissions permissions = publish_permissions(layout, options);
  if (section.deploy_index)
    permissions.insert(
        {{"pages", "write # to deploy the index"}, {"id-token", "write # to deploy the index"}});
  grant(section.permissions, permissions);
  for (const config::ProjectJob& job : section.jobs)
    grant(config::Node{.kind = config::Node::Kind::map, .fields = job.call}.find("permissions"), permissions);
  values["local_call_note"] = local_call_note;
  values["caller_permissions"] = permission_lines(permissions);
  values["caller_secrets"] = layout.secrets.empty() ? "" : "\n    secrets:";
  for (const std::string& name : layout.secrets)
    values["caller_secrets"] += fmt::format("\n      {0}: ${{{{ secrets.{0} }}}}", name);
  return fill_template("caller", values) +
         (layout.pypi_wheels.empty() ? "" : "\n" + pypi_jobs(layout, "wheels", values));
}

}  // namespace tebuild::workflow
