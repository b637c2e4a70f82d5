#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "tebuild/base/named_enum.hpp"

namespace tebuild::model {

/// The CPU architectures that tebuild builds for.
enum class Arch { x86_64, aarch64 };
constexpr auto enum_names(Arch) { return std::array{"x86_64", "aarch64"}; }

/// Also reads the spellings of Debian, Docker and NVIDIA: amd64, linux/arm64, sbsa.
std::optional<Arch> parse_arch(std::string_view text);

/// The arch that a runner's labels name, if they name one.
std::optional<Arch> arch_in_labels(std::string_view labels);

/// How a row's arch is reached from the engine's.
enum class Method { native, cross, emulated };
constexpr auto enum_names(Method) { return std::array{"native", "cross", "emulated"}; }

}  // namespace tebuild::model
