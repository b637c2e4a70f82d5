#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/publish/index/offers.hpp"

/// What an installer takes from an offer on some machine, and whether that runs there. The page and `which`
/// both ask here.
namespace tebuild::publish {

/// `pyproject` is uv, given a project's file. Its lock takes no variants, so it chooses as pip does.
enum class Installer { pip, uv, pyproject };
constexpr auto enum_names(Installer) { return std::array{"pip", "uv", "pyproject"}; }

struct InstalledFramework {
  std::string version;
  std::string cuda;  // "13.0" or "cpu"
  std::string cxx11_abi;
  bool is_here = false;  // else an option stated it
};

/// What is left empty is not compared.
struct Machine {
  std::string python;  // "3.12" or "3.13t"
  std::string arch;
  std::string glibc;
  std::optional<std::vector<unsigned>> gpus;  // their SMs
  unsigned driver = 0;                        // its branch, such as 580
  std::string cuda;                           // that a wheel must be for
  std::map<std::string, InstalledFramework> frameworks;
};

struct Fit {
  std::vector<const OfferedWheel*> wheels;  // one of each package
  Strings misses;                           // why they do not fit, each as a clause
  unsigned oldest_driver = 0;               // 0 if none is needed or known
  bool has_unknown_driver = false;          // some code is newer than data/gpus.json
  bool from_ptx = false;
  bool is_partial = false;

  /// Lower is better.
  int quality() const { return (is_partial ? 2 : 0) + (from_ptx ? 1 : 0); }
};

Fit fit_of(const Offer& offer, const Machine& machine, Installer installer);

/// "H100 (sm_90)"
std::string gpu_name(unsigned sm);

}  // namespace tebuild::publish
