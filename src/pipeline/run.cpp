#include "tebuild/pipeline/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/agent/logged_process.hpp"
#include "tebuild/environment/fetch.hpp"
#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/pipeline/failure_shell.hpp"
#include "tebuild/pipeline/inputs.hpp"
#include "tebuild/pipeline/output.hpp"
#include "tebuild/pipeline/reuse.hpp"
#include "tebuild/pipeline/slices.hpp"
#include "tebuild/pipeline/test_run.hpp"
#include "tebuild/pipeline/test_task.hpp"
#include "tebuild/pipeline/verification.hpp"
#include "tebuild/sys/folder_lock.hpp"

namespace tebuild::pipeline {
namespace {

constexpr std::uintmax_t least_free_space = 100'000'000;

void check_free_space(const fs::path& folder) {
  if (const std::uintmax_t free = fs::space(folder).available; free < least_free_space) {
    throw agent::Failure(agent::Cause::disk,
                         fmt::format("only {} is free for {}", human_size(free), folder.string()),
                         "free some space there, or pass another --out or --cache");
  }
}

Outcome take_prebuilt(const PlannedTarget& planned, const std::vector<Outcome>& needs, BuildContext& run,
                      BuildLog& log) {
  Outcome outcome{.result = Result::prebuilt, .file = planned.prebuilt};
  if (!model::is_wheel_path(planned.prebuilt)) {
    outcome.file = environment::fetch_wheel({planned.prebuilt, planned.target.arch(), run.options.no_cache},
                                            planned.target.python(), run.hosts, log);
  }
  verify_file(outcome.file, planned, needs, log);
  return outcome;
}

Outcome build_unless_unchanged(const fs::path& folder, const StepContext& context) {
  const bool is_rehearsal = context.planned.is_rehearsal();
  const BuildOptions& options = context.run.options;
  Strings reasons;
  if (const std::optional<model::Manifest> earlier = finished_output(folder)) {
    const model::Record built = earlier->record();
    if (const model::Differences found = compare(built, asked_inputs(context, built)); !found.empty())
      reasons.push_back(describe(found));
    if (options.rebuild || options.no_cache)
      reasons.emplace_back(options.rebuild ? "--rebuild" : "--no-cache");
    if (options.timings && !fs::exists(folder / model::timings_file_name))
      reasons.emplace_back("it has no timings");
    if (reasons.empty()) {
      Outcome outcome =
          outcome_in(folder, *earlier, is_rehearsal ? Result::rehearsed : Result::unchanged, context.run);
      const bool lacks_test = options.gpu_test == GpuTest::always && context.planned.selected &&
                              !context.planned.target.is_companion() && !used_a_driver(earlier->checks);
      return lacks_test ? test_again(outcome, context) : outcome;
    }
  } else if (fs::exists(folder / model::manifest_file_name)) {
    reasons.emplace_back("its file or its manifest is missing or damaged");
  }
  if (!reasons.empty()) context.log.note("building it again: " + join(reasons, "; "));
  clear_output(folder);
  for (const fs::path& other : fs::directory_iterator(folder)) {
    if (other.extension() == ".whl")
      context.log.warn(other.string() +
                       " is not recorded as tebuild's, so only a wheel of its name replaces it");
  }
  check_free_space(folder);
  check_free_space(context.scratch);
  context.run.source_archive(*context.planned.source, context.log);
  spread_slices(context);
  const Artifact artifact = run_steps({.plan = context.planned.plan}, context);
  if (const auto& check_version = context.planned.plan.inputs.check_version)
    check_version(artifact.manifest.version);
  deliver(artifact.file, artifact.manifest, folder, artifact.debug_symbols);
  Outcome outcome =
      outcome_in(folder, artifact.manifest, is_rehearsal ? Result::rehearsed : Result::built, context.run);
  outcome.rebuilt_because = join(reasons, "; ");
  outcome.observed = artifact.observed;
  return outcome;
}

/// Moves to another engine of the target's arch, if there is one, when its own goes away.
Outcome on_some_engine(const PlannedTarget& planned, const std::vector<Outcome>& needs,
                       const Sharing& sharing, const HistoryFiles& neighbours, BuildContext& run,
                       BuildLog& log, const std::function<Outcome(const StepContext&)>& work) {
  const std::vector<Outcome> own_needs = needs_of(planned.target, needs);
  while (true) {
    const sys::TemporaryFolder scratch(run.hosts.cache().scratch());
    environment::BuildHost& host = run.hosts.host_for(planned.target.arch());
    try {
      return work({planned, own_needs, sharing, neighbours, run, host, log, scratch.path(),
                   output_folder(planned, run.options),
                   planned.proof ? needs_of(planned.proof->target, needs) : std::vector<Outcome>()});
    } catch (const Error&) {
      if (!run.hosts.give_up_if_gone(host, planned.target.arch())) throw;
      log.end_with("lost its engine");
    }
  }
}

/// Builds a companion for a slice, outside OUT.
Outcome build_aside(const PlannedTarget& companion, const std::vector<Outcome>& needs,
                    const StepContext& slice) {
  const sys::TemporaryFolder aside(slice.scratch);
  const fs::path folder = slice.scratch / companion.target.id;
  fs::create_directories(folder);
  const std::vector<Outcome> own_needs = needs_of(companion.target, needs);
  Outcome built = build_unless_unchanged(
      folder, {companion, own_needs, slice.sharing, slice.neighbours, slice.run,
               slice.run.hosts.host_for(companion.target.arch()), slice.log, aside.path()});
  built.target = companion.target;
  return built;
}

/// A slice uses the needed wheels that OUT has, and tries to do without the others. It adds no wheel there.
Outcome take_part_in_slice(const Slice& slice, const PlannedTarget& planned,
                           const std::vector<PlannedTarget>& all, const std::vector<Outcome>& needs,
                           const Sharing& sharing, const HistoryFiles& neighbours, BuildContext& run,
                           BuildLog& log) {
  const bool can_be_needed = planned.target.is_core() || planned.target.is_companion();
  Outcome earlier = can_be_needed ? reuse_needed(planned, needs, run, log) : Outcome();
  if (planned.target.is_companion() || !planned.selected) {
    if (earlier.is_ready()) return earlier;
    return {.result = Result::skipped,
            .message = planned.target.is_companion() ? "a slice builds it only if it must"
                                                     : "a slice builds no core"};
  }
  return on_some_engine(planned, needs, sharing, neighbours, run, log, [&](const StepContext& context) {
    Outcome sliced = build_slice(slice, context, [&](std::vector<Outcome>& missing) {
      for (const PlannedTarget& other : all) {
        const auto need =
            std::ranges::find(missing, other.target.id, [](const Outcome& one) { return one.target.id; });
        if (need != missing.end() && need->file.empty() && other.target.is_companion())
          *need = build_aside(other, missing, context);
      }
    });
    sliced.file = earlier.file;
    return sliced;
  });
}

std::vector<PlannedTarget> without_unneeded_companions(std::vector<PlannedTarget> targets) {
  Strings needed;
  for (std::size_t i = targets.size(); i-- > 0;) {
    const model::Target& target = targets[i].target;
    if (target.is_companion() && !contains(needed, target.id)) {
      targets.erase(targets.begin() + static_cast<std::ptrdiff_t>(i));
    } else {
      needed.insert(needed.end(), target.needs.begin(), target.needs.end());
    }
  }
  return targets;
}

Outcome reuse_or_build(const PlannedTarget& planned, const std::vector<Outcome>& needs,
                       const Sharing& sharing, const HistoryFiles& neighbours, BuildContext& run,
                       BuildLog& log) {
  const fs::path folder = output_folder(planned, run.options);
  sys::Deadline next_message;
  bool has_told = false;
  const sys::FolderLock lock(folder, [&] {
    agent::throw_if_stopped(run.hosts.deadline());
    if (std::exchange(has_told, true) && !next_message.has_passed()) return;
    log.warn("another run is building this into " + folder.string() + "; waiting for it");
    next_message = sys::Deadline(60);
  });
  if (!planned.selected) {
    Outcome reused = reuse_needed(planned, needs, run, log);
    if (reused.is_ready()) return reused;
    if (must_reuse(planned, run.options)) {
      throw agent::Failure(
          agent::Cause::input, reused.message + ", and --reuse-needs forbids building one",
          fmt::format("run `tebuild wheel --id {}` first; in a workflow, see why its own job failed",
                      planned.target.id));
    }
  }
  return on_some_engine(planned, needs, sharing, neighbours, run, log,
                        [&](const StepContext& context) { return build_unless_unchanged(folder, context); });
}

Outcome attend_to(const PlannedTarget& planned, const std::vector<PlannedTarget>& all,
                  const std::vector<Outcome>& needs, const Sharing& sharing, const HistoryFiles& neighbours,
                  BuildContext& run) {
  const sys::Stopwatch stopwatch;
  const std::string& id = planned.target.id;
  const bool is_prebuilt = !planned.prebuilt.empty();
  const std::optional<Slice>& slice = run.options.slice;
  BuildLog log(id,
               is_prebuilt ? run.hosts.cache().path() / (id + ".log")
               : slice     ? slice_log(planned, run.options, *slice)
                           : output_folder(planned, run.options) / "build.log",
               sharing.alone);
  Outcome outcome;
  try {
    if (planned.source && planned.source->refusal) std::rethrow_exception(planned.source->refusal);
    if (!is_prebuilt) refuse_foreign_files(output_folder(planned, run.options), run.options.timings);
    prepare_for_failure(log, run);
    outcome = is_prebuilt ? take_prebuilt(planned, needs, run, log)
              : slice     ? take_part_in_slice(*slice, planned, all, needs, sharing, neighbours, run, log)
                          : reuse_or_build(planned, needs, sharing, neighbours, run, log);
    outcome.target = planned.target;
  } catch (const std::exception& error) {
    outcome = failed_with(planned.target, error);
    if (log.has_begun()) outcome.log = log.file();
    log.end_with("failed");
    outcome.shell = shell_after(error, log, run);
  }
  outcome.seconds = stopwatch.seconds();
  return outcome;
}

}  // namespace

std::vector<Outcome> build_all(const std::vector<PlannedTarget>& targets, BuildContext& run,
                               const std::function<void(const Outcome&)>& on_failure) {
  const auto engine_of = [&](const PlannedTarget& planned) {
    return remote_for(run.options.engines, planned.target.arch());
  };
  std::map<std::string, HistoryFiles> histories;
  for (const PlannedTarget& planned : targets) {
    HistoryFiles& files = histories[engine_of(planned)];
    if (planned.prebuilt.empty() && !planned.target.is_companion())
      files.insert(history_file(run.hosts.cache().path(), planned.plan));
  }
  const auto build = [&](const PlannedTarget& planned, const std::vector<Outcome>& needs,
                         const Sharing& sharing) {
    return attend_to(planned, targets, needs, sharing, histories.at(engine_of(planned)), run);
  };
  const auto on_ended = [&](const PlannedTarget& planned, const Outcome& outcome) {
    if (outcome.result == Result::failed) on_failure(outcome);
    if (outcome.result == Result::not_started && planned.selected && planned.source)
      clear_if_stale(output_folder(planned, run.options), planned.source->digest);
  };
  if (run.options.slice)
    return schedule(without_unneeded_companions(targets), run.options, {build, on_ended});
  return schedule(targets, run.options, {build, on_ended});
}

void with_image(const PlannedTarget& planned, const std::vector<Outcome>& needs, BuildContext& run,
                const std::function<void(const Artifact&, const StepContext&)>& use) {
  BuildLog log = setup_log(run.hosts.cache().path(), planned.target.id);
  const Sharing alone;
  const HistoryFiles none;
  const StepContext context{planned, needs,
                            alone,   none,
                            run,     run.hosts.host_for(planned.target.arch()),
                            log,     run.hosts.cache().scratch()};
  use(steps::prepare_image({.plan = planned.plan}, context), context);
}

}  // namespace tebuild::pipeline
