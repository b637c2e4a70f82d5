#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/packaging/manylinux.hpp"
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
  Strings plain_names;       // patterns for the files that its package has without a version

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

// Each of these returns null for a name that is not in the table.
const CudaLibrary* cuda_library_named(const std::string& soname);
const CudaLibrary* cuda_library_exporting(std::string_view symbol);
const FrameworkLibraries* libraries_of_framework(const std::string& name);
const FrameworkLibraries* framework_with_library(const std::string& soname);
/// This one knows only the symbols of a framework's C++ interface.
const FrameworkLibraries* framework_exporting(std::string_view symbol);

/// Which of `sonames` should define `symbol`, going by the table and then by the longest name that starts the
/// symbol, as libcublasLt.so.13 does cublasLtMatmul. Returns "" if the names do not tell.
std::string likely_provider(std::string_view symbol, const Strings& sonames);

/// Whether `soname` is a framework's library that is built for one version of Python.
bool is_for_one_python(const std::string& soname);
bool is_driver_library(const std::string& soname);
/// Whether the library is the driver's, CUDA's or a framework's, and so is expected outside the wheel.
bool is_external_library(const std::string& soname);
bool is_external_symbol(std::string_view symbol);
/// Whether it is the function that a device link defines for one object that was compiled with -rdc.
bool is_device_link_symbol(std::string_view symbol);
/// Whether a normalised name is that of a framework's or CUDA's own package.
bool is_external_distribution(const std::string& name);

/// Whether installing `requirement` installs `soname`. For libraries outside the table, that is taken to be
/// so if the package is named after it. `cuda_major` is 0 where it is not known.
bool brings(const packaging::Requirement& requirement, const std::string& soname, unsigned cuda_major);

/// Whether only a Linux distribution has the library under this name. A wheel that bundles one renames it.
bool is_distribution_library(const std::string& soname);
/// The system's library that has a symbol, going by its name, or "". Those of glibc are not listed.
std::string system_library_exporting(std::string_view symbol);

/// Returns "2_28" for that text, for "2.28" or for "manylinux_2_28", and throws for anything else.
std::string parse_manylinux(std::string_view text);
/// Whether every Linux with that glibc has the library; without a glibc, whether a recent one does.
bool is_system_library(const std::string& soname, std::string_view glibc = {});
/// One of those, or what they need in turn. No wheel of ours may rely on these, but other packages do.
bool comes_with_system_libraries(const std::string& soname);
/// The library that the dynamic loader did not find, by its message or by an error that quotes it, or "".
std::string library_missed_in(std::string_view message);

/// The first level at which every system's `library` has `symbol`, or "never". It is "" for the usual
/// symbol, whose version says enough.
std::string first_level_with(const std::string& library, std::string_view symbol);

/// Whether `name` matches a pattern in one of the lists of data/manylinux.json, such as "build_folders".
bool is_listed(const char* list, const std::string& name);
/// "libcudart-9335f6a2.so.12", as auditwheel renames what it bundles, is "libcudart.so.12".
std::string without_hash(std::string_view library);

}  // namespace tebuild::wheel
