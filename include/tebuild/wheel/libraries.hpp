#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/packaging/requirement.hpp"

/// The libraries that a wheel may need and leave out, and what brings them: data/libraries.json.
namespace tebuild::wheel {

/// One of NVIDIA's libraries that has a package on PyPI.
struct CudaLibrary {
  std::string name;  // "cublas"
  Strings sonames;   // patterns, as are the symbols
  Strings symbols;
  Strings brings;                            // the names of those that its package requires
  std::map<unsigned, std::string> packages;  // by CUDA's major
  std::map<unsigned, std::string> folders;   // below site-packages
  bool in_toolkit = true;                    // whether `name` is an extra of the package cuda-toolkit
  std::string version_like;  // its package's version starts like "cuda", like its "soname", or like neither

  /// Whether a normalised name is its package for this major, or with 0 for any.
  bool has_package(std::string_view distribution, unsigned cuda_major = 0) const;
};

/// The libraries inside the wheel of a model::Framework.
struct FrameworkLibraries {
  std::string name;
  Strings sonames;
  Strings python_sonames;   // those that are bound to one version of Python
  Strings namespaces;       // of its C++ interface, which changes with every minor version
  Strings symbols;          // patterns for the rest
  Strings brings;           // the names of the CUDA libraries that it requires, and loads when it is imported
  Strings stable_prefixes;  // of the C functions that later versions keep
  std::string folder;       // below site-packages
  std::string manylinux;    // the oldest that they load on
};

const std::vector<CudaLibrary>& cuda_libraries();
/// The patterns of the driver's and CUDA's libraries.
Strings nvidia_sonames();

// Each of these is null for a name of something else.
const CudaLibrary* cuda_library_named(const std::string& soname);
const CudaLibrary* cuda_library_exporting(std::string_view symbol);
const FrameworkLibraries* libraries_of_framework(const std::string& name);
const FrameworkLibraries* framework_with_library(const std::string& soname);
/// Only for a symbol of its C++ interface.
const FrameworkLibraries* framework_exporting(std::string_view symbol);

bool is_driver_library(const std::string& soname);
/// Whether it is the driver's, CUDA's or a framework's, and so is expected outside the wheel.
bool is_external_library(const std::string& soname);
bool is_external_symbol(std::string_view symbol);
/// Whether a normalised name is that of a framework's or CUDA's own package.
bool is_external_distribution(const std::string& name);

/// Whether installing `requirement` installs `soname`. For libraries outside the table, that is taken to be
/// so if the package is named after it. `cuda_major` is 0 where it is not known.
bool brings(const packaging::Requirement& requirement, const std::string& soname, unsigned cuda_major);

}  // namespace tebuild::wheel
