#include "tebuild/pipeline/slices.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <set>

#include "tebuild/agent/logged_process.hpp"
#include "tebuild/environment/balance.hpp"
#include "tebuild/environment/cache_entries.hpp"
#include "tebuild/environment/costs.hpp"
#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/pipeline/console.hpp"
#include "tebuild/pipeline/estimate.hpp"

namespace tebuild::pipeline {
namespace {

using Shares = std::vector<Strings>;

/// The wrapper can start the longest file first only if the build offers it more files than it has slots.
void offer_more_files(agent::SliceRequest& request, const Plan& plan) {
  constexpr int files_per_slot = 4;
  if (request.shares.empty()) return;
  const int jobs = request.build.jobs;
  const auto own = static_cast<int>(request.own_share().size());
  for (const char* name : {"MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"}) {
    if (plan.env.at(name) == "{jobs}")
      request.build.env[name] = std::to_string(std::clamp(own, jobs, files_per_slot * jobs));
  }
}

bool lacks_needs(const StepContext& context) {
  return std::ranges::any_of(context.needs, [](const Outcome& need) { return need.file.empty(); });
}

/// A cache folder that gathers what the engines compiled for one target.
fs::path gathered_slices(const StepContext& context) {
  return context.run.hosts.cache().scratch() / "slices" / context.planned.target.id;
}

/// One target's builder image on one engine, and the runs of its backend there.
class SliceBuilder {
 public:
  explicit SliceBuilder(const StepContext& context)
      : context_(context),
        artifact_(steps::prepare_image({.plan = context.planned.plan}, context)),
        parallelism_(parallelism_for(artifact_.plan, context)),
        record_(recorded_costs(context.planned.plan, context.run.options)) {
    if (!lacks_needs(context)) artifact_ = steps::check_downloader(std::move(artifact_), context);
  }

  /// Every slice works out the same.
  Shares assign(int count) {
    if (count == 1) return {};
    Shares shares;
    for (const environment::FileCosts& files : record_.files.empty()
                                                   ? environment::deal(list_compiles(), count)
                                                   : environment::balance(record_.files, count)) {
      Strings& names = shares.emplace_back();
      for (const environment::FileCost& file : files) names.push_back(file.name);
    }
    return shares;
  }

  /// The entries that it used are also added to the cache folder `copy`, if there is one.
  agent::SliceResult compile(const Slice& slice, const Shares& shares, const fs::path& copy) {
    const sys::TemporaryFolder folder(context_.scratch);
    const fs::path output = copy.empty() ? "" : folder.path() / "output";
    const agent::SliceResult result =
        run({.number = slice.number, .count = slice.count, .shares = shares, .exports = !copy.empty()},
            fmt::format("slice {} of {}", slice.number, slice.count), output);
    if (!copy.empty()) environment::merge_cache(output, copy);
    if (result.compiled > 0) {
      environment::record_history(
          history_file(context_.run.hosts.cache().path(), artifact_.plan),
          {result.peak_memory, result.compiled + result.cache_hits + result.deferred});
    }
    context_.log.progress(fmt::format("the files were assigned by table {}", agent::short_digest(shares)));
    context_.log.end();
    return result;
  }

  bool listing_stopped_at_once() const { return listing_stopped_at_once_; }

 private:
  std::vector<agent::Compile> list_compiles() {
    const sys::TemporaryFolder folder(context_.scratch);
    const agent::SliceResult result = run({}, "list the files", folder.path() / "output");
    listing_stopped_at_once_ = result.stopped && result.deferred == 0;
    return read_compiles(folder.path() / "output");
  }

  double seconds_of(const agent::SliceRequest& request) const {
    if (request.shares.empty()) return record_.total_seconds();
    const std::set<std::string> own(request.own_share().begin(), request.own_share().end());
    double seconds = 0;
    for (const environment::FileCost& file : record_.files) {
      if (own.contains(file.name)) seconds += file.seconds;
    }
    return seconds;
  }

  agent::SliceResult run(agent::SliceRequest request, const std::string& step, const fs::path& output) {
    agent::SliceResult result;
    with_retries(artifact_, parallelism_, context_, [&] {
      context_.log.begin(step);
      context_.log.expect(seconds_of(request), parallelism_.compilers());
      BuildTask task = build_task(artifact_, parallelism_, context_);
      request.build = std::move(task.request);
      offer_more_files(request, artifact_.plan);
      request.lacks_needs = lacks_needs(context_);
      task.sandbox.output = output;
      result = context_.host.runner().run(request, task.sandbox, context_.log);
    });
    return result;
  }

  const StepContext& context_;
  Artifact artifact_;
  environment::Parallelism parallelism_;
  environment::CostRecord record_;
  bool listing_stopped_at_once_ = false;
};

void warn_of_stop(const StepContext& context) {
  Strings missing;
  for (const Outcome& need : context.needs) {
    if (need.file.empty()) missing.push_back(need.target.id);
  }
  const std::string cause = missing.empty() ? "perhaps because it uses what it has linked"
                                            : fmt::format("perhaps because {} is not in {}",
                                                          join(missing, ", "), context.run.options.out);
  context.log.warn(
      fmt::format("the project's build stopped, {}; the whole build will compile what is left. See {}", cause,
                  context.log.file().string()));
  // The generated workflow then runs the slice again, after the wheels that it needs.
  if (const std::string outputs = sys::environment("GITHUB_OUTPUT");
      !missing.empty() && on_github_actions() && !outputs.empty())
    sys::append_to_file(outputs, "lacks-needs=true\n");
}

/// The slices of one target, which the engines take in turn.
class SliceQueue {
 public:
  SliceQueue(const StepContext& whole, int count) : whole_(whole), count_(count) {}

  void work_on(const std::string& url) {
    environment::BuildHost* host = whole_.run.hosts.try_host(url);
    if (host == nullptr || host->engine().arch() != whole_.planned.plan.image_inputs.engine_arch) return;
    for (int number = 0; (number = ++taken_) <= count_;) {
      const Slice slice{number, count_};
      const std::string& id = whole_.planned.target.id;
      BuildLog log(fmt::format("{} {}/{}", id, number, count_),
                   slice_log(whole_.planned, whole_.run.options, slice), false);
      try {
        build(slice, *host, log);
      } catch (const Error& error) {
        log.end_with("failed");
        if (ends_the_build(error)) {
          taken_ = count_;
          throw;
        }
        log.warn(fmt::format("this slice is lost, so the whole build compiles its files: {}", error.what()));
        whole_.run.hosts.give_up_if_gone(*host, whole_.planned.target.arch());
        return;
      }
    }
  }

 private:
  static bool ends_the_build(const Error& error) {
    const auto* failure = dynamic_cast<const agent::Failure*>(&error);
    return error.code() == ExitCode::interrupted ||
           (failure != nullptr &&
            (failure->cause() == agent::Cause::compiler || failure->cause() == agent::Cause::timeout));
  }

  void build(const Slice& slice, environment::BuildHost& host, BuildLog& log) {
    const Sharing sharing{.alone = false};
    const StepContext context{whole_.planned, whole_.needs, sharing, whole_.neighbours,
                              whole_.run,     host,         log,     whole_.scratch};
    SliceBuilder builder(context);
    {
      const auto turn = agent::wait_for(mutex_, "another slice, which is listing the files", log);
      if (!is_assigned_) shares_ = builder.assign(count_);
      is_assigned_ = true;
    }
    if (builder.compile(slice, shares_, gathered_slices(context)).stopped) warn_of_stop(context);
  }

  const StepContext& whole_;
  int count_;
  std::atomic<int> taken_ = 0;
  std::timed_mutex mutex_;
  bool is_assigned_ = false;
  Shares shares_;
};

}  // namespace

fs::path slice_log(const PlannedTarget& planned, const BuildOptions& options, const Slice& slice) {
  return output_folder(planned, options) / fmt::format("slice-{}.log", slice.number);
}

Outcome build_slice(const Slice& slice, const StepContext& context) {
  SliceBuilder builder(context);
  const Shares shares = builder.assign(slice.count);
  const bool shares_cache = context.host.machine(context.log).shares_cache;
  const agent::SliceResult result =
      builder.listing_stopped_at_once()
          ? agent::SliceResult{.stopped = true}
          : builder.compile(slice, shares, shares_cache ? "" : context.run.hosts.cache().path());
  if (result.stopped) warn_of_stop(context);
  return {.result = Result::sliced,
          .message = fmt::format("{} of {} compiled {}, found {} in the cache and left {}{}", slice.number,
                                 slice.count, result.compiled, result.cache_hits, result.deferred,
                                 result.stopped ? ", then the build stopped" : ""),
          .log = context.log.file()};
}

void spread_slices(const StepContext& context) {
  const model::Target& target = context.planned.target;
  const Strings urls = remotes_for(context.run.options.engines, target.arch());
  const std::uint64_t asked = target.recipe->slices.value;
  const int count = static_cast<int>(asked == 0 ? urls.size() : asked);
  // With --no-cache, the whole build would read nothing of theirs.
  if (urls.size() < 2 || count < 2 || target.is_companion() || context.run.options.no_cache) return;
  if (!fs::create_directories(gathered_slices(context))) return;
  SliceQueue queue(context, count);
  std::vector<std::future<void>> engines;
  for (const std::string& url : urls)
    engines.push_back(std::async(std::launch::async, [&queue, &url] { queue.work_on(url); }));
  for (std::future<void>& engine : engines) engine.get();
}

void hand_over_slices(agent::Sandbox& sandbox, const StepContext& context) {
  const fs::path folder = gathered_slices(context);
  if (!fs::exists(folder)) return;
  if (context.host.machine(context.log).shares_cache) {
    environment::merge_cache(folder, context.run.hosts.cache().path());
    return;
  }
  for (const fs::path& entry : environment::entries_in(folder))
    sandbox.files[entry.string()] = folder / entry;
}

}  // namespace tebuild::pipeline
