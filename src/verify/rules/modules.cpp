#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::verify {
namespace {

using Modules = std::vector<ModuleName>;

/// The modules by their path without its suffix, since a wheel may carry one for several Pythons.
std::map<std::string, Modules> modules_of(const Archive& archive) {
  std::map<std::string, Modules> modules;
  for (const binary::ZipMember& member : archive.zip().members()) {
    if (const std::optional<ModuleName> module = parse_module_name(member.name))
      modules[module->stem].push_back(*module);
  }
  return modules;
}

/// The ABI of a Python that installs a wheel with these tags and finds none of the modules, or "".
std::string abi_without_module(const Modules& variants, const std::string& python,
                               const std::string& abi_tag) {
  for (const std::string& abi : abi_tag == "none" ? abis_without_tag(python) : Strings{abi_tag}) {
    const auto is_found = [&](const ModuleName& module) {
      if (module.abi == "abi3") return !abi.ends_with('t');
      return module.abi == abi || (abi_tag == "none" && module.abi == abi + "m");
    };
    if (std::ranges::none_of(variants, is_found)) return abi;
  }
  return "";
}

void check_module_abi(const Modules& variants, Subject& wheel) {
  for (const std::string& tag : expand_tags({"", "", "", wheel.name.python_tag, wheel.name.abi_tag, "any"})) {
    const Strings parts = split(tag, '-');
    const std::string left_out = abi_without_module(variants, parts[0], parts[1]);
    if (left_out.empty()) continue;
    const ModuleName& first = variants.front();
    // Modules for several Pythons under one broad tag are deliberate, though some Python will have none.
    const bool broad = variants.size() > 1 && (parts[1] == "none" || parts[1] == "abi3");
    wheel.report.add(
        broad ? Severity::warning : Severity::error, "extension-suffix",
        fmt::format(
            "{} is built for {}{}, and the tags say {}-{}{}", first.path, first.abi,
            variants.size() > 1 ? " and some others" : " alone", parts[0], parts[1],
            parts[1] == "none" && left_out != parts[0] ? ", which " + left_out + " installs too" : ""),
        keep_true_tags, {first.abi, first.path});
    return;
  }
}

void check_module_arch(const Modules& variants, const packaging::Platform& platform, Report& report) {
  const auto is_found = [&](const ModuleName& module) {
    const bool is_for_musl = module.path.ends_with("-musl.so");
    return (module.arch.empty() || module.arch == platform.arch) &&
           !(is_for_musl && platform.kind == packaging::Platform::Kind::manylinux);
  };
  // Python spells other machines in its own way, such as i386 and powerpc64le.
  if (!parse_enum<model::Arch>(platform.arch) || std::ranges::any_of(variants, is_found)) return;
  const ModuleName& first = variants.front();
  report.add("extension-suffix",
             fmt::format("{} is named for {}, so Python on {} will not find it", first.path,
                         first.arch == platform.arch ? "musl" : first.arch,
                         first.arch == platform.arch ? platform.tag : platform.arch),
             "build it with the target's own Python, as `method: emulated` does", {first.arch, first.path});
}

/// A library of operators has no PyInit function either, but it imports what registers them.
bool is_empty(const Binary& one) {
  const auto is_linkers = [](const binary::Export& symbol) {
    return contains(Strings{"_init", "_fini", "_edata", "_end", "__end__", "_bss_end__"}, symbol.name) ||
           symbol.name.starts_with("__bss_");
  };
  return !one.unreadable && one.elf.fatbins.empty() &&
         std::ranges::all_of(one.elf.symbols.exports, is_linkers) &&
         std::ranges::none_of(one.elf.symbols.imports, &binary::Import::is_required);
}

void check_entry_point(const Binary& one, const ModuleName& module, Subject& wheel) {
  const std::string name = base_name(module.stem);
  const std::string_view found = one.export_like("PyInit_");
  // A library that only links others, or a placeholder for the build backend, is never imported.
  if (is_empty(one) && !name.starts_with("lib") &&
      std::ranges::all_of(one.elf.needed,
                          [](const std::string& soname) { return is_system_library(soname); })) {
    wheel.report_loading(
        one,
        {.rule = "empty-module",
         .message = "contains no code, so importing it fails with no PyInit_" + name,
         .fix = "check the extension's `sources`, and that -fvisibility or LTO has not dropped that function",
         .cause = "empty"});
  } else if (!found.empty() && name != "__init__" && !one.defines("PyInit_" + replace_all(name, "-", "_"))) {
    wheel.report_loading(
        one, {"empty-module",
              fmt::format("has {} and no PyInit_{}, so it cannot be imported under its name", found, name),
              "give the Extension's `name` and the module's definition the same name", "", "misnamed",
              Severity::warning});
  }
}

}  // namespace

void check_extension_suffixes(const Archive& archive, Subject& wheel) {
  const packaging::Platform platform = packaging::platforms_of(wheel.name.platform_tag).front();
  for (const auto& [stem, variants] : modules_of(archive)) {
    check_module_abi(variants, wheel);
    check_module_arch(variants, platform, wheel.report);
  }
}

void check_modules(Subject& wheel) {
  for (const Binary& one : wheel.scan.binaries) {
    if (!one.is_library()) continue;
    const std::optional<ModuleName> module = parse_module_name(one.path);
    if (module) check_entry_point(one, *module, wheel);
    for (const std::string& soname : needless_libpythons(one, wheel.scan))
      wheel.report_loading(one, judge_libpython(soname, wheel.expected.has_image));
  }
}

}  // namespace tebuild::verify
