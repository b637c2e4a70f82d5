#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/mangling.hpp"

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

class ImportReporter {
 public:
  ImportReporter(Subject& wheel, const Linkage& linkage)
      : wheel_(wheel),
        linkage_(linkage),
        // Third parties' libraries often import a function that they call only where it exists.
        worst_(wheel.is_external() ? Severity::warning : Severity::error),
        requires_unseen_((wheel.expected.has_core && linkage.neighbours.empty()) ||
                         !unseen_requirements(wheel, linkage.neighbours).empty()) {}

  void report(const LoadedBinary& loaded, const UnresolvedImport& import) {
    const Binary& one = *loaded.binary;
    if (import.provider != nullptr) {
      if (import.version != nullptr || cuda_library_exporting(import.name) != nullptr)
        return not_in_library(one, import);
      return not_in_wheel(one, import.name, *import.provider);
    }
    if (is_external_symbol(import.name)) return;
    if (import.unlinked != nullptr) {
      if (!loaded.loads_unseen) not_linked(one, import);
    } else if (!linkage_.cores.empty() && !loaded.loads_unseen) {
      not_in_wheel(one, import.name, *linkage_.cores.front());
    } else if (!linkage_.cores.empty()) {
      not_seen(one, import.name, "missing-symbol");
    } else if (!loaded.loads_unseen && requires_unseen_) {
      not_seen(one, import.name, "undefined-symbol");
    } else if (!loaded.loads_unseen) {
      nowhere(one, import.name);
    }
  }

 private:
  void not_in_library(const Binary& one, const UnresolvedImport& import) {
    const Metadata& provider = import.provider->metadata;
    const std::string symbol =
        std::string(import.name) + (import.version != nullptr ? "@" + import.version->version : "");
    wheel_.report_loading(worst_, "undefined-symbol",
                          fmt::format("{} imports {}, which is missing from {}{} {}", one.path, symbol,
                                      import.version != nullptr ? import.version->library + " in " : "",
                                      provider.name, provider.version),
                          import.provider == &wheel_
                              ? ""
                              : fmt::format("add a version of {} that has it to `requires`, or pin {} in "
                                            "`cuda_components` or `build_requires`",
                                            provider.name, provider.version),
                          {import.provider->file_name, one.path, std::string(import.name)});
  }

  void not_in_wheel(const Binary& one, std::string_view symbol, const Subject& provider) {
    // Only the first of a group is shown in full, and the search is slow.
    const std::string_view twin = blamed_.insert(&provider).second ? twin_in(provider, symbol) : "";
    const bool other_abi = !twin.empty() && cxx11_abi_of(twin) != cxx11_abi_of(symbol);
    wheel_.report_loading(
        Severity::error, "missing-symbol",
        fmt::format("{} imports {}, which {} does not export{}{}{}", one.path, symbol, provider.file_name,
                    twin.empty() ? "" : "; it has ", twin, other_abi ? ", in the other C++ ABI" : ""),
        other_abi ? "build both with the same -D_GLIBCXX_USE_CXX11_ABI" : "",
        {provider.file_name, one.path, std::string(symbol)});
  }

  void not_linked(const Binary& one, const UnresolvedImport& import) {
    wheel_.report_loading(
        Severity::warning, "undefined-symbol",
        fmt::format("{} imports {} and is not linked to {}, which has it, so that must be loaded "
                    "first with RTLD_GLOBAL",
                    one.path, import.name, import.unlinked->path),
        "link it to that library; -Wl,-z,defs lists what is left undefined",
        {"unlinked", one.path, std::string(import.name)});
  }

  void not_seen(const Binary& one, std::string_view symbol, const char* rule) {
    wheel_.report_loading(Severity::unverified, rule,
                          fmt::format("{} imports {}, which no wheel here exports", one.path, symbol),
                          "give `tebuild verify` every wheel that it links to",
                          {"unseen", one.path, std::string(symbol)});
  }

  void nowhere(const Binary& one, std::string_view symbol) {
    wheel_.report_loading(worst_, "undefined-symbol",
                          fmt::format("{} imports {}, which none of its libraries defines", one.path, symbol),
                          "add the file that defines it to `sources`, or its library to `libraries`; "
                          "`c++filt` decodes the name",
                          {"nowhere", one.path, std::string(symbol)});
  }

  Subject& wheel_;
  const Linkage& linkage_;
  Severity worst_;
  bool requires_unseen_;
  std::set<const Subject*> blamed_;
};

}  // namespace

void check_imports(Subject& wheel, const Linkage& linkage) {
  ImportReporter reporter(wheel, linkage);
  for (const LoadedBinary& loaded : linkage.binaries) {
    for (const UnresolvedImport& import : loaded.unresolved) reporter.report(loaded, import);
  }
}

void check_exports(Subject& wheel) {
  // Headers give a library copies of templates, but only libstdc++.a gives it these.
  constexpr std::array only_in_libstdcxx = {"__cxa_throw", "__gxx_personality_v0", "_ZNSt6locale7classicEv",
                                            "_ZSt9terminatev"};
  for (const Binary& one : wheel.scan.binaries) {
    const std::string name = base_name(one.path);
    if (one.elf.kind != binary::Elf::Kind::library || name.starts_with("libstdc++") ||
        name.starts_with("libc++"))
      continue;
    const auto symbol =
        std::ranges::find_if(only_in_libstdcxx, [&](const char* each) { return one.defines(each); });
    if (symbol == only_in_libstdcxx.end()) continue;
    wheel.report.warn(
        "exported-runtime",
        fmt::format("{} exports its own copy of libstdc++, such as {}, which can clash with the system's",
                    one.path, *symbol),
        "link it with -Wl,--exclude-libs,ALL", {"libstdc++", one.path});
  }
}

}  // namespace tebuild::verify
