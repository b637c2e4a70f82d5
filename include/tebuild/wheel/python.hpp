#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tebuild/wheel/scan.hpp"

/// How CPython's extension modules and its symbols are told from others.
namespace tebuild::wheel {

/// `demo/_C.cpython-313t-x86_64-linux-gnu.so`
struct ModuleName {
  std::string path;
  std::string stem;  // "demo/_C"
  std::string abi;   // "cp313t" or "abi3"
  std::string arch;  // "" when the suffix has none
};
/// Returns nothing for a plain `.so`, which may be a module or not.
std::optional<ModuleName> parse_module_name(const std::string& path);

/// Whether the binary exports the function that Python calls on import. The scan must have kept exports.
bool is_python_module(const Binary& one);
/// The first binary that uses CPython and is not named `*.abi3.so`, or null. It too needs the exports.
const Binary* module_for_one_python(const Scan& scan);
/// The ABIs of the Pythons that install a wheel tagged `python`-none: "cp312" alone, but "cp314" and
/// "cp314t".
Strings abis_without_tag(const std::string& python);
bool is_libpython(std::string_view soname);
/// The libpythons that a library needs and should not, since the Python that loads it has their symbols.
/// A libpython that the wheel ships is wanted. So is one that a library other than a module needs beside a
/// program, which may embed Python.
Strings needless_libpythons(const Binary& one, const Scan& scan);
bool is_python_symbol(std::string_view symbol);
/// The Python that added a symbol to the stable ABI, such as "3.10"; "" for one that is not in it.
std::string stable_abi_since(std::string_view symbol);

inline constexpr const char* keep_true_tags =
    "keep the tags of the Python that it was built with; in a release file, give it `kind: extension`";

}  // namespace tebuild::wheel
