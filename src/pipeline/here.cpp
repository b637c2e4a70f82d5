#include "tebuild/pipeline/here.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "tebuild/agent/logged_process.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::pipeline {
namespace {

struct LocalPython {
  std::string program;  // "" if there is none
  std::string version;  // "3.13t"
};

/// Asks a program on PATH, since a name does not tell: pyenv has a script for each version that it knows.
LocalPython python_named(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, LocalPython> known;
  const std::lock_guard lock(mutex);
  if (known.contains(name) || !sys::find_program(name)) return known[name];
  const sys::ProcessResult answer =
      sys::run({.argv = {name, "-Ic",
                         "import sys; print('%d.%d%s' % (*sys.version_info[:2], sys.abiflags), "
                         "sys.executable, sep='\\n')"}});
  const Strings lines = split(answer.out, '\n');
  return known[name] = answer.ok() && lines.size() >= 2 ? LocalPython{lines[1], lines[0]} : LocalPython();
}

/// The first on PATH comes first, which is that of an active environment. A core runs on any.
LocalPython python_for(const model::Target& tuple) {
  for (const std::string& name : {std::string("python3"), "python" + tuple.python()}) {
    LocalPython python = python_named(name);
    if (python.version == tuple.python()) return python;
  }
  const LocalPython any = tuple.values.has("python") ? LocalPython() : python_named("python3");
  return any.program.empty() || packaging::numbers_less(replace_all(any.version, "t", ""), "3.9")
             ? LocalPython()
             : any;
}

/// A row with `image` is for the packages of that image, and --here runs inside it.
bool has_system_packages(const Plan& plan, const BuildOptions& options) {
  return options.system_site_packages || !plan.image_inputs.own_image().empty();
}

agent::Sandbox sandbox_here(const Plan& plan, const StepContext& context) {
  return {.python = python_for(plan.target()).program,
          .top = fs::absolute(context.scratch) / plan.target().id};
}

agent::HereRequest request_here(const Plan& plan, const StepContext& context) {
  const LocalPython python = python_for(plan.target());
  return {{.arch = plan.image_inputs.arch, .python = python.version, .python_program = python.program},
          has_system_packages(plan, context.run.options)};
}

/// What the container gets from its CUDA part, beyond what the framework brings.
Strings cuda_libraries_in(const std::vector<environment::Part>& parts) {
  Strings specs;
  for (const environment::Part& part : parts) {
    if (part.role != environment::PartRole::cuda) continue;
    if (part.beside.empty()) specs.insert(specs.end(), part.specs.begin(), part.specs.end());
    for (const auto& [header, spec] : part.unless_present) specs.push_back(spec);
  }
  return specs;
}

}  // namespace

std::unique_ptr<environment::BuildHost> host_here(const BuildOptions& options, const fs::path& scratch) {
  return std::make_unique<environment::BuildHost>(
      container::Engine("", own_arch()),
      agent::local_runner(scratch, sys::Deadline(timeout_seconds(options.timeout))), nullptr,
      options.engines);
}

std::string obstacle_here(const model::Target& tuple) {
  if (tuple.arch().value_or(own_arch()) != own_arch()) return fmt::format("this machine is {}", own_arch());
  return python_for(tuple).program.empty() ? fmt::format("there is no python{} on PATH", tuple.python()) : "";
}

void prepare_here(Artifact& artifact, const StepContext& context) {
  Plan& plan = artifact.plan;
  context.log.begin("environment");
  agent::HereRequest request = request_here(plan, context);
  if (request.python != plan.target().python()) {
    model::Recipe recipe = plan.recipe();
    recipe.build_python = request.python;
    plan.image_inputs.target.recipe = std::make_shared<const model::Recipe>(std::move(recipe));
  }
  const environment::Part* framework = plan.packages.find(environment::PartRole::framework);
  if (framework != nullptr) request.installs = {{framework->specs, framework->index}};
  if (framework != nullptr || !plan.image_inputs.own_image().empty())
    request.framework = {plan.target().framework().module, plan.target().framework().probe};
  artifact.image.framework =
      context.host.runner().run(request, sandbox_here(plan, context), context.log).framework;
  environment::check_framework(plan.target(), artifact.image.framework, "this machine",
                               "test it where the row's framework is, or without --system-site-packages");
}

void install_here(const std::vector<verify::TestedWheel>& wheels, const std::vector<environment::Part>& parts,
                  const Artifact& artifact, const StepContext& context, TestTask& task) {
  const environment::Part& wanted = parts.front();
  agent::HereRequest request = request_here(artifact.plan, context);
  task.sandbox = sandbox_here(artifact.plan, context);
  Strings specs = wanted.specs;
  std::erase_if(specs, [&](const std::string& spec) {
    return contains(wanted.overrides, spec) ||
           contains(wanted.exclude, packaging::normalize_name(packaging::requirement_name(spec)));
  });
  for (const verify::TestedWheel& wheel : wheels) {
    task.sandbox.files["wheels/" + wheel.file.filename().string()] = wheel.file;
    specs.push_back(wheel.package + "==" + wheel.version);
  }
  request.installs = {{specs, "", wanted.index}};
  // These replace the framework's own libraries, so pip must not resolve them together with it.
  Strings libraries = request.system_site_packages ? Strings() : cuda_libraries_in(parts);
  libraries.insert(libraries.end(), wanted.overrides.begin(), wanted.overrides.end());
  if (!libraries.empty()) request.installs.push_back({libraries});
  const agent::HereResult installed = context.host.runner().run(request, task.sandbox, context.log);
  static_cast<agent::TargetPython&>(task.request) = request;
  task.request.image_site = installed.system_sites;
  task.request.is_here = true;
}

fs::path download_here(const std::string& requirement, const model::Target& target, const fs::path& folder,
                       const sys::Deadline& deadline, BuildLog& log) {
  if (const std::string obstacle = obstacle_here(target); !obstacle.empty())
    throw Error(ExitCode::environment, obstacle);
  log.begin("download");
  const fs::path wanted = folder / "wanted.txt";  // an address may have a password
  sys::write_file(wanted, requirement + "\n");
  agent::run_logged({python_for(target).program, "-m", "venv", (folder / "venv").string()},
                    "making a virtual environment", deadline, log);
  agent::run_logged(
      {(folder / "venv/bin/pip").string(), "download", "--disable-pip-version-check", "--no-deps",
       "--only-binary=:all:", "--dest", (folder / "wheel").string(), "--requirement", wanted.string()},
      "downloading " + target.id, deadline, log);
  return fs::directory_iterator(folder / "wheel")->path();
}

}  // namespace tebuild::pipeline
