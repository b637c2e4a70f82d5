#include "tebuild/pipeline/outcome.hpp"

#include <algorithm>

#include "tebuild/agent/failure.hpp"
#include "tebuild/base/secrets.hpp"

namespace tebuild::pipeline {

Outcome failed_with(const model::Target& target, const std::exception& error) {
  Outcome outcome{.target = target,
                  .result = Result::failed,
                  .code = ExitCode::environment,
                  .message = redact(error.what())};
  outcome.cause = contains(outcome.message, "No space left") ? name_of(agent::Cause::disk) : "error";
  if (const auto* ours = dynamic_cast<const Error*>(&error)) {
    outcome.code = ours->code();
    outcome.remedy = ours->remedy();
    outcome.excerpt = ours->excerpt;
    if (ours->code() == ExitCode::interrupted) outcome.cause = "interrupted";
  }
  if (const auto* failure = dynamic_cast<const agent::Failure*>(&error)) {
    outcome.cause = name_of(failure->cause());
    outcome.observed = failure->observed;
    outcome.left_to_extras = failure->left_to_extras;
  }
  if (const auto* refusal = dynamic_cast<const FindingsError*>(&error)) {
    outcome.cause = name_of(agent::Cause::check);
    for (const Diagnostic& finding : refusal->findings()) outcome.excerpt += as_text(finding);
  }
  return outcome;
}

std::vector<Outcome> needs_of(const model::Target& target, const std::vector<Outcome>& outcomes) {
  Strings ids = target.needs;
  std::vector<Outcome> needs;
  for (auto each = outcomes.rbegin(); each != outcomes.rend(); ++each) {
    if (!contains(ids, each->target.id)) continue;
    ids.insert(ids.end(), each->target.needs.begin(), each->target.needs.end());
    needs.insert(needs.begin(), *each);
  }
  return needs;
}

std::vector<fs::path> wheels_of(const std::vector<Outcome>& outcomes) {
  std::vector<fs::path> wheels;
  for (const Outcome& outcome : outcomes) {
    if (outcome.file.extension() == ".whl") wheels.push_back(outcome.file);
  }
  return wheels;
}

ExitCode exit_code_of(const std::vector<Outcome>& outcomes) {
  ExitCode worst = ExitCode::ok;
  for (const Outcome& outcome : outcomes)
    worst = std::max(worst, outcome.is_ready() ? ExitCode::ok : std::max(outcome.code, ExitCode::failed));
  return worst;
}

}  // namespace tebuild::pipeline
