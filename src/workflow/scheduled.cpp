#include "tebuild/workflow/scheduled.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/matrix/run_values.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/workflow/jobs.hpp"
#include "tebuild/workflow/yaml.hpp"

namespace tebuild::workflow {
namespace {

// GitHub delays or drops runs at the start of an hour. PyTorch's nightlies are usually up by the afternoon.
constexpr const char* each_afternoon = "37 15 * * *";
constexpr const char* each_monday = "37 6 * * 1";

matrix::Selection nightly_selection(const WorkflowOptions& options) {
  return {.profile = option(options, "profile"), .nightly = true};
}

std::string rolling_tag(const config::ReleaseFile& file, const WorkflowOptions& options) {
  const model::Template tag = matrix::tag_template(file, nightly_selection(options));
  const std::optional<std::string> name = tag.try_expand(model::lookup_in({{"project", file.project.name}}));
  if (name && sys::is_plain_name(*name, "/")) return *name;
  throw Error(
      fmt::format("a nightly goes to a rolling release, so its tag cannot be {}", printable(tag.text())),
      "give its profile a `tag` such as nightly: without {version}, and of letters, digits and . _ - /");
}

}  // namespace

bool is_scheduled(const std::string& trigger) { return trigger == "nightly" || trigger == "outdated"; }

bool takes_option(const std::string& trigger, const std::string& name) {
  if (name == "keep") return trigger == "nightly";
  if (name == "schedule") return is_scheduled(trigger);
  if (name == "profile" || name == "provenance") return trigger != "outdated";
  return !is_scheduled(trigger) || (name != "pull-request-profile" && name != "rehearse");
}

std::string check_schedule(const std::string& cron) {
  const Strings fields = split(cron, ' ');
  const bool has_only_cron =
      lowercase(cron).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789*,/- ") == cron.npos;
  return cron.empty() || (fields.size() == 5 && !contains(fields, "") && has_only_cron)
             ? ""
             : fmt::format("give cron's five fields, in UTC, such as '{}'", each_afternoon);
}

std::string check_keep(const std::string& count) {
  return packaging::is_number(count) && count.size() <= 4 && std::stoi(count) > 0 ? ""
                                                                                  : "give 1 to 9999 versions";
}

WorkflowLayout nightly_layout(WorkflowLayout layout, const WorkflowOptions& options) {
  layout.keys = {};
  layout.backfills = layout.has_project_jobs = layout.has_assets = false;
  std::set<std::string> uploaded;
  for (const model::Target& target :
       matrix::load_release(layout.file->document.name(), nightly_selection(options)).targets) {
    if (!target.recipe->prebuilt.empty()) continue;
    if (target.recipe->goes_to(model::PublishTo::pypi)) uploaded.insert(target.recipe->name);
    layout.has_assets = layout.has_assets || target.recipe->goes_to(model::PublishTo::github);
  }
  layout.pypi_wheels = std::move(uploaded);
  return layout;
}

void add_schedule(const WorkflowOptions& options, model::Variables& values) {
  const char* usual = option(options, "trigger") == "nightly" ? each_afternoon : each_monday;
  values["triggers"] =
      fmt::format("  schedule: [{{cron: {}}}]",
                  yaml_text(options.contains("schedule") ? option(options, "schedule") : usual));
}

void add_nightly(const WorkflowLayout& layout, const WorkflowOptions& options, model::Variables& values) {
  const config::ReleaseFile& file = *layout.file;
  add_schedule(options, values);
  // A dispatch on another branch only builds.
  values["tag"] = fmt::format(
      "(github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch) && "
      "'{}' || ''",
      rolling_tag(file, options));
  values["create"] = " --create";
  values["existing"] = "inputs.replace && '--replace' || ''";
  values["decided"] = "      EXISTING: --replace # what an interrupted run left of this version\n";
  values["rehearses"] = "inputs.rehearse";
  values["env"] = "  TEBUILD_NIGHTLY: true\n";
  if (options.contains("profile"))
    values["env"] += "  TEBUILD_PROFILE: " + yaml_text(option(options, "profile")) + "\n";
  values["concurrency"] = fmt::format(
      "{{group: \"tebuild-{}-${{{{ github.ref }}}}\", cancel-in-progress: false}}", values["group"]);
  values["plan_condition"] = "        if: steps.preflight.outputs.due != 'false' || inputs.rehearse\n";
  values["or_no_jobs"] = " || '{}'";
  values["is_due"] = " && needs.plan.outputs.jobs != '{}'";
  // While the deployed index links to the old assets, they must stay.
  values["index_keep"] = " --keep " + option(options, "keep");
  const bool prunes_last = file.workflow.deploy_index && file.index.link_assets && layout.has_assets;
  values[prunes_last ? "prune_keep" : "publish_keep"] = values["index_keep"];
}

void add_settled_values(const WorkflowLayout& layout, const WorkflowOptions& options,
                        model::Variables& values) {
  const auto names_one = [](const config::Node& node) {
    return contains_any(lowercase(node.text), {"nightly", "{date", "{commit"});
  };
  if (option(options, "trigger") != "nightly" &&
      std::ranges::none_of(layout.file->document.nodes(), names_one))
    return;
  values["plan_env"] += variable_line(10, "TEBUILD_SETTLED", "steps.preflight.outputs.settled");
  add_decision("plan", "settled", "TEBUILD_SETTLED", values);
}

}  // namespace tebuild::workflow
