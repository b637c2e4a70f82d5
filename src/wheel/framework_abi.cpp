#include "tebuild/wheel/framework_abi.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/wheel/needs.hpp"

namespace tebuild::wheel {
namespace {

/// The version that added each function.
using StableFunctions = std::map<std::string, std::string, std::less<>>;

const StableFunctions& stable_functions(const std::string& framework) {
  static const auto tables = nlohmann::json::parse(embedded_file("data/framework-stable-abi.json"))
                                 .at("added_in")
                                 .get<std::map<std::string, StableFunctions>>();
  static const StableFunctions none;
  const auto found = tables.find(framework);
  return found == tables.end() ? none : found->second;
}

void note_stable(const UndefinedSymbol& symbol, const StableFunctions& table, FrameworkAbi& abi) {
  const AbiNeed need{std::string(symbol.name), symbol.binary->path};
  const auto added = table.find(symbol.name);
  if (added == table.end()) {
    if (!abi.unlisted) abi.unlisted = need;
  } else if (!abi.newest || packaging::numbers_less(abi.lowest, added->second)) {
    abi.newest = need;
    abi.lowest = added->second;
  }
}

}  // namespace

std::string framework_version_in(std::string_view path, const std::string& framework) {
  std::string digits;
  for (std::size_t at = path.find(framework); at != path.npos && digits.empty();
       at = path.find(framework, at + 1)) {
    const std::string_view rest = without_prefix(path.substr(at + framework.size()), {"-", "_"});
    digits = rest.substr(0, rest.find_first_not_of("0123456789._"));
    std::erase_if(digits, [](char c) { return c == '.' || c == '_'; });
  }
  return digits;
}

FrameworkAbi framework_abi(const Scan& scan, const FrameworkLibraries& framework) {
  FrameworkAbi abi;
  for (const UndefinedSymbol& symbol : undefined_symbols(scan)) {
    const auto starts_it = [&](const std::string& prefix) { return symbol.name.starts_with(prefix); };
    if (std::ranges::any_of(framework.stable_prefixes, starts_it)) {
      note_stable(symbol, stable_functions(framework.name), abi);
    } else if (const FrameworkLibraries* owner = abi.unstable ? nullptr : framework_exporting(symbol.name)) {
      if (owner->name == framework.name) abi.unstable = {std::string(symbol.name), symbol.binary->path};
    }
  }
  for (const Binary& one : scan.binaries) {
    for (const std::string& soname : one.elf.needed) {
      if (!abi.unstable && contains(framework.python_sonames, soname)) abi.unstable = {soname, one.path};
    }
  }
  return abi;
}

}  // namespace tebuild::wheel
