#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#include "tebuild/environment/build_host.hpp"
#include "tebuild/sys/files.hpp"

/// An engine that starts no process.
namespace tebuild::fakes {

/// What the fake engines of one test have, and what was sent to them.
struct World {
  agent::Machine machine{.cores = 4, .memory = 64ULL << 30, .shares_cache = true};
  agent::ImageSurvey survey;
  std::string url_with_gpu = "none";
  std::map<std::string, std::deque<agent::Failure>> failures;  // by task; each is thrown once
  std::vector<agent::Task> tasks;
  std::mutex mutex;

  template <typename Request>
  std::vector<Request> requests() const {
    std::vector<Request> found;
    for (const agent::Task& task : tasks) {
      if (task.name == Request::task) found.push_back(task.request.get<Request>());
    }
    return found;
  }
};

class Runner : public agent::Runner {
 public:
  Runner(World& world, std::string url) : world_(world), url_(std::move(url)) {}

  int attach(const agent::Task&) override { return 0; }
  void pause(double) override {}

 private:
  agent::Json send(const agent::Task& task, agent::TaskLog&) override {
    const std::lock_guard lock(world_.mutex);
    world_.tasks.push_back(task);
    if (auto& failures = world_.failures[task.name]; !failures.empty()) {
      const agent::Failure failure = failures.front();
      failures.pop_front();
      throw agent::Failure(failure);
    }
    if (task.sandbox.container.gpus && url_ != world_.url_with_gpu)
      throw agent::Failure(agent::Cause::engine, "no GPU");
    return answer(task);
  }

  agent::Json answer(const agent::Task& task) const {
    if (task.name == agent::ProbeRequest::task) {
      agent::Machine machine = world_.machine;
      machine.has_gpu = task.sandbox.container.gpus;
      return machine;
    }
    if (task.name == agent::SurveyRequest::task) return world_.survey;
    if (task.name == agent::TestRequest::task) return agent::TestResult{};
    if (task.name == agent::InstallRequest::task) {
      agent::InstallResult result;
      for (const agent::Json& part : task.request.at("parts"))
        result.parts.push_back({.path = part.at("path")});
      return result;
    }
    if (task.name == agent::BuildRequest::task) {
      // An sdist passes through the steps without being opened.
      sys::write_file(task.sandbox.output / "dist/tiny-1.0.tar.gz", task.request.at("env").dump());
      return agent::BuildResult{.file = "tiny-1.0.tar.gz"};
    }
    sys::write_file(task.sandbox.output / "tiny-1.0.tar.gz", std::to_string(world_.tasks.size()));
    return agent::Done{};
  }

  World& world_;
  std::string url_;
};

class Images : public environment::Images {
 public:
  container::ImageInfo base(model::Arch arch, agent::TaskLog&) override { return {"base", name_of(arch)}; }
  container::ImageInfo named(const std::string& name, model::Arch arch, agent::TaskLog&) override {
    return {name, name_of(arch)};
  }
  std::string stack(const std::vector<environment::Layer>& layers, model::Arch, agent::TaskLog&) override {
    return layers.back().name;
  }
};

class Log : public agent::TaskLog {
 public:
  void begin(const std::string&) override {}
  void end() override {}
  void output(std::string_view) override {}
  void progress(std::string_view) override {}
  void warn(std::string_view) override {}
  void files_compiled(int, double) override {}
  std::int64_t position() override { return 0; }
  std::unique_ptr<std::istream> read_from(std::int64_t) override {
    return std::make_unique<std::istringstream>();
  }
};

/// For HostPool and BuildContext.
inline auto connect_to(World& world, const environment::EngineOptions& options,
                       model::Arch arch = model::Arch::x86_64) {
  return [&world, &options, arch](const std::string& url) {
    return std::make_unique<environment::BuildHost>(container::Engine("no-engine", arch),
                                                    std::make_unique<Runner>(world, url),
                                                    std::make_unique<Images>(), options);
  };
}

}  // namespace tebuild::fakes
