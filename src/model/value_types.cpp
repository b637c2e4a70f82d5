#include "tebuild/model/value_types.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/text.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/recipe.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/packaging/wheel_name.hpp"

namespace tebuild::model {
namespace {

Spelling unless(bool is_wrong, std::string_view text, std::string_view what, const char* fix) {
  return is_wrong ? not_a(what, printable(text), fix) : Spelling{std::string(text)};
}

Strings framework_names() {
  Strings names;
  for (const Framework& framework : frameworks()) names.push_back(framework.name);
  return names;
}

Strings shared_keys() {
  Strings keys = framework_names();
  keys.insert(keys.begin(), "python");
  return keys;
}

Spelling spell_nvcc(std::string_view text) {
  const Spelling cuda = canonical("cuda", text);
  if (cuda.problem.empty() && contains(cuda.text, ".")) return {cuda.text};
  return not_a("a CUDA version with its minor", text,
               "write it like 13.2, under `overrides:` if rows differ");
}

Spelling spell_manylinux(std::string_view text) {
  const std::string level = replace_all(replace_all(lowercase(text), "manylinux_", ""), "_", ".");
  if (!packaging::is_dotted_number(level) || split(level, '.').size() != 2)
    return not_a("a manylinux level", text, "write it like 2_28");
  return {replace_all(level, ".", "_")};
}

Spelling spell_asset(std::string_view text) {
  if (!contains(text, "/")) return {std::string(text)};
  return {std::string(text), "an asset's name cannot contain a /", "give `asset` the file's name alone"};
}

Spelling spell_directory(std::string_view text) {
  if (!text.starts_with('/') && !contains(split(text, '/'), "..")) return {std::string(text)};
  return {std::string(text), "`directory` must be inside the source",
          "give a path from the top of the source, or name another `source`"};
}

/// Removes `pypi:`, which people write as they do for `source`.
Spelling spell_prebuilt(std::string_view text) { return {std::string(without_prefix(text, {"pypi:"}))}; }

Spelling spell_variable(std::string_view text) {
  return unless(!is_identifier(text), text, "the name of a variable", "write NAME: value");
}

Spelling spell_config_setting(std::string_view text) {
  return unless(contains(text, "="), text, "the name of a setting", "write NAME: value");
}

Spelling spell_slices(std::string_view text) {
  if (lowercase(text) == "auto") return {"auto"};
  const int count = packaging::is_number(text) && text.size() <= 3 ? std::stoi(std::string(text)) : 0;
  if (count < 1 || count > most_slices)
    return not_a("a number of slices", text,
                 fmt::format("write a number from 1 to {}, or auto", most_slices));
  return {.text = std::to_string(count), .number = static_cast<std::uint64_t>(count)};
}

Spelling spell_size(std::string_view text) {
  if (const auto bytes = parse_size(text)) return {.text = std::string(trim(text)), .number = *bytes};
  return not_a("a size", text,
               "write it like 100MiB or 1.5GB; the units are B, kB, MB, GB, KiB, MiB and GiB");
}

Spelling spell_requirement(std::string_view text) {
  return unless(!packaging::parse_requirement(text), text, "a valid requirement",
                "write it as pip takes it, such as numpy>=2, NAME @ URL or NAME; python_version < \"3.12\"");
}

Spelling spell_package(std::string_view text) {
  return unless(!text.empty() && !packaging::is_distribution_name(text), text, "the name of a distribution",
                "use letters, digits and . _ -, with a letter or a digit at each end");
}

/// The framework's full version may turn out to have no `+`, so only the build can refuse that.
Spelling spell_local_version(std::string_view text) {
  const std::string local = replace_all(without_prefix(text, {"+"}), "+", ".");
  return unless(!local.empty() && !packaging::parse_version("0+" + local), text, "a local version",
                "write it like cu13torch2.11");
}

Spelling spell_variant_label(std::string_view text) {
  return unless(!text.empty() && !packaging::is_variant_label(replace_all(text, ";", "_")), text,
                "the label of a variant",
                "use lowercase letters, digits, _ and dots, as in hopper or \"sm{sm}\"");
}

Spelling spell_dev_version(std::string_view text) {
  return unless(!text.empty() && !packaging::is_number(text), text, "a number",
                "write it like \"{date}\", without `dev`; {commit} belongs in `local_version`");
}

Spelling spell_prebuilt_wheel(std::string_view text) {
  return contains(text, ".whl") ? Spelling() : spell_requirement(text);
}

Spelling spell_source(std::string_view text) {
  return text.starts_with("pypi:") ? spell_requirement(text.substr(5)) : Spelling();
}

Spelling spell_debian_package(std::string_view text) {
  const bool is_name = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.:=~") == text.npos;
  return unless(!is_name || text.empty() || text.find_first_of("+-.:=~") == 0, text,
                "the name of a Debian package", "give each entry one name, or name=version");
}

Spelling spell_conda_package(std::string_view text) {
  const std::string_view spec = trim(text);
  // A colon or a slash would name another channel, or a URL.
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("_-.+ =<>!~,|*{}", std::string(1, static_cast<char>(c)));
  };
  return unless(spec.find_first_of("-.+=<>!~,|*") == 0 || !std::ranges::all_of(spec, is_allowed), spec,
                "a package of conda-forge", "write it like libpng, or \"libpng >=1.6\"");
}

Spelling spell_soname(std::string_view text) {
  if (!contains(text, "/")) return {std::string(text)};
  return {std::string(text), fmt::format("\"{}\" is a path, and not the name of a library", text),
          "write it like libgomp.so.1, or \"libmpi*\""};
}

Spelling spell_url(std::string_view text) {
  const std::string_view rest = without_prefix(text, {"https://", "http://"});
  const bool is_url = rest != text && !rest.empty() && text.find_first_of(" \t\r\n") == text.npos;
  return unless(!is_url && !text.starts_with('{'), text, "an http or https address",
                "give the file's whole address, with %20 for a space");
}

Spelling spell_sha256(std::string_view text) {
  if (contains(text, "{")) return {std::string(text)};
  const std::string digits(without_prefix(lowercase(trim(text)), {"sha256:", "sha256="}));
  return unless(digits.size() != 64 || digits.find_first_not_of("0123456789abcdef") != digits.npos, digits,
                "a SHA-256", "write the 64 digits that `sha256sum FILE` prints");
}

Spelling spell_place_in_source(std::string_view text) {
  return unless(!spell_directory(text).problem.empty(), text, "a path inside the source",
                "write it from the top of the source, like third_party/fmt");
}

}  // namespace

namespace types {

const ValueType text = {};
const ValueType boolean = {"boolean", spell_boolean};
const ValueType asset = {"file_name", spell_asset, spell_asset};
const ValueType directory = {"directory", spell_directory, spell_directory};
const ValueType prebuilt = {"text", spell_prebuilt, spell_prebuilt_wheel};
const ValueType package = {.as_expanded = spell_package};
const ValueType local_version = {.as_expanded = spell_local_version};
const ValueType dev_version = {.as_expanded = spell_dev_version};
const ValueType variant_label = {.as_expanded = spell_variant_label};
const ValueType source = {.as_expanded = spell_source};
const ValueType python = {"python", [](std::string_view version) { return canonical("python", version); }};
const ValueType framework = {.name = "a framework that tebuild knows", .choices = framework_names};
const ValueType nvcc = {"cuda_minor", spell_nvcc};
const ValueType manylinux = {"manylinux", spell_manylinux};
const ValueType variable = {"variable", spell_variable};
const ValueType config_setting = {"config_setting", spell_config_setting};
const ValueType slices = {"slices", spell_slices};
const ValueType size = {"size", spell_size};
const ValueType destination = {.name = "a place that tebuild can publish to", .choices = names_of<PublishTo>};
const ValueType shared_key = {.name = "a key of which one wheel can serve several values",
                              .choices = shared_keys};
const ValueType requirement = {.name = "requirement", .as_expanded = spell_requirement};
const ValueType debian_package = {.name = "debian_package", .as_expanded = spell_debian_package};
const ValueType conda_package = {"conda_package", spell_conda_package};
const ValueType soname = {"file_name", spell_soname};
const ValueType download = {"download"};
const ValueType url = {"text", spell_url};
const ValueType sha256 = {"text", spell_sha256};
const ValueType place_in_source = {"directory", spell_place_in_source};

}  // namespace types

}  // namespace tebuild::model
