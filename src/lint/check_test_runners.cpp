#include <fmt/core.h>

#include <map>

#include "tebuild/lint/checks.hpp"

namespace tebuild::lint {
namespace {

/// GitHub's standard runners have no GPU, and a label that every self-hosted one has promises none.
bool promises_no_gpu(const std::string& labels) {
  const std::string label = lowercase(labels);
  return matches_any({"ubuntu-??.04", "ubuntu-??.04-arm", "ubuntu-latest", "ubuntu-slim"}, label) ||
         contains(Strings{"self-hosted", "linux", "x64", "arm64"}, label);
}

}  // namespace

void check_test_runners(const matrix::Expansion& expansion, const Positions& targets,
                        config::Findings& findings) {
  std::map<std::string, const model::Target*> first_rows;  // by runner, of those that name an arch
  for (const std::size_t position : targets) {
    const model::Target& row = expansion.targets()[position];
    for (const std::string& runner : row.test_runners) {
      const auto report = [&](Severity severity, const std::string& message, const std::string& fix) {
        findings.add(severity, row.recipe->place_of("test.runners"), "test-runner", message, fix);
      };
      if (row.values.get("cuda") == "cpu" ||
          (row.cuda().empty() && !row.values.has("image") && row.recipe->test.gpu_command.empty())) {
        report(Severity::error, fmt::format("{} has no GPU code to test on {}", row.id, runner),
               "give the case a `when` that leaves it out, such as {cuda: \"!=cpu\"}");
      }
      if (promises_no_gpu(runner)) {
        report(Severity::warning, fmt::format("the label {} alone does not ask for a GPU", runner),
               "name a GPU runner; one with several labels is written {value: [self-hosted, gpu]}");
      }
      if (!row.arch()) continue;
      const model::Target& first = *first_rows.emplace(runner, &row).first->second;
      const std::string by_arch = "give the case a `when: {arch: …}`";
      if (const std::optional<model::Arch> own = model::arch_in_labels(runner)) {
        if (own != row.arch())
          report(Severity::error,
                 fmt::format("the runner {} is {}, so it cannot use its GPU for {}", runner, *own, row.id),
                 by_arch);
      } else if (first.arch() != row.arch()) {
        report(Severity::error,
               fmt::format("the runner {} has one arch, but is to test both {} and {}", runner, first.id,
                           row.id),
               by_arch);
      }
    }
  }
}

}  // namespace tebuild::lint
