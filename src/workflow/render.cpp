#include "tebuild/workflow/jobs.hpp"

#include <fmt/core.h>

#include <map>

#include "tebuild/base/embedded.hpp"
#include "tebuild/environment/lock_file.hpp"
#include "tebuild/model/templates.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/workflow/scheduled.hpp"
#include "tebuild/workflow/yaml.hpp"

namespace tebuild::workflow {
namespace {

/// A pattern of an event's filter that matches just this text.
std::string literal_filter(const std::string& text) {
  std::string filter;
  for (const char c : text) {
    if (contains("*?+[]!\\", {&c, 1})) filter += '\\';
    filter += c;
  }
  return filter;
}

std::string tag_filter(const model::Project& project) {
  const std::string tag = model::expand(project.tag, {{"project", project.name}, {"version", "\n"}});
  return replace_all(literal_filter(tag), "\n", "[0-9]*");
}

std::string call_trigger(const WorkflowLayout& layout) {
  std::string text = fill_template("call-trigger", {});
  if (!layout.secrets.empty()) text += "    secrets:\n";
  for (const std::string& name : layout.secrets)
    text += fmt::format("      {}:\n        required: false\n", name);
  if (!layout.pypi_wheels.empty()) text += fill_template("call-outputs", {});
  text.pop_back();  // The workflow's template ends the last line.
  return text;
}

/// Adds the events that start the workflow, and the values that depend on them.
void add_trigger(const WorkflowLayout& layout, const WorkflowOptions& options, model::Variables& values) {
  const std::string trigger = option(options, "trigger");
  values["create"] = trigger == "release" ? "" : " --create";
  values["inputs"] =
      "      tag: {description: \"The release to add to. Without one, the wheels are only built.\"}\n";
  values["concurrency"] = fmt::format(
      "{{group: \"tebuild-{}-${{{{ github.event.pull_request.number || github.run_id }}}}\", "
      "cancel-in-progress: true}}",
      values["group"]);
  values["checkout_ref"] =
      variable_line(10, "ref", "inputs.tag && format('refs/tags/{0}', inputs.tag) || ''");
  values["builds_a_tag"] = "env.TAG != ''";
  // A dispatch adds to a release. Under a call, only a dispatch has the input `replace`.
  values["existing"] = fmt::format("inputs.replace && '--replace' || {}{} && '--skip-existing' || ''",
                                   layout.backfills ? "inputs.backfill && '--allow-incomplete' || " : "",
                                   trigger == "call" ? "toJSON(inputs.replace) == 'false'" : "inputs.tag");
  if (trigger == "call") {
    values.insert({{"triggers", call_trigger(layout)}, {"tag", "inputs.tag"}});
  } else if (trigger == "tag") {
    values.insert({{"triggers", "  push: {tags: " + yaml_list({tag_filter(layout.file->project)}) + "}"},
                   {"tag", "github.event_name == 'push' && github.ref_name || inputs.tag"}});
  } else {
    values.insert({{"triggers", "  release: {types: [published]}"},
                   {"tag", "github.event.release.tag_name || inputs.tag"}});
  }
  const bool rehearses_pull_requests = option(options, "rehearse") == "pull-request";
  if (options.contains("pull-request-profile") || rehearses_pull_requests)
    values["triggers"] += "\n  pull_request:";
  values["rehearses"] = rehearses_pull_requests
                            ? "inputs.rehearse || github.event_name == 'pull_request' && !inputs.tag"
                            : "inputs.rehearse";
}

/// Adds the input with which a dispatch builds what a release lacks. Its jobs check out the branch, for
/// today's release file, and tebuild takes the source from the tag.
void add_backfill_input(model::Variables& values) {
  values["inputs"] +=
      "      backfill: {description: \"Add what that release lacks of this branch's release file\", type: "
      "boolean}\n";
  values["env"] += variable_line(2, "TEBUILD_MISSING", "inputs.backfill && inputs.tag || ''") +
                   variable_line(2, "TEBUILD_REPOSITORY", "github.repository") +
                   variable_line(2, "GH_TOKEN", "inputs.backfill && github.token || ''");
  // A second backfill of a tag waits, and then finds less to do.
  values["concurrency"] = fmt::format(
      "{{group: \"tebuild-{}-${{{{ github.event.pull_request.number || inputs.backfill && inputs.tag || "
      "github.run_id }}}}\",\n  cancel-in-progress: \"${{{{ !inputs.backfill }}}}\"}}",
      values["group"]);
  values["checkout_ref"] =
      variable_line(10, "ref", "!inputs.backfill && inputs.tag && format('refs/tags/{0}', inputs.tag) || ''");
  values["builds_a_tag"] += " && !inputs.backfill";
  // Without credentials, git could not fetch the tag's files later.
  values["filter"] = "${{ !inputs.backfill && 'blob:none' || '' }}";
}

/// A profile's name as a literal of an expression.
std::string profile_literal(const WorkflowLayout& layout, const std::string& name) {
  if (!contains(layout.profiles, name)) {
    throw Error(ExitCode::usage, fmt::format("the release file has no profile \"{}\"", printable(name)),
                layout.profiles.empty() ? "add it under `profiles:`"
                                        : "choose one of " + join(layout.profiles, ", "));
  }
  if (!sys::is_plain_name(name)) {
    throw Error(fmt::format("a workflow cannot name the profile \"{}\"", printable(name)),
                "rename it, with letters, digits and . _ - only");
  }
  return "'" + name + "'";
}

std::string profile_expression(const WorkflowLayout& layout, const WorkflowOptions& options) {
  std::string expression = "inputs.profile";
  if (options.contains("profile")) expression += " || " + profile_literal(layout, option(options, "profile"));
  if (!options.contains("pull-request-profile")) return expression;
  return fmt::format("github.event_name == 'pull_request' && !inputs.tag && {} || {}",
                     profile_literal(layout, option(options, "pull-request-profile")), expression);
}

/// Adds a dispatch's inputs, and the variables that carry them to every command.
void add_overrides(const WorkflowLayout& layout, const WorkflowOptions& options, model::Variables& values) {
  const auto add = [&](const std::string& name, const std::string& description, const std::string& variable,
                       const std::string& expression) {
    values["inputs"] += fmt::format("      {}: {{description: {}}}\n", name, description);
    values["env"] += variable_line(2, variable, expression);
  };
  for (const std::string& key : layout.keys) {
    add(key, fmt::format("Build for this {} instead of the file's", key), "TEBUILD_SET_" + uppercase(key),
        "inputs." + key);
  }
  const std::string profile = profile_expression(layout, options);
  if (!layout.profiles.empty()) add("profile", "Build this profile", "TEBUILD_PROFILE", profile);
}

/// A month may end, or an image appear, during a run, so the first job settles which monthly images there
/// are.
void add_monthly_images(const WorkflowLayout& layout, model::Variables& values) {
  if (layout.file->monthly_images.empty()) return;
  // An image brings its own torch and CUDA, so a dispatch for another one is not about these rows.
  Strings overrides;
  for (const std::string& key : layout.keys) {
    if (key == "cuda" || model::framework_named(key).name == key) overrides.push_back("inputs." + key);
  }
  if (!overrides.empty())
    values["env"] +=
        variable_line(2, "TEBUILD_IMAGES", fmt::format("({}) && 'none' || ''", join(overrides, " || ")));
  values["plan_env"] += variable_line(10, "TEBUILD_IMAGES",
                                      fmt::format("{}steps.preflight.outputs.images || 'available'",
                                                  overrides.empty() ? "" : "env.TEBUILD_IMAGES || "));
  add_decision("plan", "images", "TEBUILD_IMAGES", values);
}

void add_decisions(const WorkflowLayout& layout, model::Variables& values) {
  values["job_env"] = "    env: *decided\n";
  values["plan_env"] = variable_line(10, "TEBUILD_PUBLISHED", "steps.preflight.outputs.published");
  add_decision("preflight", "version", "RELEASE_VERSION", values);
  add_decision("preflight", "published", "TEBUILD_PUBLISHED", values);
  add_monthly_images(layout, values);
}

model::Variables pinned_actions() {
  return {{"checkout", pinned("actions/checkout")},
          {"download", pinned("actions/download-artifact")},
          {"upload", pinned("actions/upload-artifact")},
          {"restore", pinned("actions/cache", "/restore")},
          {"save", pinned("actions/cache", "/save")},
          {"attest", pinned("actions/attest")},
          {"upload_pages", pinned("actions/upload-pages-artifact")},
          {"deploy_pages", pinned("actions/deploy-pages")},
          {"pypi_publish", pinned("pypa/gh-action-pypi-publish")}};
}

std::string install_step(const std::string& how) {
  if (is_action(how)) return "        uses: " + how;
  return fmt::format("        env:\n          INSTALL: {}\n        run: {}", yaml_text(how),
                     is_script(how) ? "'\"$INSTALL\"'" : "pipx install \"$INSTALL\"");
}

/// Whether installing tebuild may compile it. A wheel, or a version from an index, does not.
bool may_compile(const std::string& how) {
  if (is_action(how) || is_script(how)) return true;
  const auto requirement = packaging::parse_requirement(how);
  return !contains(how, ".whl") && !(requirement && requirement->url.empty());
}

/// Lists one runner of each arch. A wrong guess only costs time: a job without a build installs its own.
std::string builders(const WorkflowLayout& layout, const std::string& own_runner) {
  std::map<model::Arch, std::string> runners = layout.runner_of_arch;
  runners.emplace(arch_of_runner(own_runner, model::Arch::x86_64), own_runner);
  Strings entries;
  for (const auto& [arch, labels] : runners)
    entries.push_back("{labels: " + yaml_list(split(labels, ',')) + "}");
  return join(entries, ", ");
}

/// Adds the steps by which each job gets the source and tebuild.
void add_setup(const WorkflowLayout& layout, const WorkflowOptions& options, model::Variables& values) {
  const std::string how = option(options, "install");
  const bool builds_once = may_compile(how);
  values["install"] = install_step(how);
  // On a tag, git tells the version without the history, which is most of what large submodules take.
  values["depth"] =
      layout.slice_jobs.empty() || values["builds_a_tag"].empty()
          ? "0"
          : "${{ startsWith(github.job, 'slices-') && " + values["builds_a_tag"] + " && 1 || 0 }}";
  values["checkout_step"] = fill_template("checkout", values);
  values["builders"] = builders(layout, option(options, "runner"));
  values["tebuild_job"] = builds_once ? fill_template("tebuild-job", values) : "";
  values["plan_needs"] = builds_once ? "    needs: [tebuild]\n" : "";
  values["first_setup"] = fmt::format(
      "{}      - &install\n        name: Install tebuild\n{}{}",
      builds_once ? "      - *checkout\n" + fill_template("unpack-steps", values) : values["checkout_step"],
      builds_once ? "        if: steps.tebuild-packed.outputs.runs != 'true'\n" : "", values["install"]);
  values["setup"] = fmt::format("      - *checkout\n{}      - *install",
                                builds_once ? "      - *fetch\n      - *unpack\n" : "");
}

/// The values that every kind of workflow starts from.
model::Variables common_values(const WorkflowOptions& options, const std::string& name) {
  require_valid(options);
  const std::string file = option(options, "file");
  model::Variables values = pinned_actions();
  values.insert({{"name", yaml_text(name)},
                 // `github.workflow` would be the caller's name, and so perhaps the caller's own group.
                 {"group", sys::is_plain_name(name) ? name : "${{ github.workflow }}"},
                 {"file", yaml_text(file.starts_with('-') ? "./" + file : file)},
                 {"runner", yaml_runner(option(options, "runner"))},
                 {"timeout", option(options, "timeout")},
                 {"filter", "blob:none"}});
  for (const char* part : {"inputs", "env", "checkout_ref", "plan_condition", "or_no_jobs", "is_due",
                           "publish_keep", "index_keep"})
    values[part] = "";
  return values;
}

}  // namespace

std::string fill_template(const std::string& name, const model::Variables& values) {
  return model::expand(std::string(embedded_file("data/workflow/" + name + ".yml.in")), values);
}

void add_decision(const std::string& step, const std::string& output, const std::string& variable,
                  model::Variables& values) {
  values["plan_outputs"] += variable_line(6, output, fmt::format("steps.{}.outputs.{}", step, output));
  values["decided"] += variable_line(6, variable, "needs.plan.outputs." + output);
}

std::string render(WorkflowLayout layout, const WorkflowOptions& options, const std::string& name) {
  model::Variables values = common_values(options, name);
  const std::string trigger = option(options, "trigger");
  if (trigger == "outdated") {
    add_schedule(options, values);
    add_setup(layout, options, values);
    add_runner_settings(layout, values);
    return header_of(options) + fill_template("outdated", values);
  }
  if (trigger == "nightly") {
    layout = nightly_layout(std::move(layout), options);
    add_nightly(layout, options, values);
  } else {
    add_trigger(layout, options, values);
    if (layout.backfills) add_backfill_input(values);
    add_overrides(layout, options, values);
  }
  add_decisions(layout, values);
  add_settled_values(layout, options, values);
  add_setup(layout, options, values);
  add_build_jobs(layout, values);
  add_test_jobs(layout, values);
  add_release_jobs(layout, options, values);
  return header_of(options) + fill_template("workflow", values);
}

std::string render_backfill(const WorkflowOptions& options, const fs::path& path, const fs::path& release) {
  model::Variables values = common_values(options, path.stem());
  const std::string file = option(options, "file");
  values["paths"] =
      yaml_list({literal_filter(file), literal_filter(environment::lock_path(file)), "**.patch", "**.diff"});
  values["install"] = install_step(option(options, "install"));
  values["profile_env"] = options.contains("profile")
                              ? "          TEBUILD_PROFILE: " + yaml_text(option(options, "profile")) + "\n"
                              : "";
  values["release_workflow"] = yaml_text(release.filename());
  return backfill_header() + fill_template("backfill", values);
}

std::string render_caller(const WorkflowLayout& layout, const WorkflowOptions& options,
                          const std::string& path) {
  if (option(options, "trigger") != "call") return {};
  model::Variables values = pinned_actions();
  values["path"] = yaml_text(path);
  return caller_jobs(layout, options, values);
}

}  // namespace tebuild::workflow
