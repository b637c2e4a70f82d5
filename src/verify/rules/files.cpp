#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/libraries.hpp"

namespace tebuild::verify {
namespace {

bool is_for_linux(const Subject& wheel) {
  return std::ranges::none_of(
      packaging::platforms_of(wheel.name.platform_tag),
      [](const packaging::Platform& platform) { return platform.kind == packaging::Platform::Kind::other; });
}

/// Text that stands in for `libx.so` when a program is linked.
bool is_linker_script(std::string_view start) {
  const std::string text = replace_all(start, " ", "");
  return contains(text, "INPUT(") || contains(text, "GROUP(") || contains(text, "OUTPUT_FORMAT(");
}

bool is_for_macos_or_windows(std::string_view start) {
  return std::ranges::any_of(std::array{"\xCF\xFA\xED\xFE", "\xCA\xFE\xBA\xBE", "MZ"},
                             [&](const char* magic) { return start.starts_with(magic); });
}

/// Whether a binary needs a library of this name, and the wheel has no other.
bool is_needed(const NonBinary& file, const Scan& scan) {
  const auto needs_it = [&](const Binary& one) { return contains(one.elf.needed, base_name(file.path)); };
  return std::ranges::any_of(scan.binaries, needs_it) && !scan.libraries().contains(base_name(file.path));
}

/// Installers write a symbolic link as a file that contains the name of its target.
bool is_unneeded_link(const NonBinary& file, const Scan& scan) {
  const auto needs_it = [&](const Binary& one) { return contains(one.elf.needed, base_name(file.path)); };
  return scan.libraries().contains(base_name(file.start)) && std::ranges::none_of(scan.binaries, needs_it);
}

std::string description_of(const NonBinary& file) {
  if (file.start.empty()) return "is empty";
  if (file.start.starts_with("version https://git-lfs")) return "is a Git LFS pointer, not the binary itself";
  return is_named_like_library(file.path) ? "is not an ELF file" : "is not GPU code";
}

void check_non_binaries(Subject& wheel) {
  for (const NonBinary& file : wheel.scan.non_binaries) {
    // The loader reads neither of these, so they are harmless only where nothing loads them.
    const bool is_loaded = file.path.ends_with("-linux-gnu.so") || is_needed(file, wheel.scan);
    if (!is_loaded && (is_linker_script(file.start) || is_for_macos_or_windows(file.start))) continue;
    if (is_unneeded_link(file, wheel.scan)) {
      wheel.report.add(Severity::warning, "not-a-binary",
                       file.path + " is a symbolic link, which pip installs as a text file", {},
                       {"link", file.path});
      continue;
    }
    const std::string description = description_of(file);
    wheel.report.add("not-a-binary", file.path + " " + description,
                     contains(description, "LFS") ? "run `git lfs pull` before the build" : "",
                     {description, file.path});
  }
  for (const Binary& one : wheel.scan.binaries) {
    if (is_named_like_library(one.path) && one.elf.kind == binary::Elf::Kind::object) {
      wheel.report.add("not-a-binary", one.path + " is an object file, not a shared library",
                       "link it with -shared", {"object", one.path});
    }
  }
}

/// A wheel for any platform may be all Python on purpose. One with a platform tag has lost its extensions.
void check_has_binary(Subject& wheel) {
  if (!wheel.expected.is_compiled || !wheel.scan.binaries.empty() || !wheel.scan.findings.empty()) return;
  const bool is_pure = wheel.name.platform_tag == "any";
  wheel.report.add(
      is_pure ? Severity::warning : Severity::error, "no-binary",
      is_pure ? "it is pure Python, though its row asks for a compiled wheel"
              : "it is tagged " + wheel.name.platform_tag + ", and contains no binary",
      "look in build.log for an `optional=True` extension that failed, or one that setup.py skipped; "
      "a pure wheel belongs under `companions`");
}

void check_top_level_names(const Archive& archive, Subject& wheel) {
  for (const binary::ZipMember& member : archive.zip().members()) {
    const std::string path = installed_path(member.name);
    const std::size_t slash = path.find('/', site_packages.size());
    if (member.is_folder() || !path.starts_with(site_packages) || slash == std::string::npos) continue;
    const std::string top = path.substr(site_packages.size(), slash - site_packages.size());
    if (top == wheel.distribution || !is_listed("shared_top_level_names", top)) continue;
    wheel.report.add(
        "top-level-name",
        fmt::format("it installs {}/ into site-packages, where other wheels' files mix with it", top),
        "leave it out of the project's `packages`, as with find_packages(include=[…])",
        {"shared", "", top + "/"});
  }
}

void check_binary_file(const Binary& one, Report& report) {
  if (one.is_program() && !one.has_execute_bit && !is_named_like_library(one.path)) {
    report.add("not-executable", one.path + " is a program, and is installed without permission to run it",
               "run `chmod +x` on it before the wheel is packed", {"mode", one.path});
  }
  if (one.elf.is_loadable() && one.elf.debug_bytes > one.size / 2) {
    report.add("debug-data",
               fmt::format("{} has {} of debug data in its {}", one.path, human_size(one.elf.debug_bytes),
                           human_size(one.size)),
               "set `strip: true`, or compile with -g0", {"debug", one.path});
  }
}

}  // namespace

void check_files(const Archive& archive, Subject& wheel) {
  check_top_level_names(archive, wheel);
  if (!is_for_linux(wheel)) return;
  check_non_binaries(wheel);
  check_has_binary(wheel);
  for (const Binary& one : wheel.scan.binaries) check_binary_file(one, wheel.report);
}

}  // namespace tebuild::verify
