#include "tebuild/builder/site.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "tebuild/builder/contents.hpp"
#include "tebuild/builder/host_settings.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/owner.hpp"
#include "tebuild/sys/process.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::builder {
namespace {

constexpr std::string_view event_mark = "##tebuild ";
constexpr int killed_status = 137;
// Constant scripts: the agent's Python is their one argument.
constexpr const char* unpack_script = "tar -xm --warning=no-timestamp -C /";
constexpr const char* agent_script = "cd /opt/tebuild/job && exec \"$0\" -BEs -m agent";

class ContainerGuard {
 public:
  ContainerGuard(const container::Engine& engine, std::string name)
      : engine_(engine), name_(std::move(name)) {}
  ContainerGuard(const ContainerGuard&) = delete;
  ContainerGuard& operator=(const ContainerGuard&) = delete;
  ~ContainerGuard() { engine_.remove_container(name_); }

 private:
  const container::Engine& engine_;
  std::string name_;
};

/// Runs a process and hands over its output a line at a time.
sys::ProcessResult run_by_line(sys::Process process, const std::function<void(std::string_view)>& take) {
  std::string pending;
  process.on_output = [&](std::string_view piece) {
    for (std::size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;
         piece.remove_prefix(end + 1)) {
      take(pending.append(piece.substr(0, end + 1)));
      pending.clear();
    }
    pending += piece;
  };
  sys::ProcessResult result = sys::run(process);
  if (!pending.empty()) take(pending);
  return result;
}

std::optional<Cause> cause_named(const std::string& kind) {
  static const std::map<std::string, Cause> causes = {{"disk", Cause::disk},
                                                      {"memory", Cause::memory},
                                                      {"network", Cause::network},
                                                      {"packages", Cause::packages},
                                                      {"input", Cause::input}};
  return causes.contains(kind) ? std::optional(causes.at(kind)) : std::nullopt;
}

Failure failure_with_log(Cause cause, std::string message, const std::string& fix,
                         const LogReading& reading) {
  if (cause != Cause::input && !reading.headline.empty()) message += ": " + reading.headline;
  Failure failure(cause, message, fix);
  if (cause != Cause::input) failure.excerpt = reading.excerpt;
  return failure;
}

void append(Strings& to, const Strings& more) { to.insert(to.end(), more.begin(), more.end()); }

}  // namespace

Site::Site(container::Engine engine, const EngineOptions& options, const Lock& lock,
           std::filesystem::path scratch, std::function<bool()> out_of_time)
    : engine_(std::move(engine)),
      options_(options),
      scratch_(std::move(scratch)),
      out_of_time_(std::move(out_of_time)),
      images_(engine_, options, lock, [this](const Strings& argv, const std::string& what, Journal& journal) {
        run_logged(argv, what, journal);
      }) {}

bool Site::should_stop() const { return sys::interrupted() || out_of_time_(); }

void Site::throw_if_stopped() const {
  sys::throw_if_interrupted();
  if (out_of_time_()) throw Failure(Cause::timeout, "the time that --timeout allows is over");
}

void Site::run_logged(const Strings& argv, const std::string& what, Journal& journal) const {
  journal.output("+ " + shell_words(argv));
  const sys::ProcessResult result =
      run_by_line({.argv = argv, .should_stop = [this] { return should_stop(); }},
                  [&](std::string_view line) { journal.output(line); });
  if (result.ok()) return;
  throw_if_stopped();
  const LogReading reading = journal.diagnose();
  const bool from_outside =
      reading.cause == Cause::disk || reading.cause == Cause::network || reading.cause == Cause::packages;
  const bool cannot_emulate = contains(lowercase(reading.excerpt), "exec format error");
  throw failure_with_log(from_outside ? reading.cause : Cause::engine, what + " failed",
                         cannot_emulate ? "an emulated container needs qemu in binfmt_misc: sudo apt-get "
                                          "install qemu-user-static binfmt-support"
                                        : "",
                         reading);
}

Strings Site::mount(Mount what, bool writable) const {
  if (what == Mount::ccache && (!machine_ || machine_->shares_cache)) {
    // Not `:z`: tebuild relabels no folder, and its containers run without SELinux's labels instead.
    const std::string folder = replace_all((cache_folder(options_) / "ccache").string(), "\"", "\"\"");
    return {fmt::format("--mount=type=bind,\"source={}\",target=/opt/tebuild/cache", folder)};
  }
  const auto [volume, folder] = what == Mount::packages    ? std::pair(packages_volume, "packages")
                                : what == Mount::compilers ? std::pair(compilers_volume, "compilers")
                                                           : std::pair(ccache_volume, "cache");
  return {fmt::format("--volume={}:/opt/tebuild/{}{}", volume, folder, writable ? "" : ":ro")};
}

Strings Site::limits() const {
  if (options_.memory.empty()) return {};
  return {"--memory=" + options_.memory, "--memory-swap=" + options_.memory};
}

Machine Site::probe(Journal& journal) {
  if (const int removed = engine_.remove_orphans(); removed > 0) {
    journal.progress(fmt::format("removed {} container(s) that a killed run left behind", removed));
  }
  Job job{.task = "machine.probe",
          .image = images_.stack({installer_layer()}, engine_.arch(), journal),
          .arch = engine_.arch()};
  // A remote engine may have a folder of the same name, so the container must find this very file.
  const std::filesystem::path ccache = cache_folder(options_) / "ccache";
  std::filesystem::create_directories(ccache);
  const sys::TemporaryFolder token(ccache, ".probe-");
  job.request["token"] = token.path().filename().string();
  job.engine_arguments = {"--network=none", "--cgroupns=host"};
  append(job.engine_arguments, limits());
  append(job.engine_arguments, options_.run_arguments);
  Job with_folder = job;
  append(with_folder.engine_arguments, mount(Mount::ccache, true));
  Json found;
  try {
    found = run(with_folder, journal);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::engine) throw;
    found = run(job, journal);
  }
  return {found.at("cores"), found.at("memory"), found.at("disk"), found.at("shares_cache")};
}

const Machine& Site::machine(Journal& journal) {
  const std::lock_guard guard(mutex_);
  if (!machine_) {
    machine_ = probe(journal);
    if (!machine_->shares_cache)
      journal.progress("the engine cannot see the cache folder, so the compiler cache is a volume there");
  }
  return *machine_;
}

Job Site::download_job(const std::string& task, Journal& journal) {
  Job job{.task = task,
          .image = images_.stack({installer_layer()}, engine_.arch(), journal),
          .arch = engine_.arch()};
  job.request = {{"settings", download_variables()}, {"installer", as_json(installer_part(engine_.arch()))}};
  for (const auto& [name, file] : download_files()) job.files["settings/" + name] = file;
  job.engine_arguments = {"--network=host"};
  append(job.engine_arguments, mount(Mount::packages, true));
  append(job.engine_arguments, mount(Mount::compilers, true));
  return job;
}

Json Site::provide(const Plan& plan, const std::vector<Part>& parts, Journal& journal) {
  Job job = download_job("store.provide", journal);
  const std::string native = plan.path_of("native-python");
  job.request.update({{"arch", plan.arch},
                      {"native_python", native.empty() ? plan.path_of("python") : native},
                      {"python_program", plan.path_of("python") + "/bin/python3"},
                      {"emulator", plan.path_of("emulator")},
                      {"parts", Json::array()}});
  for (const Part& part : parts) job.request["parts"].push_back(as_json(part));
  return run(job, journal);
}

Strings Site::run_command(const Job& job, std::string& name) const {
  Strings args = {"run",
                  "--pull=never",
                  "--platform=" + container::platform_of(job.arch),
                  "--user=0:0",
                  "--entrypoint=sh",
                  "--security-opt=label=disable",
                  "--log-driver=none",
                  "--sig-proxy=false"};
  // Podman would pass the host's proxies, passwords and all, to a project's build.
  if (engine_.is_podman()) args.emplace_back("--http-proxy=false");
  append(args, engine_.naming_arguments(name));
  for (const std::string& argument : job.engine_arguments) {
    // An engine takes one network, and that of a later --run-arg replaces ours.
    if (const std::string option = argument.substr(0, argument.find('='));
        option == "--network" || option == "--net")
      std::erase_if(args, [](const std::string& earlier) { return earlier.starts_with("--network="); });
    args.push_back(argument);
  }
  return args;
}

Failure Site::explain(const Json& report, int status, const std::string& container, Journal& journal) const {
  const LogReading reading = journal.diagnose();
  if (report.is_object()) {
    const bool killed = report.value("status", 0) == killed_status || report.value("status", 0) == -SIGKILL;
    const Cause cause = cause_named(report.at("kind")).value_or(killed ? Cause::memory : reading.cause);
    Failure failure = failure_with_log(cause, report.at("message"), report.at("fix"), reading);
    failure.missing_requirements = report.value("missing", Strings{});
    return failure;
  }
  if (!engine_.answers()) return failure_with_log(Cause::engine, "the engine went away", "", reading);
  const auto out_of_memory =
      engine_.try_call({"container", "inspect", "--format={{.State.OOMKilled}}", container});
  if (out_of_memory && (trim(*out_of_memory) == "true" || status == killed_status)) {
    return failure_with_log(
        Cause::memory,
        "the container was killed (exit 137), which is how the kernel ends one that passes its memory", "",
        reading);
  }
  const bool started = out_of_memory && status < 125;
  return failure_with_log(reading.cause == Cause::disk || started ? reading.cause : Cause::engine,
                          fmt::format("the container ended with exit {}", status), "", reading);
}

Json Site::run(const Job& job, Journal& journal) const {
  throw_if_stopped();
  const sys::TemporaryFolder scratch(scratch_);
  const std::filesystem::path archive = pack(job, scratch.path());
  std::string name;
  Strings args = run_command(job, name);
  append(args, {"--interactive", job.image, "-c",
                fmt::format("exec 2>&1; {} && {}", unpack_script, agent_script), job.python});
  const ContainerGuard guard(engine_, name);
  journal.output("+ " + shell_words(engine_.command(args)));

  Json events = Json::object();
  const sys::ProcessResult ended = run_by_line(
      {.argv = engine_.command(args), .input_file = archive, .should_stop = [this] { return should_stop(); }},
      [&](std::string_view line) {
        const std::size_t mark = line.find(event_mark);
        const Json event = mark == std::string_view::npos
                               ? Json()
                               : Json::parse(line.substr(mark + event_mark.size()), nullptr, false);
        if (!event.is_object()) return journal.output(line);
        if (mark > 0) journal.output(line.substr(0, mark));
        if (event.contains("progress")) journal.progress(event.at("progress").get<std::string>());
        events.update(event);
      });
  if (!ended.ok() || !events.contains("result")) {
    throw_if_stopped();
    throw explain(events["failure"], ended.status, name, journal);
  }
  if (!job.output.empty()) {
    run_logged(engine_.command({"cp", name + ":/opt/tebuild/output", job.output.string()}),
               "copying the result out of the container", journal);
  }
  return events.at("result");
}

int Site::run_attached(const Job& job) const {
  const sys::TemporaryFolder scratch(scratch_);
  const std::filesystem::path archive = pack(job, scratch.path());
  std::string name;
  Strings args = run_command(job, name);
  append(args, {"--detach", job.image, "-c", "exec sleep infinity"});
  const ContainerGuard guard(engine_, name);
  engine_.call(args);
  const sys::ProcessResult copied =
      sys::run({.argv = engine_.command({"exec", "--interactive", name, "sh", "-c", unpack_script}),
                .input_file = archive});
  if (!copied.ok())
    throw Failure(Cause::engine,
                  "cannot copy the source into the container: " + std::string(trim(copied.err)));
  Strings attach = {"exec", "--interactive", name, "sh", "-c", agent_script, job.python};
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) attach.insert(attach.begin() + 1, "--tty");
  return sys::run({.argv = engine_.command(attach), .use_terminal = true}).status;
}

}  // namespace tebuild::builder
