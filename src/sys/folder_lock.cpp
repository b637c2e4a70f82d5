#include "tebuild/sys/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::sys {

FolderLock::FolderLock(const fs::path& folder, const std::function<void()>& while_waiting) {
  fs::create_directories(folder);
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) throw_file_error("open", folder);
  try {
    while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      while_waiting();
      pause_for(0.2);
    }
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace tebuild::sys
