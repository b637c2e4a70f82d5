#include "tebuild/verify/pypi_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/wheel/archive.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/sdist.hpp"

namespace tebuild::verify {
namespace {

constexpr std::uint64_t pypi_default_file_limit = std::uint64_t{100} << 20;
constexpr std::uint64_t pypi_ratio_threshold = std::uint64_t{64} << 20;
constexpr std::uint64_t pypi_highest_ratio = 50;

bool pypi_takes_platform(const std::string& tag) {
  return matches_any(
      {"any", "win32", "win_amd64", "win_arm64", "win_ia64", "linux_armv6l", "linux_armv7l", "manylinux*",
       "musllinux_*", "macosx_*", "ios_*", "android_*", "pyodide_*", "pyemscripten_*"},
      tag);
}

void check_pypi_name(const packaging::WheelName& name, Report& report) {
  for (const std::string& tag : split(name.platform_tag, '.')) {
    if (!pypi_takes_platform(tag))
      report.add("pypi-platform", "PyPI refuses the platform tag " + tag, "set `platform: manylinux`");
  }
  if (!name.label.empty()) {
    report.add("pypi-variant", "PyPI refuses wheel variants",
               "send only a plain wheel there, and serve the variants with `tebuild index`");
  }
  if (const std::string normal = packaging::normalize_name(name.name); normal != name.name) {
    report.add("pypi-name",
               fmt::format("PyPI requires the file name to start with {}, not {}", normal, name.name),
               "set `package: " + normal + "`, or use a newer build backend in `build_requires`");
  }
}

void check_pypi_licences(const Metadata& metadata, const std::function<bool(const std::string&)>& has,
                         Report& report) {
  if (packaging::numbers_less(header_value(metadata.text, "Metadata-Version"), "2.4")) return;
  for (const std::string& license : header_values(metadata.text, "License-File")) {
    if (has(license)) continue;
    report.add("pypi-metadata", "PyPI refuses it, since its License-File is missing: " + license,
               "correct the project's `license-files`", {.path = license});
  }
}

/// Returns the file's metadata.
Metadata check_pypi_sdist(const fs::path& file, Report& report) {
  const SdistContents contents = read_sdist(file);
  if (contents.top_folders.size() != 1 || contents.metadata.empty()) {
    report.add("pypi-archive", "PyPI takes only an sdist that has one top folder, with a PKG-INFO in it");
    return {};
  }
  Metadata metadata = parse_metadata(contents.metadata);
  const std::string normal =
      fmt::format("{}-{}.tar.gz", packaging::normalize_name(metadata.name),
                  packaging::normalize_version(metadata.version).value_or(metadata.version));
  if (normal != file.filename()) {
    report.add("pypi-name", "PyPI requires this sdist to be named " + normal,
               "use a newer build backend in `build_requires`, such as setuptools>=69.3");
  }
  check_pypi_licences(
      metadata, [&](const std::string& path) { return contents.files.contains(path); }, report);
  return metadata;
}

void check_pypi_compression(const Archive& archive, std::uint64_t file_size, Report& report) {
  std::uint64_t unpacked = 0;
  for (const binary::ZipMember& member : archive.zip().members()) unpacked += member.size;
  if (unpacked > pypi_ratio_threshold && unpacked > pypi_highest_ratio * file_size) {
    report.add("pypi-archive",
               fmt::format("it unpacks to {}, which is {} times its size, and PyPI allows {} times",
                           human_size(unpacked), unpacked / file_size, pypi_highest_ratio));
  }
  if (!std::ranges::all_of(archive.zip().members(), &binary::ZipMember::can_unpack))
    report.add("pypi-archive", "PyPI takes only members that are stored or deflated");
}

/// Returns the file's metadata.
Metadata check_pypi_wheel(const fs::path& file, std::uint64_t size, Report& report) {
  const Archive archive(file);
  Metadata metadata = parse_metadata(archive.read_info("METADATA"));
  check_pypi_name(archive.name(), report);
  check_pypi_licences(
      metadata, [&](const std::string& path) { return archive.has(archive.info_path("licenses/" + path)); },
      report);
  check_pypi_compression(archive, size, report);
  return metadata;
}

}  // namespace

Diagnostics check_pypi_rules(const fs::path& file, std::optional<std::uint64_t> file_limit,
                             const model::Waivers& waivers) {
  if (!fs::is_regular_file(file)) return {};
  Report report(file, waivers);
  const std::uint64_t size = fs::file_size(file);
  if (const std::uint64_t limit = file_limit.value_or(pypi_default_file_limit); size > limit) {
    report.add("pypi-size",
               fmt::format("it has {} bytes, over PyPI's size limit of {:g} MiB", size,
                           static_cast<double>(limit) / 0x1p20),
               "set `strip: true` or `compress: size`; if PyPI has raised the limit, set `pypi.file_limit`");
  }
  Metadata metadata;
  try {
    metadata = is_sdist_name(file) ? check_pypi_sdist(file, report) : check_pypi_wheel(file, size, report);
  } catch (const FindingsError&) {  // `verify` reports a wheel that cannot be read
  } catch (const Error& error) {
    if (error.code() != ExitCode::failed) throw;
    report.add("pypi-archive", error.what());
  }
  check_pypi_fields(metadata.text, report);
  if (contains(file.filename().string(), "+") || contains(metadata.version, "+")) {
    report.add("pypi-version", "PyPI refuses a local version, which is the part after a +",
               "remove `local_version`, or turn the project's own off in `env`");
  }
  return report.findings();
}

}  // namespace tebuild::verify
