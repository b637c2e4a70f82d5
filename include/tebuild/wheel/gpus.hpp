#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/binary/fatbin.hpp"

/// Which GPU runs which code. The GPUs are in data/gpus.json.
namespace tebuild::wheel {

struct Gpu {
  unsigned sm = 0;
  Strings names;
  unsigned former_sm = 0;      // its number in older toolkits
  bool own_sass_only = false;  // Tegra does not run the SASS of its desktop relatives
};
const std::vector<Gpu>& known_gpus();

/// "100a", "sm_100a" or "10.0a". Throws for anything else.
binary::GpuTarget parse_sm(std::string_view text);
/// Whether a GPU of this SM can load code of this target, natively or by JIT.
bool runs_on(const binary::GpuTarget& code, unsigned sm);
/// The target that the driver would choose, native code first. Images without kernels do not count.
std::optional<binary::GpuTarget> best_for(const binary::GpuCode& code, unsigned sm);
bool has_kernels(const binary::GpuCode& code);

}  // namespace tebuild::wheel
