#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/needs.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::verify {
namespace {

constexpr const char* promise_less =
    "build it with an older `manylinux`, or retag it with `tebuild tag --platform-tag auto`";

/// A wheel for one of these may contain code that is marked as the other.
std::string machine_for(const std::string& arch) {
  return arch == "armv6l" || arch == "armv8l" ? "armv7l" : arch;
}

void check_machines(Subject& wheel, const packaging::Platform& platform) {
  for (const Binary& one : wheel.scan.binaries) {
    for (const std::string& machine : one.machines) {
      if (machine == machine_for(platform.arch)) continue;
      wheel.report.add(
          "machine",
          fmt::format("{} contains code for {}, and the platform tag is {}", one.path, machine, platform.tag),
          {}, {machine + platform.tag, one.path});
    }
  }
}

std::string with_symbols(const binary::VersionNeed& need) {
  Strings names;
  for (const std::string& symbol : need.symbols) names.push_back(symbol + "@" + need.version);
  return names.empty() ? need.version + " of " + need.library : join(names, ", ");
}

void check_version(const Binary& one, const binary::VersionNeed& need, const packaging::Ceiling& ceiling,
                   const std::string& promise, Report& report) {
  const packaging::Ceiling::Verdict verdict = ceiling.judge(need.version);
  if (verdict == packaging::Ceiling::Verdict::allowed) return;
  const std::string problem = fmt::format("{} needs {}", one.path, with_symbols(need));
  const std::string newest = ceiling.newest_like(need.version);
  const Repeat repeat{promise + packaging::SymbolVersion(need.version).family, one.path, need.version};
  if (verdict == packaging::Ceiling::Verdict::unknown) {
    report.add(
        Severity::unverified, "symbol-version",
        fmt::format("{}, and tebuild does not know what {} allows on {}", problem, promise, one.elf.machine),
        {}, repeat);
  } else {
    report.add(
        "symbol-version",
        fmt::format("{}, and {} allows {}", problem, promise, newest.empty() ? "none" : "at most " + newest),
        promise_less, repeat);
  }
}

void check_forbidden_symbols(Subject& wheel, const std::string& glibc, const std::string& promise) {
  for (const ForbiddenSymbol& symbol : forbidden_symbols(wheel.scan)) {
    const bool is_private = symbol.allowed_from == "never";
    if (!is_private && packaging::compare_levels(glibc, symbol.allowed_from) >= 0) continue;
    wheel.report.add(
        "forbidden-symbol",
        fmt::format("{} imports {} from {}, which {} does not promise{}", symbol.binary->path, symbol.name,
                    symbol.library, promise,
                    is_private ? "" : "; manylinux_" + symbol.allowed_from + " does"),
        is_private ? "link that library statically" : promise_less,
        {promise + symbol.library + symbol.allowed_from, symbol.binary->path, std::string(symbol.name)});
  }
}

void check_ceiling(Subject& wheel, const std::string& glibc, const std::string& promise) {
  const std::set<std::string> bundled = wheel.scan.libraries();
  std::map<std::string, packaging::Ceiling> ceilings;
  for (const Binary& one : wheel.scan.binaries) {
    for (const binary::VersionNeed& need : one.elf.versions) {
      if (!has_ceiling(need, bundled)) continue;
      const packaging::Ceiling& ceiling =
          ceilings.try_emplace(one.elf.machine, glibc, one.elf.machine).first->second;
      check_version(one, need, ceiling, promise, wheel.report);
    }
  }
  check_forbidden_symbols(wheel, glibc, promise);
}

void check_musl(Subject& wheel, const packaging::Platform& platform) {
  for (const Binary& one : wheel.scan.binaries) {
    if (!contains(one.elf.needed, "libc.so.6")) continue;
    wheel.report.add("symbol-version",
                     fmt::format("{} needs glibc's libc.so.6, and {} promises musl", one.path, platform.tag),
                     "tag it with `tebuild tag --platform-tag auto`", {platform.tag, one.path});
  }
}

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

/// glibc keeps this many bytes of each thread for libraries that are opened later, give or take its
/// alignment.
constexpr std::uint64_t spare_static_tls = 1664, static_tls_slack = 64;

/// Whether the wheel promises a glibc before 2.35. A plain Linux tag alone does not say.
Severity severity_before_glibc_2_35(const Subject& wheel) {
  const std::optional<packaging::Platform> oldest = packaging::oldest_manylinux_in(wheel.name.platform_tag);
  const std::string glibc = oldest ? oldest->glibc : wheel.expected.manylinux;
  if (glibc.empty()) return Severity::warning;
  return packaging::compare_levels(glibc, "2_35") < 0 ? Severity::error : Severity::note;
}

void check_loadable(const Binary& one, bool is_needed, Subject& wheel) {
  const binary::LoadFaults& faults = one.elf.faults;
  const auto report = [&](const std::string& message, const char* fix, Severity at_most = Severity::error) {
    wheel.report_loading(one, {.rule = "unloadable", .message = message, .fix = fix, .at_most = at_most});
  };
  constexpr const char* relink =
      "link it again; if tools rewrite it, run strip before patchelf, and use a recent patchelf";
  const bool is_loaded = is_needed || parse_module_name(one.path) || is_python_module(one);
  // AMD names GPU code like a library, and a library's debug data may keep the library's name.
  const bool is_opened = is_loaded || (is_named_like_library(one.path) && one.elf.is_host_code() &&
                                       !contains(one.path, "debug"));
  if (one.elf.is_loadable() && !faults.always.empty())
    return report("cannot be loaded: " + faults.always, relink);
  if (is_opened && !faults.as_library.empty())
    return report("cannot be loaded as a library: " + faults.as_library, "link it with -shared");
  if (faults.forbids_dlopen &&
      (is_python_module(one) || std::ranges::none_of(wheel.scan.binaries, &Binary::is_program)))
    report("is marked so that dlopen refuses it", "link it without -z nodlopen");
  if (const Severity severity = severity_before_glibc_2_35(wheel);
      !faults.before_glibc_2_35.empty() && severity != Severity::note)
    report("cannot be loaded by glibc before 2.35: " + faults.before_glibc_2_35, relink, severity);
  // An allocator that is meant for LD_PRELOAD has such variables on purpose.
  if (faults.static_tls > spare_static_tls + static_tls_slack) {
    report(fmt::format("needs {} bytes of static TLS, and dlopen has {} to give", faults.static_tls,
                       spare_static_tls),
           "compile it without -ftls-model=initial-exec",
           is_python_module(one) ? Severity::error : Severity::warning);
  }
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

void check_platforms(Subject& wheel) {
  std::set<std::string> arches;
  for (const packaging::Platform& platform : packaging::platforms_of(wheel.name.platform_tag)) {
    if (arches.insert(platform.arch).second) check_machines(wheel, platform);
    if (platform.kind == packaging::Platform::Kind::musllinux) check_musl(wheel, platform);
    if (platform.kind == packaging::Platform::Kind::other) {
      wheel.report.add("unreadable", "only Linux binaries are read, not those of " + platform.tag);
    }
  }
  if (const std::optional<packaging::Platform> oldest =
          packaging::oldest_manylinux_in(wheel.name.platform_tag))
    check_ceiling(wheel, oldest->glibc, oldest->tag);
}

void check_target_platform(Subject& wheel) {
  const Expectation& expected = wheel.expected;
  const auto is_for_its_arch = [&](const packaging::Platform& platform) {
    return platform.arch == name_of(*expected.arch) || platform.kind == packaging::Platform::Kind::any;
  };
  if (expected.arch &&
      std::ranges::none_of(packaging::platforms_of(wheel.name.platform_tag), is_for_its_arch)) {
    wheel.report.add("machine", fmt::format("it is tagged {}, and its target is {}", wheel.name.platform_tag,
                                            *expected.arch));
  }
  if (expected.manylinux.empty()) return;
  const std::optional<packaging::Platform> oldest = packaging::oldest_manylinux_in(wheel.name.platform_tag);
  if (!oldest || packaging::compare_levels(oldest->glibc, expected.manylinux) > 0)
    check_ceiling(wheel, expected.manylinux, "the ceiling manylinux_" + expected.manylinux);
}

void check_segments(Subject& wheel) {
  std::set<std::string> needed;
  for (const Binary& one : wheel.scan.binaries) needed.insert(one.elf.needed.begin(), one.elf.needed.end());
  for (const Binary& one : wheel.scan.binaries) {
    check_loadable(one, needed.contains(base_name(one.path)), wheel);
    if (!one.elf.is_loadable()) continue;
    check_stack(one, wheel);
    check_page_size(one, wheel);
    check_isa_level(one, wheel);
  }
}

}  // namespace tebuild::verify
