#include "tebuild/wheel/pypi_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/model/dotted_numbers.hpp"
#include "tebuild/wheel/archive.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::wheel {
namespace {

constexpr std::uint64_t pypi_default_file_limit = std::uint64_t{100} << 20;
constexpr std::uint64_t pypi_ratio_threshold = std::uint64_t{64} << 20;
constexpr std::uint64_t pypi_highest_ratio = 50;

bool pypi_takes_platform(const std::string& tag) {
  const Strings exact = {"any",      "win32",        "win_amd64",   "win_arm64",
                         "win_ia64", "linux_armv6l", "linux_armv7l"};
  const Strings families = {"manylinux", "musllinux_", "macosx_",      "ios_",
                            "android_",  "pyodide_",   "pyemscripten_"};
  return contains(exact, tag) ||
         std::ranges::any_of(families, [&](const std::string& family) { return tag.starts_with(family); });
}

void check_pypi_name(const model::WheelName& name, Report& report) {
  for (const std::string& tag : split(name.platform_tag, '.')) {
    if (!pypi_takes_platform(tag))
      report.error("pypi-platform", "PyPI refuses the platform tag " + tag, "set `platform: manylinux`");
  }
  if (const std::string normal = model::normalize_name(name.name); normal != name.name) {
    report.error("pypi-name",
                 fmt::format("PyPI requires the file name to start with {}, not {}", normal, name.name),
                 "set `package: " + normal + "`, or use a newer build backend in `build_requires`");
  }
}

void check_pypi_metadata(const Archive& archive, const Metadata& metadata, Report& report) {
  for (const std::string& text : metadata.requires_dist) {
    const auto requirement = model::parse_requirement(text);
    if (requirement && !requirement->url.empty()) {
      report.error("pypi-metadata", "PyPI refuses a requirement with a URL: " + requirement->name,
                   "replace it with a version in `requires`");
    }
  }
  for (const std::string& classifier : header_values(metadata.text, "Classifier")) {
    if (classifier.starts_with("Private ::"))
      report.error("pypi-metadata", "PyPI refuses the classifier " + classifier);
  }
  if (model::numbers_less(header_value(metadata.text, "Metadata-Version"), "2.4")) return;
  for (const std::string& license : header_values(metadata.text, "License-File")) {
    const std::string path = archive.info_path("licenses/" + license);
    if (!archive.has(path))
      report.error("pypi-metadata", "PyPI refuses it, since its License-File is missing: " + path);
  }
}

void check_pypi_compression(const Archive& archive, std::uint64_t file_size, Report& report) {
  std::uint64_t unpacked = 0;
  for (const binary::ZipMember& member : archive.zip().members()) unpacked += member.size;
  if (unpacked > pypi_ratio_threshold && unpacked > pypi_highest_ratio * file_size) {
    report.error("pypi-archive",
                 fmt::format("it unpacks to {}, which is {} times its size, and PyPI allows {} times",
                             human_size(unpacked), unpacked / file_size, pypi_highest_ratio));
  }
  if (!std::ranges::all_of(archive.zip().members(), &binary::ZipMember::can_unpack))
    report.error("pypi-archive", "PyPI takes only members that are stored or deflated");
}

}  // namespace

Diagnostics check_pypi_rules(const std::filesystem::path& file, std::optional<std::uint64_t> file_limit,
                             const model::Waivers& waivers) {
  if (!std::filesystem::is_regular_file(file)) return {};
  Report report(file, waivers);
  const std::uint64_t size = std::filesystem::file_size(file);
  if (const std::uint64_t limit = file_limit.value_or(pypi_default_file_limit); size > limit) {
    report.error(
        "pypi-size",
        fmt::format("it has {} bytes, over PyPI's size limit of {:g} MiB", size,
                    static_cast<double>(limit) / 0x1p20),
        "set `strip: true` or `compress: size`; if PyPI has raised the limit, set `pypi.file_limit`");
  }
  bool has_local_version = contains(file.filename().string(), "+");
  try {
    if (file.extension() == ".whl") {
      const Archive archive(file);
      const Metadata metadata = parse_metadata(archive.read_info("METADATA"));
      has_local_version = has_local_version || contains(metadata.version, "+");
      check_pypi_name(archive.name(), report);
      check_pypi_metadata(archive, metadata, report);
      check_pypi_compression(archive, size, report);
    }
  } catch (const FindingsError&) {  // `verify` reports a wheel that cannot be read
  }
  if (has_local_version) {
    report.error("pypi-version", "PyPI refuses a local version, which is the part after a +",
                 "remove `local_version`, or turn the project's own off in `env`");
  }
  return report.findings();
}

}  // namespace tebuild::wheel
