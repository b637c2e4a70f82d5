#include "tebuild/model/arch.hpp"

namespace tebuild::model {

std::optional<Arch> parse_arch(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  const std::string_view name = without_prefix(lower, {"linux/", "linux_", "linux-"});
  if (contains(Strings{"x86_64", "x86-64", "amd64", "x64"}, name)) return Arch::x86_64;
  if (contains(Strings{"aarch64", "arm64", "sbsa"}, name)) return Arch::aarch64;
  return std::nullopt;
}

std::optional<Arch> arch_in_labels(std::string_view labels) {
  for (const std::string& word : split(replace_all(lowercase(labels), ",", "-"), '-')) {
    if (word == "arm" || word == "arm64" || word == "aarch64") return Arch::aarch64;
    if (word == "x64" || word == "x86_64" || word == "amd64") return Arch::x86_64;
  }
  return std::nullopt;
}

}  // namespace tebuild::model
