#pragma once

#include <string>

#include "tebuild/model/sm.hpp"
#include "tebuild/wheel/kernels.hpp"
#include "tebuild/wheel/variant.hpp"

/// The properties that a wheel's binaries bear out.
namespace tebuild::wheel {

/// Why the value that stands for a GPU's native code would mislead an installer; "" if it would not.
/// `arch` is the wheel's, or "".
std::string why_unspellable(const binary::GpuCode& code, unsigned sm, const std::string& arch);

/// The properties for a label. They promise the GPUs of `sm`, or without it those that can run every binary.
/// `cores` give a wheel without kernels its GPUs. Throws FindingsError if no true ones can be spelt.
Properties derive_properties(const Archive& archive, const std::string& label, const model::SmSet& sm,
                             const std::vector<fs::path>& cores);

/// Each GPU or driver that the properties promise, and that cannot run the wheel, as a sentence.
Strings broken_promises(const Properties& properties, const Archive& archive, const Scan& scan);

}  // namespace tebuild::wheel
