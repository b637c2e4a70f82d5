#include <algorithm>

#include "tebuild/build/steps.hpp"
#include "tebuild/wheel/pypi_rules.hpp"

namespace tebuild::build::steps {

Artifact check_for_pypi(Artifact artifact, const StepContext& context) {
  const Plan& plan = artifact.plan;
  // A wheel that is rehearsed only to prove an sdist is checked when it is selected.
  if (!context.run.options.rehearse || context.folder.empty() || !plan.recipe().goes_to(model::PublishTo::pypi))
    return artifact;
  context.log.begin("PyPI's rules");
  Diagnostics findings = wheel::check_pypi_rules(artifact.file, plan.inputs.pypi_file_limit, plan.recipe().waive);
  model::Check check{"pypi", model::CheckResult::passed, "its name and metadata meet PyPI's rules"};
  std::string text;
  for (Diagnostic& finding : findings) {
    finding.where.file = artifact.file.filename().string();
    text += as_text(finding);
    if (finding.severity == Severity::warning) context.log.warn(finding.message + " [" + finding.rule + "]");
    if (finding.severity == Severity::note) check.detail += "; " + finding.message;
    if (finding.severity == Severity::unverified)
      check = {"pypi", model::CheckResult::unverified, finding.message};
  }
  if (!text.empty()) context.log.output(text);
  const auto error = std::ranges::find(findings, Severity::error, &Diagnostic::severity);
  if (error != findings.end()) throw agent::Failure(agent::Cause::check, error->message, error->fix, text);
  artifact.manifest.checks.push_back(check);
  return artifact;
}

}  // namespace tebuild::build::steps
