#include "tebuild/publish/gpu_tests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/model/test_records.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/sys/cuda_driver.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/wheel/gpus.hpp"
#include "tebuild/wheel/kernels.hpp"

namespace tebuild::publish {
namespace {

/// Why a record does not prove the wheel as it is published now, or "".
std::string flaw_of(const model::TestRecord& record, const model::Project& project, const BuiltWheel& built,
                    const WheelSet& set) {
  if (record.sha256 != built.manifest.sha256) return "that test was of an earlier build";
  if (!record.passed) return "it failed there: " + record.failure;
  if (record.settings != model::test_settings_digest(project, built.target))
    return "its `test` has changed since it ran there";
  for (const BuiltWheel& core : set.wheels) {
    if (record.cores.contains(core.target.id) && record.cores.at(core.target.id) != core.manifest.sha256)
      return "it ran there with another build of " + core.target.id;
  }
  if (record.gpu.stand_in && sys::environment(sys::stand_in_driver_variable).empty())
    return "a library stood in for the driver there";
  return record.gpu.sm == 0 ? "it had no GPU there" : "";
}

std::string gpus_of(const model::Manifest& manifest) {
  Strings names;
  for (const model::GpuSupport& support : manifest.gpus) {
    const auto gpu = std::ranges::find(wheel::known_gpus(), support.sm, &wheel::Gpu::sm);
    const std::string name = gpu == wheel::known_gpus().end() ? "" : " " + gpu->names.front();
    names.push_back(fmt::format("sm_{}{}{}{}", support.sm, name, support.from_ptx ? " (PTX)" : "",
                                support.is_partial ? " (in part)" : ""));
  }
  return names.empty() ? "no kernels of its own" : join(names, ", ");
}

/// Such as "525; 570 for sm_100, sm_120".
std::string oldest_drivers_of(const model::Manifest& manifest) {
  constexpr unsigned unknown = ~0U;
  std::map<unsigned, Strings> by_driver;
  for (const model::GpuSupport& support : manifest.gpus)
    by_driver[support.driver == 0 ? unknown : support.driver].push_back(fmt::format("sm_{}", support.sm));
  Strings texts;
  for (const auto& [driver, gpus] : by_driver) {
    const std::string branch = driver == unknown ? "not known" : std::to_string(driver);
    texts.push_back(texts.empty() ? branch : branch + " for " + join(gpus, ", "));
  }
  return texts.empty() ? "-" : join(texts, "; ");
}

std::string places_of_tests(const model::Manifest& manifest) {
  Strings places;
  for (const model::TestRecord& test : manifest.tests) {
    if (!contains(places, model::describe(test.gpu))) places.push_back(model::describe(test.gpu));
  }
  return places.empty() ? "no GPU" : join(places, "; ");
}

}  // namespace

void add_passed_tests(BuiltWheel& built) {
  for (const model::TestRecord& record : model::test_records_in(built.file.parent_path())) {
    const bool had_driver = record.gpu.sm != 0 || !record.gpu.name.empty();
    if (record.passed && had_driver && record.sha256 == built.manifest.sha256)
      built.manifest.tests.push_back(record);
  }
}

Diagnostics check_required_tests(const model::Project& project, const WheelSet& set) {
  Diagnostics findings;
  for (const BuiltWheel& built : set.wheels) {
    if (built.is_external || built.is_published) continue;
    const std::vector<model::TestRecord> records = model::test_records_in(built.file.parent_path());
    for (const std::string& runner : built.target.test_runners) {
      const auto record = std::ranges::find(records, runner, &model::TestRecord::runner);
      const std::string flaw =
          record == records.end() ? "no result is in its folder" : flaw_of(*record, project, built, set);
      if (flaw.empty()) continue;
      findings.push_back(finding(
          Severity::error, built.file.string(), "required-test",
          fmt::format("{} must pass its tests on {}, and {}", built.target.id, runner, flaw),
          fmt::format("rerun that job; or run `{}` there, and bring test-*.json back",
                      shell_words({"tebuild", "test", "--id", built.target.id, "--runner", runner}))));
    }
    for (const model::TestRecord& record : records) {
      if (record.passed || record.sha256 != built.manifest.sha256 ||
          contains(built.target.test_runners, record.runner))
        continue;
      findings.push_back(finding(Severity::warning, built.file.string(), "failed-test",
                                 "`tebuild test` failed for it: " + record.failure));
    }
  }
  return findings;
}

Table gpu_table(const WheelSet& set) {
  Table table{{"wheel", "GPUs", "oldest driver", "tested on"}};
  for (const BuiltWheel& built : set.wheels) {
    model::Manifest manifest = built.manifest;
    // The manifest of another tool's wheel, or of an earlier tebuild's, has no GPUs.
    if (manifest.gpus.empty() && built.file.extension() == ".whl")
      manifest.gpus = wheel::supported_gpus(built.file);
    if (manifest.gpus.empty() && manifest.tests.empty() && built.target.cuda().empty()) continue;
    table.rows.push_back(
        {manifest.asset, gpus_of(manifest), oldest_drivers_of(manifest), places_of_tests(manifest)});
  }
  return table;
}

}  // namespace tebuild::publish
