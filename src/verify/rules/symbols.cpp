#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/verify/providers.hpp"
#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/framework_abi.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/mangling.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::verify {
namespace {

/// The same function with other parameters, or in the other C++ ABI.
std::string_view twin_in(const Subject& wheel, std::string_view symbol) {
  const std::vector<std::string_view> name = qualified_name(symbol);
  if (name.empty()) return {};
  for (const Binary& one : wheel.scan.binaries) {
    for (const binary::Export& other : one.elf.symbols.exports) {
      if (contains(other.name, name.back()) && qualified_name(other.name) == name) return other.name;
    }
  }
  return {};
}

/// `shows_twin` is for the first finding of a group, since only that is shown in full and the search is slow.
Problem missing_from_wheel(const std::string& symbol, const Subject& provider, bool shows_twin) {
  const std::string_view twin = shows_twin ? twin_in(provider, symbol) : "";
  const bool other_abi = !twin.empty() && cxx11_abi_of(twin) != cxx11_abi_of(symbol);
  return {"missing-symbol",
          fmt::format("imports {}, which {} does not export{}{}{}", symbol, provider.file_name,
                      twin.empty() ? "" : "; it has ", twin, other_abi ? ", in the other C++ ABI" : ""),
          other_abi ? "build both with the same -D_GLIBCXX_USE_CXX11_ABI" : "", symbol, provider.file_name};
}

Problem defined_nowhere(const Binary& one, const UnresolvedImport& import, const Subject& wheel) {
  // The model cannot see how a binary is opened, but torch and NVIDIA's libraries are known to bind lazily.
  UndefinedSymbols symbols{.names = {std::string(import.name)},
                           .binds_lazily = wheel.is_external(),
                           .is_third_party = wheel.is_external()};
  if (import.provider != nullptr) {
    symbols.soname =
        import.version != nullptr ? import.version->library : likely_provider(import.name, one.elf.needed);
    symbols.package = import.provider->metadata.name;
    symbols.version = import.provider->metadata.version;
    symbols.is_other_projects = import.provider != &wheel;
  }
  if (import.version != nullptr) symbols.names[0] += "@" + import.version->version;
  Problem problem = judge_symbols(symbols);
  problem.subject = import.name;
  return problem;
}

/// A binary whose path names a version of the framework is not loaded with another.
bool is_for_another_version(const Binary& one, const Subject& provider) {
  if (libraries_of_framework(provider.distribution) == nullptr) return false;
  const std::string named = framework_version_in(one.path, provider.distribution);
  return named.size() > 1 &&
         !named.starts_with(replace_all(packaging::minor_version(provider.metadata.version), ".", ""));
}

Problem not_device_linked(const std::string& symbol) {
  return {"device-link",
          "has GPU code that was compiled with -rdc=true and left out of the device link, so it fails to "
          "load with no " +
              symbol,
          "run `nvcc -dlink` on those objects, and link its output too (CMake: CUDA_RESOLVE_DEVICE_SYMBOLS; "
          "torch's "
          "CUDAExtension: dlink=True); or compile without -rdc",
          symbol, "unlinked"};
}

/// Python binds all of a module's symbols when it imports it. What opens another library may have loaded
/// more.
Problem not_linked_to(const std::string& library, const std::string& symbol, const LoadedBinary& loaded) {
  return {"undefined-symbol",
          fmt::format("needs {}, and is not linked to {}, which has it", symbol, library),
          library.starts_with("libstdc++") ? "link it with g++, not gcc" : "add that library to its link",
          symbol,
          library,
          loaded.is_imported ? Severity::error : Severity::warning};
}

/// The library of CUDA's that has a module's import, if the module is loaded with nothing that might; or "".
std::string unlinked_cuda_library(const std::string& symbol, const LoadedBinary& loaded) {
  const CudaLibrary* library = cuda_library_exporting(symbol);
  if (library == nullptr || !is_python_module(*loaded.binary) || loaded.loads_unseen) return "";
  const auto may_load_it = [&](const std::string& soname) {
    const CudaLibrary* linked = cuda_library_named(soname);
    return linked == library || (linked != nullptr && contains(linked->brings, library->name));
  };
  return std::ranges::any_of(loaded.libraries, may_load_it) ? "" : "lib" + library->name;
}

/// Python code can open CUDA's libraries with RTLD_GLOBAL, as a framework's does.
bool may_load_cuda_first(const Subject& wheel, const Linkage& linkage, const Providers& providers) {
  const auto can_open = [](const Subject* one) {
    return std::ranges::any_of(one->scan.openers,
                               [](const Opener& opener) { return opener.path.ends_with(".py"); });
  };
  const auto is_framework = [](const packaging::Requirement& one) {
    return libraries_of_framework(one.name) != nullptr;
  };
  return can_open(&wheel) || std::ranges::any_of(linkage.neighbours, can_open) || providers.lack_a_core() ||
         !wheel.expected.framework_version.empty() || std::ranges::any_of(wheel.requirements, is_framework);
}

/// `patchelf --remove-needed` leaves the versions of the library behind, and the loader then aborts.
void check_version_needs(const LoadedBinary& loaded, Subject& wheel) {
  for (const binary::VersionNeed& need : loaded.binary->elf.versions) {
    if (loaded.loads_unseen || loaded.libraries.contains(need.library) || is_system_library(need.library))
      continue;
    wheel.report_loading(
        *loaded.binary,
        {"unloadable", fmt::format("asks for versions of {}, and is not linked to it", need.library),
         "link it again, with that library or without", need.library});
  }
}

}  // namespace

void check_imports(Subject& wheel, const Linkage& linkage) {
  const Providers providers(wheel, linkage);
  const Subject* core = linkage.cores.empty() ? nullptr : linkage.cores.front();
  std::set<const Subject*> blamed;
  const auto judge = [&](const LoadedBinary& loaded,
                         const UnresolvedImport& import) -> std::optional<Problem> {
    const std::string symbol(import.name);
    if (is_device_link_symbol(symbol) && import.unlinked == nullptr) return not_device_linked(symbol);
    if (import.provider != nullptr) {
      if (is_for_another_version(*loaded.binary, *import.provider)) return std::nullopt;
      if (import.version != nullptr || cuda_library_exporting(symbol) != nullptr)
        return defined_nowhere(*loaded.binary, import, wheel);
      return missing_from_wheel(symbol, *import.provider, blamed.insert(import.provider).second);
    }
    if (const std::string library = unlinked_cuda_library(symbol, loaded);
        !library.empty() && import.unlinked == nullptr && !may_load_cuda_first(wheel, linkage, providers))
      return not_linked_to(library, symbol, loaded);
    if (is_external_symbol(symbol) ||
        (loaded.loads_unseen && (import.unlinked != nullptr || core == nullptr)))
      return std::nullopt;
    if (import.unlinked != nullptr) {
      return Problem{"undefined-symbol",
                     fmt::format("imports {} and is not linked to {}, which has it, so that must be loaded "
                                 "first with RTLD_GLOBAL",
                                 symbol, import.unlinked->path),
                     "link it to that library; -Wl,-z,defs lists what is left undefined",
                     symbol,
                     "unlinked",
                     Severity::warning};
    }
    if (const std::string library = system_library_exporting(symbol); !library.empty()) {
      if (loaded.loads_unseen || !loaded.frameworks.empty()) return std::nullopt;
      return not_linked_to(library, symbol, loaded);
    }
    if (core != nullptr && !loaded.loads_unseen)
      return missing_from_wheel(symbol, *core, blamed.insert(core).second);
    if (core == nullptr && !providers.may_have_symbol(symbol))
      return defined_nowhere(*loaded.binary, import, wheel);
    return Problem{core != nullptr ? "missing-symbol" : "undefined-symbol",
                   fmt::format("imports {}, which no wheel here exports", symbol),
                   "give `tebuild verify` every wheel that it links to",
                   symbol,
                   "unseen",
                   Severity::unverified};
  };
  for (const LoadedBinary& loaded : linkage.binaries) {
    check_version_needs(loaded, wheel);
    for (const UnresolvedImport& import : loaded.unresolved) {
      if (const std::optional<Problem> problem = judge(loaded, import))
        wheel.report_loading(*loaded.binary, *problem);
    }
  }
}

void check_exports(Subject& wheel) {
  // Headers give a library copies of templates, but only libstdc++.a gives it these.
  constexpr std::array only_in_libstdcxx = {"__cxa_throw", "__gxx_personality_v0", "_ZNSt6locale7classicEv",
                                            "_ZSt9terminatev"};
  for (const Binary& one : wheel.scan.binaries) {
    const std::string name = base_name(one.path);
    if (!one.is_library() || name.starts_with("libstdc++") || name.starts_with("libc++")) continue;
    const auto symbol =
        std::ranges::find_if(only_in_libstdcxx, [&](const char* each) { return one.defines(each); });
    if (symbol == only_in_libstdcxx.end()) continue;
    wheel.report.add(
        "exported-runtime",
        fmt::format("{} exports its own copy of libstdc++, such as {}, which can clash with the system's",
                    one.path, *symbol),
        "link it with -Wl,--exclude-libs,ALL", {"libstdc++", one.path});
  }
}

}  // namespace tebuild::verify
