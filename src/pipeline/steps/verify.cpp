#include "tebuild/verify/verify.hpp"

#include <algorithm>

#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/pipeline/steps.hpp"
#include "tebuild/pipeline/verification.hpp"

namespace tebuild::pipeline {

std::optional<agent::Failure> log_findings(const Diagnostics& findings, BuildLog& log, bool names_wheels) {
  const auto headline = [&](const Diagnostic& one) {
    return (names_wheels ? one.where.file + ": " : "") + one.message;
  };
  std::string errors;
  for (const Diagnostic& finding : findings) {
    log.output(as_text(finding));
    if (finding.severity == Severity::warning)
      log.report({.rule = finding.rule, .message = headline(finding)});
    if (finding.severity == Severity::error) errors += as_text(finding);
  }
  const auto first = std::ranges::find(findings, Severity::error, &Diagnostic::severity);
  if (first == findings.end()) return std::nullopt;
  return agent::Failure(agent::Cause::check, headline(*first), first->fix, errors);
}

std::string rules_in(const Diagnostics& findings) {
  std::set<std::string> warned, waived;
  for (const Diagnostic& finding : findings) {
    if (finding.severity == Severity::warning) warned.insert(finding.rule);
    if (model::is_waived(finding)) waived.insert(finding.rule);
  }
  return (warned.empty() ? "" : "; warnings: " + join({warned.begin(), warned.end()}, ", ")) +
         (waived.empty() ? "" : "; waived: " + join({waived.begin(), waived.end()}, ", "));
}

Diagnostics findings_on(const fs::path& file, const PlannedTarget& planned, const std::vector<Outcome>& needs,
                        bool will_be_loaded) {
  std::vector<verify::Candidate> set = {{file, verify::expectation_of(planned.target)}};
  set.front().expected.prebuilt = !planned.prebuilt.empty();
  set.front().expected.is_compiled = !planned.target.is_companion();
  for (const Outcome& need : needs) {
    if (need.file.extension() != ".whl") continue;
    set.push_back({need.file, verify::expectation_of(need.target)});
    set.back().expected.prebuilt = need.result == Result::prebuilt;
  }
  for (verify::Candidate& each : set) {
    each.expected.rehearsal = planned.is_rehearsal();
    each.expected.will_be_loaded = will_be_loaded;
  }
  Diagnostics findings = verify::verify(set);
  // The warnings about what it needs were shown when that was verified.
  std::erase_if(findings, [&](const Diagnostic& finding) {
    return finding.where.file != file.string() && finding.severity != Severity::error;
  });
  for (Diagnostic& finding : findings) finding.where.file = fs::path(finding.where.file).filename().string();
  return findings;
}

model::Check verify_file(const fs::path& file, const PlannedTarget& planned,
                         const std::vector<Outcome>& needs, BuildLog& log, bool will_be_loaded) {
  if (file.extension() != ".whl")
    return {"verify", model::CheckResult::skipped, "an sdist makes no promise about binaries"};
  log.begin("verify");
  model::Check result{"verify", model::CheckResult::passed, "the contents match the name"};
  if (const model::SmSet sm = planned.target.sm(); !sm.empty())
    result.detail +=
        (planned.is_rehearsal() ? ", and the build asks nvcc for sm " : ", with native code for sm ") +
        to_string(sm);
  const Diagnostics findings = findings_on(file, planned, needs, will_be_loaded);
  if (const std::optional<agent::Failure> failure = log_findings(findings, log))
    throw agent::Failure(*failure);
  for (const Diagnostic& finding : findings) {
    if (finding.severity == Severity::unverified)
      result = {"verify", model::CheckResult::unverified, finding.message};
  }
  result.detail += rules_in(findings);
  return result;
}

Artifact steps::verify(Artifact artifact, const StepContext& context) {
  artifact.manifest.checks.push_back(verify_file(artifact.file, context.planned, context.needs, context.log,
                                                 !context.run.options.skip_smoke_test));
  if (artifact.plan.inputs.rehearsal && artifact.is_wheel() && !artifact.plan.target().is_companion()) {
    artifact.manifest.checks.push_back({"gpu-code", model::CheckResult::skipped,
                                        "a rehearsal leaves the generation of GPU code out, so its errors "
                                        "and the wheel's size are unknown"});
  }
  return artifact;
}

}  // namespace tebuild::pipeline
