#include <fmt/core.h>

#include <map>

#include "tebuild/packaging/requirement.hpp"
#include "tebuild/workflow/jobs.hpp"
#include "tebuild/workflow/yaml.hpp"

namespace tebuild::workflow {
namespace {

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
  std::string text;
  for (const auto& [arch, labels] : runners) text += "\n          - labels: " + yaml_list(split(labels, ','));
  return text;
}

}  // namespace

void add_setup(const WorkflowLayout& layout, const WorkflowOptions& options, model::Variables& values) {
  const std::string how = option(options, "install");
  const bool builds_once = may_compile(how);
  values["install"] = install_step(how);
  values["checkout_step"] = fill_template("checkout", values);
  values["builders"] = builders(layout, option(options, "runner"));
  values["tebuild_job"] = builds_once ? fill_template("tebuild-job", values) : "";
  values["plan_needs"] = builds_once ? "    needs: [tebuild]\n" : "";
  values["first_setup"] = fmt::format(
      "      - &checkout\n        {}{}      - &install\n        name: Install tebuild\n{}{}",
      values["checkout_step"], builds_once ? fill_template("unpack-steps", values) : "",
      builds_once ? "        if: steps.tebuild-packed.outputs.runs != 'true'\n" : "", values["install"]);
  values["setup"] = fmt::format("      - *checkout\n{}      - *install",
                                builds_once ? "      - *fetch\n      - *unpack\n" : "");
}

}  // namespace tebuild::workflow
