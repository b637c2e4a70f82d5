#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/needs.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::verify {
namespace {

/// What one binary imports from CPython.
using PythonImports = std::vector<std::string_view>;

/// "3.8" of `cp38`, or of `cp38.cp39`.
std::string oldest_python_of(const std::string& python_tags) {
  Strings versions;
  for (const std::string& tag : split(python_tags, '.')) {
    if (tag.starts_with("cp3") && packaging::is_number(tag.substr(3)))
      versions.push_back("3." + tag.substr(3));
  }
  return versions.empty() ? "" : std::ranges::min(versions, packaging::numbers_less);
}

bool installs_before(const Subject& wheel, const std::string& python) {
  return !wheel.pythons.empty() &&
         packaging::numbers_less(fmt::format("3.{}", wheel.pythons.front()), python);
}

/// Whether Pythons of more than one ABI install a wheel that has no ABI tag.
bool serves_several_abis(const std::string& python_tags) {
  return python_tags.starts_with("py") || contains(python_tags, ".") ||
         abis_without_tag(python_tags).size() > 1;
}

/// Bindings such as PySide's have libraries whose symbols start with Py too.
bool needs_unknown_library(const Binary& one, const Scan& scan) {
  const std::set<std::string> outside = needed_libraries(scan);
  return std::ranges::any_of(one.elf.needed, [&](const std::string& soname) {
    return outside.contains(soname) && !is_system_library(soname) && !is_external_library(soname) &&
           !is_libpython(soname);
  });
}

void check_stable_abi(const Binary& one, const PythonImports& imports, Subject& wheel) {
  constexpr const char* fix =
      "compile it with Py_LIMITED_API, or tag it for one Python with `tebuild tag --abi-tag`";
  for (const std::string& soname : one.elf.needed) {
    if (!is_for_one_python(soname)) continue;
    wheel.report.add("python-abi",
                     fmt::format("{} needs {}, which is built for one Python, and the wheel is tagged abi3",
                                 one.path, soname),
                     fix, {soname, one.path});
  }
  const std::string oldest = oldest_python_of(wheel.name.python_tag);
  for (const std::string_view symbol : imports) {
    const std::string added = stable_abi_since(symbol);
    if (added.empty()) {
      wheel.report.add(
          needs_unknown_library(one, wheel.scan) ? Severity::unverified : Severity::error, "python-abi",
          fmt::format("{} imports {}, which is not in the stable ABI, and the wheel is tagged abi3", one.path,
                      symbol),
          fix, {"private", one.path, std::string(symbol)});
    } else if (!oldest.empty() && packaging::numbers_less(oldest, added)) {
      wheel.report.add(
          installs_before(wheel, added) ? Severity::error : Severity::warning, "python-abi",
          fmt::format(
              "{} imports {}, which is in the stable ABI from Python {}, and the wheel is tagged for {}",
              one.path, symbol, added, oldest),
          "raise its tag with `tebuild tag --python-tag`", {"newer", one.path, std::string(symbol)});
    }
  }
}

void check_for_any_python(const Binary& one, const PythonImports& imports, Subject& wheel) {
  const std::string tags =
      fmt::format("{}-none also installs on Pythons that it was not built for, such as free-threaded ones",
                  wheel.name.python_tag);
  if (is_python_module(one)) {
    wheel.report.add("python-abi", fmt::format("{} is a CPython module, and {}", one.path, tags),
                     keep_true_tags, {"module", one.path});
  } else if (!imports.empty()) {
    wheel.report.add(Severity::warning, "python-abi",
                     fmt::format("{} imports {} from CPython, and {}", one.path, imports[0], tags),
                     keep_true_tags, {"imports", one.path});
  }
}

/// Py_DECREF is inlined, and calls other functions with the GIL than without it.
void check_threading(const Binary& one, const PythonImports& imports, const std::string& abi,
                     Report& report) {
  const auto has = [&](std::string_view symbol) { return std::ranges::count(imports, symbol) > 0; };
  const bool is_free_threaded = has("_Py_DecRefShared") || has("_Py_MergeZeroLocalRefcount");
  if (abi.ends_with('t') ? is_free_threaded || !has("_Py_Dealloc") : !is_free_threaded) return;
  report.add("python-abi",
             fmt::format("{} was compiled for a {}, and is labelled {}", one.path,
                         is_free_threaded ? "free-threaded Python" : "Python with the GIL", abi),
             "compile it against the headers of the row's `python`, in a clean build folder",
             {abi, one.path});
}

void check_binary_abi(const Binary& one, const PythonImports& imports, Subject& wheel) {
  // `extension-suffix` compares such a name with the tags.
  const std::optional<ModuleName> module = parse_module_name(one.path);
  if (module && module->abi != "abi3") return check_threading(one, imports, module->abi, wheel.report);
  const Strings abis = split(wheel.name.abi_tag, '.');
  if (contains(abis, "abi3") || contains(abis, "abi3t")) {
    check_stable_abi(one, imports, wheel);
  } else if (abis == Strings{"none"} && serves_several_abis(wheel.name.python_tag)) {
    check_for_any_python(one, imports, wheel);
  } else if (abis.size() == 1 && abis[0].starts_with("cp") && !module) {
    check_threading(one, imports, abis[0], wheel.report);
  }
}

}  // namespace

void check_python_abi(Subject& wheel) {
  std::map<const Binary*, PythonImports> imports;
  for (const UndefinedSymbol& symbol : undefined_symbols(wheel.scan, is_python_symbol))
    imports[symbol.binary].push_back(symbol.name);
  for (const Binary& one : wheel.scan.binaries) {
    if (one.is_library()) check_binary_abi(one, imports[&one], wheel);
  }
}

}  // namespace tebuild::verify
