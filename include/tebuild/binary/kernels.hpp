#pragma once

#include <string_view>
#include <vector>

/// The kernels in an unpacked image of GPU code.
namespace tebuild::binary {

struct Kernel {
  std::string_view name;  // mangled; it points into the image
  /// It returns at once, or only fails an assert or traps, as the code for a GPU that `#if` leaves out does.
  bool is_hollow = false;
};

/// Throws FormatError. Code for a GPU before sm_70 is never found hollow.
std::vector<Kernel> kernels_in_cubin(std::string_view cubin, unsigned sm);
std::vector<Kernel> kernels_in_ptx(std::string_view ptx);

}  // namespace tebuild::binary
