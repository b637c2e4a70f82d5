#include "tebuild/publish/index/machine.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/log.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/sys/cuda_driver.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/process.hpp"
#include "tebuild/wheel/gpus.hpp"

namespace tebuild::publish {
namespace {

[[noreturn]] void refuse_option(const std::string& option, const std::string& value, const char* what,
                                const std::string& examples) {
  throw Error(ExitCode::usage, fmt::format("--{}: \"{}\" is not {}", option, printable(value), what),
              "write it like " + examples);
}

/// A name of data/gpus.json stands for its models too: RTX 40 for the RTX 4090, and L40 for the L40S.
bool is_model_of(const std::string& model, const std::string& name) {
  if (!model.starts_with(name)) return false;
  const std::string rest = model.substr(name.size());
  const bool is_series = name.starts_with("rtx") && name.size() == 5;
  return rest.empty() ||
         (is_series ? rest[0] >= '5' && rest[0] <= '9' : !packaging::is_number(rest.substr(0, 1)));
}

unsigned gpu_from(const std::string& text) {
  if (const std::optional<model::Sm> sm = model::parse_sm(text)) return sm->number;
  const auto squeezed = [](const std::string& name) {
    std::string words = lowercase(name);
    for (const char* maker : {"nvidia", "geforce", "tesla"}) words = replace_all(words, maker, "");
    words = replace_all(replace_all(std::string(trim(words)), "rtx ", "rtx"), "-", " ");
    return words;
  };
  Strings names;
  for (const wheel::Gpu& gpu : wheel::known_gpus()) {
    for (const std::string& name : gpu.names) {
      if (is_model_of(squeezed(text), squeezed(name))) return gpu.sm;
      names.push_back(name);
    }
  }
  refuse_option("gpu", text, "a GPU that tebuild knows", "90, 9.0 or none, or as one of " + listed(names));
}

/// A number below 100 is the CUDA version that nvidia-smi shows beside the driver's.
unsigned driver_from(const std::string& text) {
  const std::string branch = packaging::major_version(text);
  const bool is_valid = packaging::is_dotted_number(text) && branch.size() <= 4;
  const unsigned driver = !is_valid           ? 0
                          : branch.size() > 2 ? static_cast<unsigned>(std::stoi(branch))
                                              : wheel::first_driver_of(text);
  if (driver == 0)
    refuse_option("driver", text, "the version of a driver",
                  "580.65.06 or 580, or as its CUDA version, 13.0");
  return driver;
}

void find_gpus(const MachineOptions& options, Machine& machine) {
  std::set<unsigned> gpus;
  for (const std::string& text : options.gpus) {
    if (text != "none") gpus.insert(gpu_from(text));
  }
  if (!options.driver.empty()) machine.driver = driver_from(options.driver);
  if (options.gpus.empty()) {
    const sys::CudaDriver& driver = sys::cuda_driver();
    if (driver.devices.empty()) log::info("no GPU was found: {}. Name one with --gpu", driver.problem);
    for (const sys::GpuDevice& device : driver.devices) gpus.insert(device.sm);
    if (machine.driver == 0 && !driver.version.empty()) machine.driver = driver_from(driver.version);
    if (machine.driver == 0)
      machine.driver =
          wheel::first_driver_of(fmt::format("{}.{}", driver.cuda / 1000, driver.cuda % 1000 / 10));
  }
  machine.gpus = std::vector(gpus.begin(), gpus.end());
}

void find_system(const MachineOptions& options, Machine& machine) {
  utsname system{};
  uname(&system);
  machine.arch = system.machine;
  if (!options.arch.empty()) {
    const std::optional<model::Arch> arch = model::parse_arch(options.arch);
    if (!arch) refuse_option("arch", options.arch, "an arch", "x86_64 or aarch64");
    machine.arch = name_of(*arch);
  } else if (std::array<char, 64> text{}; confstr(_CS_GNU_LIBC_VERSION, text.data(), text.size()) > 0) {
    machine.glibc = without_prefix(text.data(), {"glibc "});
  }
  if (!options.glibc.empty()) machine.glibc = replace_all(options.glibc, "_", ".");
  if (!options.glibc.empty() && !packaging::is_dotted_number(machine.glibc))
    refuse_option("glibc", options.glibc, "a version", "2.28");
}

/// Prints one line of JSON. The current folder may be a checkout of the framework, so it leaves the path.
std::string python_probe(const std::set<std::string>& frameworks) {
  std::string script =
      "import sys\nsys.path = [entry for entry in sys.path if entry]\nimport importlib.util, json, "
      "sysconfig\n"
      "found = {'python': '%d.%d' % sys.version_info[:2] + ('t' if "
      "sysconfig.get_config_var('Py_GIL_DISABLED') else '')}\n";
  for (const model::Framework& framework : model::frameworks()) {
    if (!frameworks.contains(framework.name)) continue;
    script += fmt::format("if importlib.util.find_spec('{0}'):\n import {0}\n found['{1}'] = {{}}\n",
                          framework.module, framework.name);
    for (const auto& [key, expression] : framework.probe)
      script += fmt::format(" found['{}']['{}'] = {}\n", framework.name, key, expression);
  }
  return script + "print('\\n' + json.dumps(found))";
}

void ask_python(std::string program, const std::set<std::string>& frameworks, Machine& machine) {
  if (program.empty())
    program = sys::find_program("python3") || !sys::find_program("python") ? "python3" : "python";
  if (!sys::find_program(program))
    throw Error(ExitCode::usage, "there is no program " + printable(program),
                "give --python an interpreter, or a version such as 3.12");
  const sys::ProcessResult result =
      sys::run({.argv = {program, "-W", "ignore", "-c", python_probe(frameworks)}});
  const std::string_view out = trim(result.out);
  const auto found = nlohmann::json::parse(out.substr(out.rfind('\n') + 1), nullptr, false);
  if (!result.ok() || !found.contains("python")) {
    Error error(ExitCode::environment, printable(program) + " could not say what it has",
                "repair it, or state the versions with --python and --" + model::default_framework().name);
    error.excerpt = trim(result.err).substr(trim(result.err).rfind('\n') + 1);
    throw Error(error);
  }
  machine.python = found["python"];
  for (const std::string& name : frameworks) {
    if (!found.contains(name)) continue;
    const nlohmann::json& facts = found[name];
    machine.frameworks[name] = {facts["version"], facts["cuda"], facts["cxx11_abi"], /*is_here=*/true};
  }
  const std::string image = sys::environment("NVIDIA_PYTORCH_VERSION");
  if (!image.empty()) machine.frameworks[ngc_framework] = {.version = image, .is_here = true};
}

/// "2.11.0+cu130" also says the CUDA.
InstalledFramework framework_from(const std::string& name, const std::string& text) {
  const std::optional<packaging::Version> version = packaging::parse_version(text);
  if (!version) refuse_option(name, text, "a version", "2.11.0, 2.11.0+cu130 or none");
  const std::string digits(without_prefix(version->local, {"cu"}));
  InstalledFramework stated{.version = packaging::with_patch(packaging::public_version(text))};
  if (version->local == "cpu") stated.cuda = "cpu";
  if (packaging::is_number(digits) && digits.size() == 3)
    stated.cuda = digits.substr(0, 2) + "." + digits.substr(2);
  return stated;
}

}  // namespace

Machine find_machine(const MachineOptions& options, const std::set<std::string>& frameworks) {
  Machine machine;
  find_system(options, machine);
  machine.cuda = options.cuda == "cpu" ? options.cuda : packaging::minor_version(options.cuda);
  if (!options.cuda.empty() && options.cuda != "cpu" && !packaging::is_dotted_number(options.cuda))
    refuse_option("cuda", options.cuda, "a CUDA version", "13.0, 13 or cpu");
  std::set<std::string> unstated = frameworks;
  for (const auto& [name, version] : options.frameworks) {
    if (!version.empty()) unstated.erase(name);
    if (!version.empty() && version != "none") machine.frameworks[name] = framework_from(name, version);
  }
  if (packaging::is_number(options.python.substr(0, 1))) {
    const model::Spelling python = model::canonical("python", options.python);
    if (!python.problem.empty())
      throw Error(ExitCode::usage, "--python: " + python.problem,
                  "write it like 3.12 or 3.13t, or name an interpreter");
    machine.python = packaging::minor_version(python.text) + (python.text.ends_with('t') ? "t" : "");
  } else {
    ask_python(options.python, unstated, machine);
  }
  find_gpus(options, machine);
  return machine;
}

std::string describe(const Machine& machine) {
  Strings parts = {fmt::format("Python {} on {}", machine.python, machine.arch)};
  if (!machine.glibc.empty()) parts.push_back("glibc " + machine.glibc);
  for (const auto& [name, framework] : machine.frameworks) {
    parts.push_back(fmt::format("{} {}{}", name, packaging::public_version(framework.version),
                                framework.cuda.empty()    ? ""
                                : framework.cuda == "cpu" ? " for the CPU"
                                                          : " for CUDA " + framework.cuda));
  }
  for (const unsigned sm : machine.gpus.value_or(std::vector<unsigned>()))
    parts.push_back(fmt::format("sm_{}", sm));
  if (machine.gpus && machine.gpus->empty()) parts.emplace_back("no GPU");
  if (machine.driver != 0) parts.push_back(fmt::format("driver {}", machine.driver));
  return printable(join(parts, ", "));
}

}  // namespace tebuild::publish
