#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tebuild/wheel/kernels.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/scan.hpp"
#include "tebuild/wheel/variant.hpp"

namespace tebuild::wheel {

/// What is inside a wheel, whatever its name says.
struct Inspection {
  fs::path file;
  Metadata metadata;
  std::size_t members = 0;
  std::uint64_t unpacked_size = 0;
  Scan scan;
  Kernels kernels;
  std::string label;  // of a wheel variant
  Properties properties;
};

/// Throws FindingsError for an archive that cannot be opened; a damaged member is one of its findings.
Inspection inspect(const fs::path& file);

nlohmann::ordered_json as_json(const Inspection& inspection, bool names_kernels = false);
std::string as_text(const Inspection& inspection);
/// A group's binary and what each GPU makes of its kernels, and then their names.
std::string as_text(const KernelGroup& group);

}  // namespace tebuild::wheel
