#include <fmt/core.h>

#include "tebuild/verify/rules.hpp"

namespace tebuild::verify {
namespace {

/// Grace's kernels have pages of this size.
constexpr std::uint64_t largest_arm_page = 64 << 10;

/// A program may have such a stack. A library would have to change the stack of a running process.
void check_stack(const Binary& one, Subject& wheel) {
  if (!one.is_library() || !one.elf.executable_stack) return;
  wheel.report_loading(
      one, {"executable-stack", "needs an executable stack, so glibc 2.41 and later refuse to load it",
            "link it with -Wl,-z,noexecstack"});
}

void check_page_size(const Binary& one, Subject& wheel) {
  if (one.elf.machine != "aarch64" || one.elf.largest_page == 0 || one.elf.largest_page >= largest_arm_page)
    return;
  const std::string message = fmt::format(
      "has segments aligned to {} KiB, so it does not load on a kernel with 64 KiB pages, such as a GH200's "
      "or GB200's",
      one.elf.largest_page >> 10);
  wheel.report_loading(one, {"page-size", message,
                             "link it with -Wl,-z,max-page-size=65536, and give patchelf --page-size 65536"});
}

/// Every CPU that is still in use has x86-64-v2. The loader chooses among the files in glibc-hwcaps itself.
void check_isa_level(const Binary& one, Subject& wheel) {
  const unsigned level = one.elf.x86_level;
  if (level < 2 || contains(one.path, "glibc-hwcaps/")) return;
  const std::string message =
      fmt::format("is marked as needing x86-64-v{}, so it does not load on an older CPU", level);
  wheel.report_loading(one, {.rule = "isa-level",
                             .message = message,
                             .fix = "compile it with -march=x86-64",
                             .at_most = level == 2 ? Severity::warning : Severity::error});
}

}  // namespace

void check_segments(Subject& wheel) {
  for (const Binary& one : wheel.scan.binaries) {
    if (!one.elf.is_loadable()) continue;
    check_stack(one, wheel);
    check_page_size(one, wheel);
    check_isa_level(one, wheel);
  }
}

}  // namespace tebuild::verify
