#include <algorithm>

#include "tebuild/pipeline/steps.hpp"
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
  std::string text;
  for (Diagnostic& finding : findings) {
    finding.where.file = artifact.file.filename().string();
    text += as_text(finding);
    if (finding.severity == Severity::note) check.detail += "; " + finding.message;
  }
  if (!text.empty()) context.log.output(text);
  const auto error = std::ranges::find(findings, Severity::error, &Diagnostic::severity);
  if (error != findings.end()) {
    if (plan.inputs.rehearsal) throw agent::Failure(agent::Cause::check, error->message, error->fix, text);
    context.log.warn("`publish` will refuse it: " + error->message + " [" + error->rule + "]");
    check = {check.name, model::CheckResult::unverified, error->message};
  }
  artifact.manifest.checks.push_back(check);
  return artifact;
}

}  // namespace tebuild::pipeline::steps
