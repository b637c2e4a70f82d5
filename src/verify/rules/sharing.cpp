#include <fmt/core.h>

#include <algorithm>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/framework_abi.hpp"
#include "tebuild/wheel/needs.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::verify {
namespace {

constexpr const char* shared_rule = "shared-by";
/// docker/agent/build/limited_api.py makes an object import this if it was compiled with the full API.
constexpr std::string_view full_api_mark = "tebuild_compiled_without_Py_LIMITED_API";

/// Macros such as PyTuple_GET_ITEM leave no symbol, yet read fields that move from one Python to the next.
void check_limited_api(Subject& wheel) {
  const std::string lowest = std::ranges::min(wheel.expected.pythons, packaging::numbers_less);
  for (const Binary& one : wheel.scan.binaries) {
    if (std::ranges::count(one.elf.symbols.imports, full_api_mark, &binary::Import::name) == 0) continue;
    wheel.report.add(
        shared_rule,
        fmt::format("`shared_by` has python, but {} has code that was compiled without Py_LIMITED_API",
                    one.path),
        fmt::format("compile every file that includes Python.h with -DPy_LIMITED_API=0x03{:02X}0000, which "
                    "setuptools' `py_limited_api` does not add; or take python out of `shared_by`",
                    std::stoi(split(lowest, '.').at(1))),
        {"full-api", one.path});
  }
}

/// What shows best that the wheel was not built for the stable ABI, or "".
std::string bond_to_one_python(const Scan& scan) {
  for (const UndefinedSymbol& symbol : undefined_symbols(scan, is_python_symbol)) {
    if (stable_abi_since(symbol.name).empty())
      return fmt::format("{} imports {}, which is not in the stable ABI", symbol.binary->path, symbol.name);
  }
  for (const Binary& one : scan.binaries) {
    for (const std::string& soname : one.elf.needed) {
      if (is_for_one_python(soname))
        return fmt::format("{} needs {}, which is built for one Python", one.path, soname);
    }
  }
  const Binary* module = module_for_one_python(scan);
  return module == nullptr ? "" : module->path + " is not named as a module for the stable ABI";
}

bool tags_allow(const packaging::WheelName& name, const std::string& python) {
  const Strings abis = split(name.abi_tag, '.');
  const std::string own = replace_all(python, ".", "");
  return std::ranges::any_of(split(name.python_tag, '.'), [&](const std::string& tag) {
    const bool is_no_later = tag.size() > 3 && !packaging::numbers_less(python, "3." + tag.substr(3));
    if (tag.starts_with("py3")) return contains(abis, "none") && (tag == "py3" || is_no_later);
    return tag == "cp" + own || (tag.starts_with("cp3") && contains(abis, "abi3") && is_no_later);
  });
}

/// `python` stands for its whole series.
bool requires_python_allows(const Metadata& metadata, const std::string& python) {
  const std::optional<packaging::Requirement> required =
      packaging::parse_requirement("python" + metadata.requires_python);
  return !required || required->allows({.release = python}) || required->allows({.release = python + ".99"});
}

void check_served_versions(const FrameworkAbi& abi, Subject& wheel) {
  const std::string& framework = wheel.expected.framework;
  for (const std::string& served : wheel.expected.framework_versions) {
    if (abi.newest && packaging::numbers_less(served, abi.lowest)) {
      wheel.report.add(
          shared_rule,
          fmt::format(
              "{0} imports {1}, which is in the stable ABI from {2} {3}, and the wheel is shared by {2} {4}",
              abi.newest.binary, abi.newest.name, framework, abi.lowest, served),
          fmt::format(
              "take the versions before {} out of the matrix, or give them `shared_by: []` in `overrides`",
              abi.lowest),
          {"newer", abi.newest.binary});
    }
    const std::optional<packaging::Version> version = packaging::parse_version(served);
    for (const packaging::Requirement& required : wheel.requirements) {
      if (required.name != framework || !required.marker.empty() || !version || required.allows(*version))
        continue;
      wheel.report.add(shared_rule,
                       fmt::format("it requires {0}{1}, and is shared by {0} {2}", framework,
                                   specifiers_of(required), served),
                       "set `pin_torch: true`, or widen the requirement", {"required", "", served});
    }
  }
}

/// Without a lower bound, an installer may pair the wheel with a version that lacks one of its functions.
void check_lower_bound(const FrameworkAbi& abi, Subject& wheel) {
  const Strings numbers = split(abi.lowest, '.');
  const packaging::Version before{.release =
                                      fmt::format("{}.{}.0", numbers.at(0), std::stoi(numbers.at(1)) - 1)};
  const auto is_for_framework = [&](const packaging::Requirement& one) {
    return one.name == wheel.expected.framework && !is_optional(one);
  };
  const auto excludes_it = [&](const packaging::Requirement& one) {
    return is_for_framework(one) && !one.allows(before);
  };
  if (std::ranges::none_of(wheel.requirements, is_for_framework) ||
      std::ranges::any_of(wheel.requirements, excludes_it))
    return;
  wheel.report.add(Severity::warning, "framework-version",
                   fmt::format("{} imports {}, which is in the stable ABI from {} {}, and the wheel's "
                               "requirements allow older ones",
                               abi.newest.binary, abi.newest.name, wheel.expected.framework, abi.lowest),
                   "set `pin_torch: true`",
                   {.path = std::string(abi.newest.binary), .detail = std::string(abi.newest.name)});
}

}  // namespace

void check_shared_pythons(Subject& wheel) {
  if (wheel.expected.pythons.empty()) return;
  const std::string tags = wheel.name.python_tag + "-" + wheel.name.abi_tag;
  const Strings abis = split(wheel.name.abi_tag, '.');
  // `python-abi` compares the symbols with either of these tags.
  if (!contains(abis, "abi3") && !contains(abis, "none")) {
    const std::string bond = bond_to_one_python(wheel.scan);
    wheel.report.add(
        shared_rule,
        fmt::format("`shared_by` has python, but the wheel is {}{}", tags, bond.empty() ? "" : ": " + bond),
        "build it for the limited API, with `py_limited_api` and Py_LIMITED_API, or take python out of "
        "`shared_by`");
    return;
  }
  check_limited_api(wheel);
  for (const std::string& python : wheel.expected.pythons) {
    if (!tags_allow(wheel.name, python)) {
      wheel.report.add(shared_rule, fmt::format("it is tagged {}, and is shared by Python {}", tags, python),
                       "take that Python out of the matrix, or change the project's tag",
                       {"tags", "", python});
    } else if (!requires_python_allows(wheel.metadata, python)) {
      wheel.report.add(shared_rule,
                       fmt::format("it requires Python {}, and is shared by Python {}",
                                   wheel.metadata.requires_python, python),
                       "take that Python out of the matrix, or widen `requires-python`",
                       {"requires-python", "", python});
    }
  }
}

void check_shared_framework(Subject& wheel) {
  if (wheel.expected.framework_versions.empty()) return;
  const std::string& name = wheel.expected.framework;
  const FrameworkLibraries* framework = libraries_of_framework(name);
  const FrameworkAbi abi = framework == nullptr ? FrameworkAbi() : framework_abi(wheel.scan, *framework);
  if (abi.unstable) {
    wheel.report.add(shared_rule,
                     fmt::format("`shared_by` has {0}, but {1} needs {2}, which is not in {0}'s stable ABI",
                                 name, abi.unstable.binary, abi.unstable.name),
                     fmt::format("use only the stable ABI's headers, or take {} out of `shared_by`", name));
    return;
  }
  check_served_versions(abi, wheel);
  if (abi.newest) check_lower_bound(abi, wheel);
}

}  // namespace tebuild::verify
