#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tebuild/base/named_enum.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/model/templates.hpp"

/// The settings of a wheel that make it fit to ship. See docs/shipping.md.
namespace tebuild::model {

// The first value of each is what happens without the key. An override can name it to go back.
enum class PlatformKind { plain_linux, manylinux };
constexpr auto enum_names(PlatformKind) { return std::array{"linux", "manylinux"}; }

enum class CudaRuntime { project, pip };
constexpr auto enum_names(CudaRuntime) { return std::array{"project", "pip"}; }

enum class Compression { standard, size };
constexpr auto enum_names(Compression) { return std::array{"default", "size"}; }

/// `bundle: true`, or `bundle: {exclude: […]}`.
struct Bundle {
  bool enabled = false;
  Templates exclude;  // sonames, with * and ?
};

/// A number as it was written, and its value. The text is empty where the key is not set.
struct Quantity {
  std::string text;
  std::uint64_t value = 0;
};

struct Shipping {
  std::optional<PlatformKind> platform;
  Templates libraries;  // conda-forge's
  Bundle bundle;
  std::optional<CudaRuntime> cuda_runtime;
  bool pin_framework = false;
  Templates requirements;
  bool strip = false;
  bool debug_symbols = false;
  std::optional<Compression> compress;
  Quantity max_size;  // in bytes

  bool is_manylinux() const { return platform == PlatformKind::manylinux; }
  bool takes_cuda_from_pip() const { return cuda_runtime == CudaRuntime::pip; }
  /// Whether the repair step opens the wheel's binaries, and so needs its tools.
  bool repairs_binaries() const { return is_manylinux() || bundle.enabled || takes_cuda_from_pip() || strip; }
};

/// The bytes of "100MiB", "1.5 GB" or "4096".
std::optional<std::uint64_t> parse_size(std::string_view text);

}  // namespace tebuild::model
