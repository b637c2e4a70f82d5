#include "tebuild/pipeline/slices.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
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

/// Which files each slice compiles, and with how many threads. Every slice works out the same.
struct ShareTable {
  std::vector<Strings> shares;
  std::map<std::string, int> threads;
};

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
        record_(expected_costs_of(context.planned.plan, context.run.options)) {
    if (!lacks_needs(context)) artifact_ = steps::check_downloader(std::move(artifact_), context);
  }

  ShareTable assign(int count) {
    if (count == 1) return {};
    if (record_.files.empty()) list_files();
    ShareTable table;
    for (const environment::Share& share : environment::balance(record_, count)) {
      Strings& names = table.shares.emplace_back();
      for (const environment::AssignedFile& file : share) {
        names.push_back(file.cost->name);
        if (file.threads > 1) table.threads[file.cost->name] = file.threads;
      }
    }
    return table;
  }

  /// The list stays with the costs, for the other slices and the wheel's other rows.
  agent::SliceResult list_files() {
    const sys::TemporaryFolder folder(context_.scratch);
    const agent::SliceResult result = run({}, "list the files", folder.path() / "output");
    listing_stopped_at_once_ = result.stopped && result.deferred == 0;
    record_ = environment::listing_of(read_compiles(folder.path() / "output"));
    const fs::path file = cost_files_of(artifact_.plan, context_.run.options).of_wheel;
    const environment::CostRecord known = environment::read_costs(file);
    if (!record_.files.empty() && (known.files.empty() || known.is_listing))
      environment::write_costs(file, record_);
    return result;
  }

  /// The entries that it used are also added to the cache folder `copy`, if there is one.
  agent::SliceResult compile(const Slice& slice, const ShareTable& table, const fs::path& copy) {
    const sys::TemporaryFolder folder(context_.scratch);
    const fs::path output = copy.empty() ? "" : folder.path() / "output";
    const agent::SliceResult result = run({.number = slice.number,
                                           .count = slice.count,
                                           .shares = table.shares,
                                           .threads = table.threads,
                                           .exports = !copy.empty()},
                                          fmt::format("slice {} of {}", slice.number, slice.count), output);
    if (!copy.empty()) environment::merge_cache(output, copy);
    if (result.compiled > 0) {
      environment::record_history(
          history_file(context_.run.hosts.cache().path(), artifact_.plan),
          {result.peak_memory, result.compiled + result.cache_hits + result.deferred});
    }
    context_.log.progress(
        fmt::format("the files were assigned by table {}", agent::short_digest(table.shares)));
    context_.log.end();
    return result;
  }

  bool listing_stopped_at_once() const { return listing_stopped_at_once_; }

 private:
  double seconds_of(const agent::SliceRequest& request) const {
    if (record_.is_listing) return 0;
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
      // A table gives threads to the files that need them, and each then takes as many job slots.
      const environment::Parallelism one_each{parallelism_.compilers(), 1};
      BuildTask task = build_task(artifact_, request.threads.empty() ? parallelism_ : one_each, context_);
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
      if (!is_assigned_) table_ = builder.assign(count_);
      is_assigned_ = true;
    }
    if (builder.compile(slice, table_, gathered_slices(context)).stopped) warn_of_stop(context);
  }

  const StepContext& whole_;
  int count_;
  std::atomic<int> taken_ = 0;
  std::timed_mutex mutex_;
  bool is_assigned_ = false;
  ShareTable table_;
};

}  // namespace

fs::path slice_log(const PlannedTarget& planned, const BuildOptions& options, const Slice& slice) {
  return output_folder(planned, options) / fmt::format("slice-{}.log", slice.number);
}

Outcome build_slice(const Slice& slice, const StepContext& context, const NeedsBuilder& build_companions) {
  const auto attempt = [&](const StepContext& with_needs) {
    SliceBuilder builder(with_needs);
    if (slice.number == 0) return builder.list_files();
    const ShareTable table = builder.assign(slice.count);
    if (builder.listing_stopped_at_once()) return agent::SliceResult{.stopped = true};
    const bool shares_cache = context.host.machine(context.log).shares_cache;
    return builder.compile(slice, table, shares_cache ? "" : context.run.hosts.cache().path());
  };
  std::optional<agent::SliceResult> result;
  const bool lacks_companion = std::ranges::any_of(
      context.needs, [](const Outcome& need) { return need.file.empty() && need.target.is_companion(); });
  try {
    result = attempt(context);
  } catch (const agent::Failure& failure) {
    const agent::Cause cause = failure.cause();
    if (!lacks_companion || (cause != agent::Cause::build && cause != agent::Cause::packages)) throw;
  }
  std::vector<Outcome> needs = context.needs;
  const StepContext complete{context.planned, needs,        context.sharing, context.neighbours,
                             context.run,     context.host, context.log,     context.scratch};
  if (!result || (result->stopped && lacks_companion)) {
    context.log.end_with("stopped without its companions");
    build_companions(needs);
    result = attempt(complete);
  }
  if (result->stopped) warn_of_stop(complete);
  const std::string done =
      slice.number == 0 ? fmt::format("listed {} files", result->deferred)
                        : fmt::format("{} of {} compiled {}, found {} in the cache and left {}", slice.number,
                                      slice.count, result->compiled, result->cache_hits, result->deferred);
  return {.result = Result::sliced,
          .message = done + (result->stopped ? ", then the build stopped" : ""),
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
