#pragma once

#include <functional>

#include "tebuild/base/text.hpp"

namespace tebuild::sys {

/// Keeps other runs out of a folder, which it makes if need be. The lock ends when the process dies.
class FolderLock {
 public:
  /// `while_waiting` is called a few times a second until the lock is free, and may throw.
  FolderLock(const fs::path& folder, const std::function<void()>& while_waiting);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace tebuild::sys
