#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "tebuild/agent/task_log.hpp"
#include "tebuild/agent/tasks.hpp"
#include "tebuild/container/container.hpp"
#include "tebuild/sys/clock.hpp"

namespace tebuild::agent {

/// A container that a runner has made. It is removed when this object is destroyed.
struct OwnedContainer {
  OwnedContainer() = default;
  OwnedContainer(const OwnedContainer&) = delete;
  OwnedContainer& operator=(const OwnedContainer&) = delete;
  ~OwnedContainer() {
    if (remove) remove();
  }

  std::string name;  // empty until a task has made it
  std::function<void()> remove;
};

struct Task;

/// Where a task runs. Its files are copied in and all that it makes is copied out, so that a remote engine
/// works as a local one does.
struct Sandbox {
  container::Container container;
  std::string python = "python3";         // runs the agent
  std::map<std::string, fs::path> files;  // by their path in `task_folder`
  fs::path source;                        // a tar file, unpacked at the root, with /project
  fs::path output;                        // receives the container's output folder
  fs::path top;                           // for `local_runner`: the folder that stands for the root
  /// If this is set, the container outlives the task. A later task with the same pointer runs in it, among
  /// the files that the first one left, and ignores its own `container` and `python`.
  std::shared_ptr<OwnedContainer> kept;
  /// Starts a server in a container of its own, which stays while this task runs.
  std::shared_ptr<const Task> service;
};

/// A request of tasks.hpp, ready to be sent.
struct Task {
  template <typename Request>
  Task(const Request& typed, Sandbox where)
      : name(Request::task), activity(Request::activity), request(typed), sandbox(std::move(where)) {}

  std::string name;
  Activity activity;
  Json request;
  Sandbox sandbox;
};

/// Sends tasks to the agent. Safe to share between threads.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Throws a Failure that says why there is no result.
  template <typename Request>
  typename Request::Result run(const Request& request, const Sandbox& sandbox, TaskLog& log) {
    const Json result = send(Task(request, sandbox), log);
    return result.get<typename Request::Result>();
  }

  /// For a task that ends in a command on the user's terminal. Returns its exit code. A sandbox's `kept`
  /// container is started again, and stopped afterwards.
  virtual int attach(const Task& task) = 0;
  /// Waits before another try.
  virtual void pause(double seconds) = 0;

 private:
  virtual Json send(const Task& task, TaskLog& log) = 0;
};

/// Writes the agent, the task and its files as one tar file into `scratch`, and returns its path.
fs::path pack(const Task& task, const fs::path& scratch);

/// A runner that gives each task a container of its own, which is removed unless the caller keeps it.
std::unique_ptr<Runner> container_runner(container::Engine engine, fs::path scratch, sys::Deadline deadline);
/// A runner that starts the agent on this machine. Tasks with the same `top` find each other's files.
std::unique_ptr<Runner> local_runner(fs::path scratch, sys::Deadline deadline);

}  // namespace tebuild::agent
