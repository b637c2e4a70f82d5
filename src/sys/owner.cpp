#include "tebuild/sys/owner.hpp"

#include <unistd.h>

#include <fstream>

#include "tebuild/base/sha256.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::sys {
namespace {

std::string first_line_of(const fs::path& path) {
  std::string line;
  std::ifstream file(path);
  std::getline(file, line);
  return line;
}

std::string pid_namespace_digest() {
  std::error_code ignored;
  const fs::path space = fs::read_symlink("/proc/self/ns/pid", ignored);
  return sha256_hex(first_line_of("/proc/sys/kernel/random/boot_id") + space.string() +
                    std::to_string(getuid()))
      .substr(0, 10);
}

/// The start time tells a process from a later one with its id. It is "" for a zombie, or for no process.
std::string start_time_of(const std::string& pid) {
  const std::string status = first_line_of("/proc/" + pid + "/stat");
  const Strings fields = split(status.substr(std::min(status.rfind(')'), status.size())), ' ');
  return fields.size() > 20 && fields[1] != "Z" ? fields[20] : "";
}

}  // namespace

const std::string& owner_token() {
  static const std::string pid = std::to_string(getpid());
  static const std::string token = join({pid_namespace_digest(), pid, start_time_of(pid)}, "-");
  return token;
}

bool owner_is_gone(std::string_view token) {
  const Strings fields = split(token, '-');
  return fields.size() >= 3 && fields[0] == pid_namespace_digest() && start_time_of(fields[1]) != fields[2];
}

}  // namespace tebuild::sys
