#include "tebuild/wheel/python.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/packaging/wheel_tags.hpp"

namespace tebuild::wheel {

std::optional<ModuleName> parse_module_name(const std::string& path) {
  if (!path.ends_with(".so")) return std::nullopt;
  const Strings parts = split(base_name(path), '.');
  if (parts.size() != 3) return std::nullopt;
  const std::string stem = path.substr(0, path.size() - parts[1].size() - 4);
  if (parts[1] == "abi3") return ModuleName{path, stem, "abi3"};
  const Strings words = split(parts[1], '-');
  if (words.size() < 2 || words[0] != "cpython") return std::nullopt;
  return ModuleName{path, stem, "cp" + words[1], words.size() > 2 ? words[2] : ""};
}

bool is_python_module(const Binary& one) {
  // A library with Python built in exports the functions of its built-in modules.
  return !(one.export_like("PyInit_").empty() && one.export_like("PyModExport_").empty()) &&
         !one.defines("Py_Initialize");
}

const Binary* module_for_one_python(const Scan& scan) {
  for (const Binary& one : scan.binaries) {
    if (one.path.ends_with(".abi3.so")) continue;
    const auto is_pythons = [](const binary::Import& import) { return is_python_symbol(import.name); };
    if (parse_module_name(one.path) || is_python_module(one) ||
        std::ranges::any_of(one.elf.symbols.imports, is_pythons))
      return &one;
  }
  return nullptr;
}

Strings abis_without_tag(const std::string& python) {
  const bool may_be_free_threaded = !packaging::pythons_for({"", "", "", python, python + "t"}).empty();
  return may_be_free_threaded ? Strings{python, python + "t"} : Strings{python};
}

bool is_libpython(std::string_view soname) { return soname.starts_with("libpython3"); }

Strings needless_libpythons(const Binary& one, const Scan& scan) {
  Strings sonames;
  std::ranges::copy_if(one.elf.needed, std::back_inserter(sonames), [&](const std::string& soname) {
    return is_libpython(soname) && !scan.libraries().contains(soname);
  });
  if (sonames.empty() || !one.is_library()) return {};
  const bool is_module = parse_module_name(one.path) || is_python_module(one);
  return is_module || std::ranges::none_of(scan.binaries, &Binary::is_program) ? sonames : Strings();
}

bool is_python_symbol(std::string_view symbol) {
  const std::string_view rest = without_prefix(symbol, {"Py", "_Py"});
  return rest.size() < symbol.size() && rest.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == 0;
}

std::string stable_abi_since(std::string_view symbol) {
  static const auto symbols = nlohmann::json::parse(embedded_file("data/python-stable-abi.json"))
                                  .at("added_in")
                                  .get<std::map<std::string, std::string, std::less<>>>();
  const auto found = symbols.find(symbol);
  return found == symbols.end() ? "" : found->second;
}

}  // namespace tebuild::wheel
