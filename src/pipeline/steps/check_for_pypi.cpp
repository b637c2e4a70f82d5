#include <fmt/core.h>

#include <algorithm>

#include "tebuild/pipeline/steps.hpp"
#include "tebuild/pipeline/verification.hpp"
#include "tebuild/verify/pypi_rules.hpp"

namespace tebuild::pipeline::steps {
namespace {

Diagnostics findings_for_pypi(const Artifact& artifact, const StepContext& context) {
  const model::Waivers& waivers = artifact.plan.recipe().waive;
  Diagnostics findings =
      verify::check_pypi_rules(artifact.file, artifact.plan.inputs.pypi_file_limit, waivers);
  agent::RenderRequest request;
  request.text = verify::rst_description(artifact.file);
  if (request.text.empty()) return findings;
  request.renderer = request_for(environment::renderer_part(context.host.engine().arch()));
  if (const std::string problem = context.host.download(request, context.log).problem; !problem.empty())
    append(findings, verify::description_findings(artifact.file, problem, waivers));
  return findings;
}

}  // namespace

/// A real wheel is kept whatever PyPI would say, since `publish` decides where it goes.
Artifact check_for_pypi(Artifact artifact, const StepContext& context) {
  const Plan& plan = artifact.plan;
  // A row that only proves an sdist is not the one that will be published.
  if (context.planned.serves_proof || !plan.recipe().goes_to(model::PublishTo::pypi)) return artifact;
  context.log.begin("PyPI check");
  Diagnostics findings = findings_for_pypi(artifact, context);
  model::Check check{std::string(model::pypi_check), model::CheckResult::passed,
                     "it meets PyPI's rules for a file"};
  for (Diagnostic& finding : findings) {
    finding.where.file = artifact.file.filename().string();
    if (finding.severity == Severity::note) check.detail += "; " + finding.message;
  }
  if (const std::optional<agent::Failure> error = log_findings(findings, context.log)) {
    if (plan.inputs.rehearsal) throw agent::Failure(*error);
    const std::string& rule = std::ranges::find(findings, Severity::error, &Diagnostic::severity)->rule;
    context.log.warn(fmt::format("`publish` will refuse it: {} [{}]", error->what(), rule));
    check = {check.name, model::CheckResult::unverified, error->what()};
  }
  artifact.manifest.checks.push_back(check);
  return artifact;
}

}  // namespace tebuild::pipeline::steps
