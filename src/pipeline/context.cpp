#include "tebuild/pipeline/context.hpp"

#include "tebuild/source/source_archive.hpp"

namespace tebuild::pipeline {

BuildContext::BuildContext(const BuildOptions& chosen, environment::LockFile lock,
                           environment::HostPool::Connect connect)
    : options(chosen),
      hosts(chosen.engines, std::move(lock), sys::Deadline(timeout_seconds(chosen.timeout)),
            std::move(connect)) {}

fs::path BuildContext::source_archive(const source::Snapshot& source, agent::TaskLog& log) {
  const auto turn = agent::wait_for(mutex_, "another row, which is packing the source", log);
  return source.archive->file();
}

}  // namespace tebuild::pipeline
