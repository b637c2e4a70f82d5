#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/secrets.hpp"
#include "tebuild/model/test_records.hpp"
#include "tebuild/pipeline/test_task.hpp"
#include "tebuild/pipeline/verification.hpp"
#include "tebuild/sys/cuda_driver.hpp"
#include "tebuild/verify/gpu_load.hpp"
#include "tebuild/wheel/gpus.hpp"

namespace tebuild::pipeline {
namespace {

constexpr const char* gpu_command_check = "gpu-test";

/// The driver is asked on this machine, and says nothing about a remote engine's GPU.
bool has_own_gpu(const Plan& plan, const BuildOptions& options) {
  return remote_for(options.engines, plan.target().arch()).empty() && !sys::cuda_driver().devices.empty();
}

bool is_built_for(const model::Target& row, unsigned sm) {
  const auto runs_natively = [&](const model::Sm& one) { return wheel::runs_on(wheel::sass_for(one), sm); };
  const auto runs_by_jit = [&](const model::Sm& one) {
    return wheel::runs_on({binary::GpuTarget::Kind::ptx, one.number, one.suffix}, sm);
  };
  return row.sm().empty() || std::ranges::any_of(row.sm(), runs_natively) ||
         std::ranges::any_of(row.ptx(), runs_by_jit);
}

class GpuTester {
 public:
  GpuTester(Artifact& artifact, const StepContext& context)
      : artifact_(artifact), plan_(artifact.plan), context_(context), options_(context.run.options) {}

  void run() {
    if (plan_.inputs.rehearsal) return skip("a rehearsal has no kernels to run");
    if (options_.gpu_test == GpuTest::never) return skip("--gpu-test never");
    if (plan_.image_inputs.method != model::Method::native)
      return skip("an emulated Python cannot use a GPU");
    has_gpu_ = has_own_gpu(plan_, options_);
    if (options_.gpu_test == GpuTest::always) require_gpu();
    // The tuples of a shared wheel all have the same GPU code.
    if (has_gpu_ && plan_.target().id == context_.planned.target.id && !load_kernels()) return;
    if (plan_.recipe().test.gpu_command.empty())
      return skip(std::string(has_gpu_ ? "" : "there is no GPU here, and ") +
                  "the wheel names no `test.gpu_command`");
    context_.log.begin("GPU test");
    if (const std::string obstacle = obstacle_to_command(); !obstacle.empty()) {
      context_.log.end_with("skipped");
      return skip(obstacle);
    }
    run_command();
  }

 private:
  void skip(const std::string& why) {
    artifact_.manifest.checks.push_back({gpu_command_check, model::CheckResult::skipped, why});
  }

  /// A runner must load the kernels too, so there the engine's GPU alone is not enough.
  void require_gpu() const {
    if (has_gpu_) return require_real_driver();
    if (!options_.here && options_.runner.empty() && context_.host.has_gpu(context_.log)) return;
    const bool is_remote = !remote_for(options_.engines, plan_.target().arch()).empty();
    if (!is_remote) require_real_driver();
    throw Error(ExitCode::environment, "the remote engine cannot give a container a GPU",
                "install NVIDIA's Container Toolkit there, or run `tebuild test` on that machine");
  }

  /// Returns false for a build on a machine whose GPU or driver is not one that the wheel is for.
  bool load_kernels() {
    BuildLog& log = context_.log;
    log.begin("GPU load");
    verify::GpuLoad load = verify::load_on_gpu(wheels_to_test(artifact_, context_),
                                               [&](const std::string& line) { log.output(line + "\n"); });
    const unsigned sm = sys::cuda_driver().devices.front().sm;
    if (load.mismatch.empty() && load.missing > 0 && !is_built_for(plan_.target(), sm)) {
      load.mismatch =
          fmt::format("it is built for sm {}, and {} no code for sm_{}", to_string(plan_.target().sm()),
                      counted(load.missing, "kernel") + (load.missing == 1 ? " has" : " have"), sm);
      load.findings.push_back({Severity::error,
                               {artifact_.file.filename().string()},
                               "gpu-refused",
                               load.mismatch,
                               "test it on a GPU that it is built for"});
    }
    if (!load.mismatch.empty() && has_errors(load.findings) && options_.gpu_test == GpuTest::automatic &&
        !options_.only_tests) {
      log.end_with("skipped");
      skip("the wheel is not for this machine: " + load.mismatch);
      return false;
    }
    model::Check check = load.check();
    if (const std::optional<agent::Failure> error = log_findings(load.findings, log, /*names_wheels=*/true))
      throw agent::Failure(agent::Cause::test, error->what(), error->remedy(),
                           error->excerpt + check.detail + "\n");
    check.detail += rules_in(load.findings);
    artifact_.manifest.checks.push_back(std::move(check));
    return true;
  }

  bool has_stand_in() const { return has_gpu_ && sys::cuda_driver().is_stand_in; }

  std::string obstacle_to_command() const {
    if (has_stand_in() || (options_.here ? has_gpu_ : context_.host.has_gpu(context_.log))) return "";
    if (options_.here) return "this machine has no GPU: " + sys::cuda_driver().problem;
    if (!has_gpu_) return "the engine's machine has no GPU, or needs NVIDIA's Container Toolkit";
    std::string why = "this machine has a GPU, but the engine cannot give it to a container";
    const std::string fix = "install or repair NVIDIA's Container Toolkit, or run `tebuild test --here`";
    if (options_.only_tests || options_.gpu_test == GpuTest::always)
      throw agent::Failure(agent::Cause::engine, why, fix);
    context_.log.warn(fmt::format("`test.gpu_command` is skipped: {}; {}", why, fix));
    return why;
  }

  void run_command() {
    TestTask task = prepare_test(wheels_to_test(artifact_, context_), artifact_, context_);
    task.request.command = model::expand_all(plan_.recipe().test.gpu_command, plan_.names());
    task.sandbox.container.gpus = !has_stand_in();
    if (const std::string visible = sys::environment("CUDA_VISIBLE_DEVICES"); has_gpu_ && !visible.empty())
      task.request.env.emplace("CUDA_VISIBLE_DEVICES", visible);
    context_.host.runner().run(task.request, task.sandbox, context_.log);
    const std::string command = hide_passwords(shell_words(task.request.command));
    artifact_.manifest.checks.push_back(
        has_stand_in()
            ? model::Check{gpu_command_check, model::CheckResult::unverified,
                           "passed with no GPU: " + command}
            : model::Check{gpu_command_check, model::CheckResult::passed, "passed on the GPU: " + command});
  }

  Artifact& artifact_;
  const Plan& plan_;
  const StepContext& context_;
  const BuildOptions& options_;
  bool has_gpu_ = false;  // on this machine
};

}  // namespace

void require_real_driver() {
  const sys::CudaDriver& driver = sys::cuda_driver();
  if (driver.devices.empty()) {
    throw Error(ExitCode::environment, "this machine has no working GPU: " + driver.problem,
                "see what `nvidia-smi` says; in a container, pass the GPU in");
  }
  if (driver.is_stand_in && sys::environment(sys::stand_in_driver_variable).empty()) {
    throw Error(ExitCode::environment,
                "this machine's libcuda.so.1 opens no GPU, so it only stands in for the driver",
                fmt::format("take it off LD_LIBRARY_PATH; to try a pipeline with it, name it in {}",
                            sys::stand_in_driver_variable));
  }
}

bool used_a_driver(const std::vector<model::Check>& checks) {
  return std::ranges::any_of(checks, [](const model::Check& check) {
    return (check.name == gpu_command_check || check.name == verify::gpu_load_check) &&
           check.result != model::CheckResult::skipped;
  });
}

model::TestedGpu gpu_for(const Plan& plan, const BuildOptions& options) {
  return has_own_gpu(plan, options) ? verify::gpu_of_this_machine()
                                    : model::TestedGpu{.name = "the engine's GPU"};
}

Artifact steps::gpu_test(Artifact artifact, const StepContext& context) {
  const Plan& plan = artifact.plan;
  const bool concerns_gpus = plan.packages.find(environment::PartRole::cuda) != nullptr ||
                             !plan.recipe().test.gpu_command.empty() ||
                             (context.run.options.here && !plan.image_inputs.own_image().empty());
  if (artifact.is_wheel() && concerns_gpus) GpuTester(artifact, context).run();
  return artifact;
}

}  // namespace tebuild::pipeline
