#include "tebuild/model/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "tebuild/model/arch.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/model/sm.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::model {
namespace {

bool is_short_version(std::string_view text) {
  return packaging::is_dotted_number(text) && std::ranges::count(text, '.') <= 2;
}

Spelling canonical_python(std::string_view given, std::string_view lower) {
  if (lower.starts_with("cp") && contains(lower, "-cp")) lower.remove_prefix(lower.find("-cp") + 1);
  const std::string_view bare = without_prefix(lower, {"cpython", "python", "cp", "py"});
  const bool free_threaded = bare.ends_with('t');
  std::string version(bare.substr(0, bare.size() - (free_threaded ? 1 : 0)));
  if (packaging::is_number(version) && version.size() > 1 && version[0] == '3') version.insert(1, 1, '.');
  if (!is_short_version(version)) return not_a("a Python version", given, "write it like 3.12, or 3.13t");
  if (version == "3.1") {
    return {std::string(given), "python 3.1 is ambiguous: it is what 3.10 becomes when read as a number",
            "write 3.10, in quotes if another tool rewrites this file"};
  }
  return {version + (free_threaded ? "t" : "")};
}

Spelling canonical_cuda(std::string_view given, std::string_view lower) {
  if (lower == "cpu") return {"cpu"};
  std::string version(without_prefix(lower, {"cuda-", "cuda", "cu", "v"}));
  if (packaging::is_number(version) && version.size() == 3) version.insert(2, 1, '.');
  if (!is_short_version(version))
    return not_a("a CUDA version", given, "write it like 13.0 or 12.9.1, or cpu");
  return {version};
}

Spelling canonical_arch(std::string_view given) {
  if (const std::optional<Arch> arch = parse_arch(given)) return {name_of(*arch)};
  return not_a("a CPU architecture that tebuild builds for", given,
               "write x86_64 or aarch64; GPU targets go under `sm`");
}

Spelling canonical_sm(std::string_view given) {
  const SmList targets = parse_sm_list(given).value_or(SmList());
  if (targets.native.empty())
    return not_a("a set of GPU targets", given, "write it like \"90;100;100a\", or \"80;90+PTX\"");
  return {to_string(targets)};
}

Spelling canonical_image(std::string_view given) {
  const std::string_view image = trim(given);
  const bool has_blank = std::ranges::any_of(image, [](unsigned char c) { return c <= ' '; });
  if (has_blank || image.starts_with('-'))
    return not_a("the name of an image", given, "write it like NAME:TAG");
  return {std::string(image)};
}

}  // namespace

const Strings& known_keys() {
  static const Strings keys = {"python", default_framework().name, "cuda", "arch", "cxx11_abi", "sm",
                               "image"};
  return keys;
}

bool is_known_key(std::string_view key) { return contains(known_keys(), key); }

bool is_identifier(std::string_view text) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  return !text.empty() && text[0] != '-' && !packaging::is_number(text.substr(0, 1)) &&
         std::ranges::all_of(text, allowed);
}

Spelling canonical_framework(std::string_view name, std::string_view text) {
  const std::string lower = lowercase(trim(text));
  const std::string_view version = without_prefix(lower, {fmt::format("{}==", name), name, "==", "v"});
  if (version == newest_nightly && name == default_framework().name) return {newest_nightly};
  if (contains(version, "+")) {
    return {
        std::string(text), fmt::format("{} \"{}\" has a local version", name, text),
        fmt::format("write {}; the row's `cuda` chooses the variant", version.substr(0, version.find('+')))};
  }
  const std::string release = packaging::leading_numbers(version, 3);
  const std::string_view suffix = version.substr(release.size());
  const std::string_view serial = without_prefix(suffix, {".dev", ".post", "rc", "a", "b"});
  if (release.empty() || !(suffix.empty() || (serial != suffix && packaging::is_number(serial)))) {
    return not_a(fmt::format("a {} version", name), text, "write it like 2.11.0, or 2.12.0.dev20260301");
  }
  return {std::string(version)};
}

Spelling canonical(std::string_view key, std::string_view text) {
  if (!is_known_key(key)) return {std::string(text)};
  const std::string lower = lowercase(trim(text));
  if (key == "python") return canonical_python(text, lower);
  if (key == default_framework().name) return canonical_framework(key, text);
  if (key == "cuda") return canonical_cuda(text, lower);
  if (key == "arch") return canonical_arch(text);
  if (key == "sm") return canonical_sm(text);
  if (key == "image") return canonical_image(text);
  return spell_boolean(text);
}

Spelling spell_boolean(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  if (contains(Strings{"true", "yes", "on", "1"}, lower)) return {"true"};
  if (contains(Strings{"false", "no", "off", "0"}, lower)) return {"false"};
  return not_a("a boolean", text, "write true or false");
}

Spelling not_a(std::string_view what, std::string_view given, std::string fix) {
  return {std::string(given), fmt::format("\"{}\" is not {}", given, what), std::move(fix)};
}

}  // namespace tebuild::model
