#include "tebuild/verify/smoke_verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/policy.hpp"
#include "tebuild/wheel/report.hpp"

namespace tebuild::verify {
namespace {

using agent::FoundLibrary;
using agent::LoadReport;

constexpr const char* bundle_or_require =
    "set `bundle: true`, add the package that has it to `requires`, or list the binary in `test.optional`";

bool is_under(const std::string& file, const std::string& folder) {
  return !folder.empty() && file.starts_with(folder + "/");
}

/// What stands before `marker` in the loader's message, or "".
std::string text_before(const std::string& message, std::string_view marker) {
  const std::size_t end = message.find(marker);
  return end == std::string::npos ? "" : message.substr(0, end);
}

std::string symbol_in(const std::string& message) {
  constexpr std::string_view marker = ": undefined symbol: ";
  const std::size_t start = message.find(marker);
  if (start == std::string::npos) return {};
  const std::string rest = message.substr(start + marker.size());
  return rest.substr(0, rest.find(','));
}

bool is_libpython(const std::string& soname) { return soname.starts_with("libpython3"); }

/// Those that the user's machine is expected to have, and the test's container may not.
bool is_the_machines(const std::string& soname) {
  return wheel::is_system_library(soname) || wheel::is_driver_library(soname);
}

std::string with_owner(const FoundLibrary& library) {
  if (library.package.empty()) return library.soname;
  return fmt::format("{} of {} {}", library.soname, library.package, library.version);
}

/// "cublaslt" for libcublasLt.so.13.
std::string stem_of(const FoundLibrary& library) {
  const std::string name(without_prefix(library.soname, {"lib"}));
  return lowercase(name.substr(0, name.find('.')));
}

bool is_named_like(const FoundLibrary& library, const std::string& symbol) {
  return lowercase(symbol).starts_with(stem_of(library));
}

/// The needed library that is named like the symbol, as libcublasLt.so.13 is for cublasLtMatmul.
const FoundLibrary* likely_provider(const LoadReport& report, const std::string& symbol) {
  const FoundLibrary* best = nullptr;
  std::size_t longest = 2;
  for (const FoundLibrary& library : report.needed) {
    if (library.package.empty() || stem_of(library).size() <= longest || !is_named_like(library, symbol))
      continue;
    best = &library;
    longest = stem_of(library).size();
  }
  return best;
}

/// Judges one library. Its findings do not name it, so that equal ones can be grouped.
class LibraryJudge {
 public:
  LibraryJudge(const std::vector<TestedWheel>& wheels, const TestedWheel& wheel, const TestedBinary& binary,
               const TestContext& context, const agent::TestResult& facts, const model::Waivers& waivers)
      : wheels_(wheels),
        wheel_(wheel),
        binary_(binary),
        context_(context),
        facts_(facts),
        waivers_(waivers) {}

  void judge(const LoadReport& report) {
    const std::string absent = text_before(report.message, ": cannot open shared object file");
    if (!absent.empty()) {
      judge_absent(absent);
    } else if (!report.unbound.empty() || !symbol_in(report.message).empty()) {
      const Strings all = report.unbound.empty() ? Strings{symbol_in(report.message)} : report.unbound;
      for (const Strings& symbols : split_by_waivers("undefined-symbol", all)) judge_symbols(report, symbols);
    } else if (!report.message.empty()) {
      refuse("load-failure", "does not load: " + report.message, "");
    } else if (!report.crash.empty()) {
      judge_crash(report);
    }
    if (!report.loaded) return;
    for (const FoundLibrary& library : report.needed) judge_origin(library);
    for (const auto& [origin, all] : undeclared_) {
      for (const Strings& sonames : split_by_waivers("undeclared-library", all)) {
        add(Severity::warning, "undeclared-library",
            fmt::format("needs {}, which only {} brought", join(sonames, ", "), origin),
            "add the package that has it to `requires`; for CUDA's libraries, set `cuda_runtime: pip`",
            sonames.front());
      }
    }
    judge_preloading(report);
  }

  struct Finding {
    Diagnostic diagnostic;
    std::string subject;  // the library or symbol that it is about; of several, waivers treat all alike
  };

  std::vector<Finding> findings;
  std::string why_not_loaded;

 private:
  void add(Severity severity, const char* rule, std::string message, std::string fix,
           std::string subject = {}) {
    findings.push_back(
        {{.severity = severity, .rule = rule, .message = std::move(message), .fix = std::move(fix)},
         std::move(subject)});
  }

  void refuse(const char* rule, const std::string& message, const std::string& fix,
              const std::string& subject = {}) {
    if (why_not_loaded.empty()) why_not_loaded = "it " + message;
    add(Severity::error, rule, message, fix, subject);
  }

  /// Those that no waiver covers, and then the rest. Each group gets a finding of its own.
  std::vector<Strings> split_by_waivers(const char* rule, const Strings& subjects) const {
    std::vector<Strings> groups(2);
    for (const std::string& subject : subjects)
      groups[model::waives(waivers_, rule, {subject, binary_.path}) ? 1 : 0].push_back(subject);
    std::erase(groups, Strings());
    return groups;
  }

  bool is_in_set(const std::string& package) const {
    return std::any_of(wheels_.begin(), wheels_.end(),
                       [&](const TestedWheel& wheel) { return wheel.package == package; });
  }

  bool is_declared(const std::string& package) const {
    const auto found = facts_.required.find(wheel_.package);
    return package == wheel_.package || (found != facts_.required.end() && contains(found->second, package));
  }

  void refuse_libpython(const std::string& soname) {
    refuse("libpython", fmt::format("needs {}, which many Pythons do not have", soname),
           "do not link libpython; in CMake, link Python::Module", soname);
  }

  void judge_absent(const std::string& soname) {
    if (is_libpython(soname)) return refuse_libpython(soname);
    if (!is_the_machines(soname) && !wheel::is_external_library(soname))
      return refuse("load-failure", fmt::format("needs {}, which nothing installed has", soname),
                    bundle_or_require, soname);
    why_not_loaded = "the test's container has no " + soname;
    if (is_the_machines(soname)) return;
    add(Severity::warning, "undeclared-library",
        fmt::format("was not loaded: it needs {}, which nothing installed has", soname),
        "add the package that has it to `requires` or `test.requires`", soname);
  }

  void judge_symbols(const LoadReport& report, const Strings& symbols) {
    const bool is_own = !report.unbound.empty() || report.blamed.package == wheel_.package;
    const FoundLibrary* provider = likely_provider(report, symbols.front());
    const std::string problem =
        fmt::format("{} {}, which {}",
                    is_own ? "needs" : fmt::format("loads {}, and that needs", with_owner(report.blamed)),
                    first_few(symbols),
                    provider != nullptr ? with_owner(*provider) + " does not define" : "no library defines");
    // An import binds a module, and all that it newly loads, at once.
    const bool binds_lazily =
        report.loaded && !contains(context_.import_error, symbols.front()) &&
        (!binary_.is_module || report.message.empty() || (!is_own && facts_.loads_by_hand));
    const bool is_others = is_own ? wheel_.third_party : !is_built_here(report.blamed.package);
    if (binds_lazily && (is_others || model::waives(waivers_, "undefined-symbol", {symbols.front()}))) {
      if (why_not_loaded.empty())
        why_not_loaded = is_others ? "it loads only with lazy binding" : "it " + problem;
      add(Severity::warning, "undefined-symbol",
          fmt::format("{}; {} {} loads, but a call of that function would end the process", problem,
                      wheel_.package, wheel_.version),
          "", symbols.front());
    } else if (provider != nullptr && !is_in_set(provider->package)) {
      refuse("undefined-symbol", problem, fix_for_newer_symbols(*provider, symbols, binds_lazily),
             symbols.front());
    } else {
      refuse("undefined-symbol", problem,
             "link the code that defines it; if the wheel works without this binary, list it in "
             "`test.optional`",
             symbols.front());
    }
  }

  std::string fix_for_newer_symbols(const FoundLibrary& provider, Strings symbols, bool binds_lazily) const {
    std::string rebuild = fmt::format(
        "build {} {} against that version, with --rebuild and `cuda_components`, or use a newer {}",
        wheel_.package, wheel_.version, provider.package);
    if (!binds_lazily) return rebuild;
    std::erase_if(symbols, [&](const std::string& symbol) { return !is_named_like(provider, symbol); });
    return fmt::format(
        "if it calls them only after checking that library's version, give it `waive: [{{rule: "
        "undefined-symbol, match: [{}]}}]`; otherwise {}",
        join(symbols, ", "), rebuild);
  }

  bool is_built_here(const std::string& package) const {
    return std::any_of(wheels_.begin(), wheels_.end(), [&](const TestedWheel& wheel) {
      return wheel.package == package && !wheel.third_party;
    });
  }

  void judge_crash(const LoadReport& report) {
    const std::string problem = report.crash == "SIGALRM"
                                    ? "did not finish loading"
                                    : "ended the process while it was loaded, with " + report.crash;
    if (!report.called_driver && report.crash != "SIGILL")
      return refuse("load-failure", problem,
                    "if the wheel works without this binary, list it in `test.optional`");
    why_not_loaded = report.called_driver ? "it needs a real GPU driver" : "it needs another CPU";
    add(Severity::warning, "load-failure", fmt::format("{}; {}", problem, why_not_loaded),
        "if that is intended, list it in `test.optional`");
  }

  void judge_origin(const FoundLibrary& library) {
    const std::string& soname = library.soname;
    const bool is_tebuilds = library.file.starts_with("/opt/tebuild/");
    const bool in_image = context_.own_image && !is_tebuilds;
    if (is_the_machines(soname)) return;
    if (in_image && std::any_of(library.also_in.begin(), library.also_in.end(),
                                [&](const std::string& package) { return is_in_set(package); })) {
      return refuse("other-copy", fmt::format("got the image's {} instead of the wheel's", library.file),
                    "give the binary an RPATH to the wheel's, or reset LD_LIBRARY_PATH in `test.env`",
                    soname);
    }
    if (!library.package.empty() && is_declared(library.package)) return;
    if (is_libpython(soname)) return refuse_libpython(soname);
    if (in_image && (library.package == context_.framework || wheel::is_external_library(soname))) return;
    if (library.package.empty()) return judge_unowned(library, in_image);
    undeclared_[origin_of(library, in_image)].push_back(soname);
  }

  std::string origin_of(const FoundLibrary& library, bool in_image) const {
    if (in_image) return "the row's image";
    if (is_in_set(library.package)) return fmt::format("`needs` ({})", library.package);
    if (is_under(library.file, context_.framework_folder)) return context_.framework;
    for (const std::string& folder : context_.cuda_folders) {
      if (is_under(library.file, folder)) return "`cuda_components` or the build's CUDA runtime";
    }
    return "`test.requires` or another wheel's requirements";
  }

  /// No Python package installed this file.
  void judge_unowned(const FoundLibrary& library, bool in_image) {
    const bool is_pythons = is_under(library.file, context_.python_folder);
    const std::string origin = is_pythons ? "the test's own Python"
                               : in_image ? "the row's image"
                                          : "the test's image";
    const auto declared = std::find_if(library.also_in.begin(), library.also_in.end(),
                                       [&](const std::string& package) { return is_declared(package); });
    if (declared != library.also_in.end()) {
      add(Severity::warning, "library-path",
          fmt::format("got {} from {}, and not from {}", library.soname, origin, *declared),
          "give the binary an RPATH to it, or give it a name of its own with `bundle: true`", library.soname);
    } else if ((in_image && !is_pythons) || wheel::is_external_library(library.soname)) {
      undeclared_[origin].push_back(library.soname);
    } else {
      refuse("load-failure", fmt::format("needs {}, which only {} has", library.soname, origin),
             bundle_or_require, library.soname);
    }
  }

  /// Then the package may import that other binary first.
  bool is_found_by_another(const FoundLibrary& library) const {
    return std::any_of(facts_.loads.begin(), facts_.loads.end(), [&](const LoadReport& other) {
      return other.loaded && other.preloaded.empty() &&
             std::any_of(other.needed.begin(), other.needed.end(),
                         [&](const FoundLibrary& needed) { return needed.file == library.file; });
    });
  }

  void judge_preloading(const LoadReport& report) {
    if (report.preloaded.empty()) return;
    Strings names;
    bool only_the_wheels_can = true;
    for (const FoundLibrary& library : report.preloaded) {
      names.push_back(library.soname);
      only_the_wheels_can =
          only_the_wheels_can && is_in_set(library.package) && !is_found_by_another(library);
    }
    const std::string problem = fmt::format("loads only after {} has been loaded by hand", first_few(names));
    const char* fix = "link it with an RPATH to each; for CUDA's libraries, set `cuda_runtime: pip`";
    if (binary_.is_module && only_the_wheels_can && !facts_.loads_by_hand) {
      refuse("load-failure", problem + ", and no Python code of the wheels does that", fix);
    } else {
      add(Severity::warning, "library-path", problem, fix);
    }
  }

  const std::vector<TestedWheel>& wheels_;
  const TestedWheel& wheel_;
  const TestedBinary& binary_;
  const TestContext& context_;
  const agent::TestResult& facts_;
  const model::Waivers& waivers_;
  std::map<std::string, Strings> undeclared_;  // sonames, by what brought them
};

LoadReport report_on(const agent::TestResult& facts, const TestedWheel& wheel, const TestedBinary& binary) {
  for (const LoadReport& report : facts.loads) {
    if (report.package == wheel.package && report.path == binary.path) return report;
  }
  return {.message = "the test has no report on it"};
}

/// A wheel's own waivers, those of the one under test, and those for single symbols and files of the others:
/// a module that loads a core meets the core's unbound symbols too.
model::Waivers waivers_for(const std::vector<TestedWheel>& wheels, const TestedWheel& wheel) {
  model::Waivers waivers;
  for (const TestedWheel& other : wheels) {
    std::ranges::copy_if(other.waive, std::back_inserter(waivers), [&](const model::Waiver& waiver) {
      return &other == &wheel || &other == &wheels.back() || !waiver.match.empty();
    });
  }
  return waivers;
}

Diagnostics judge_binaries(const std::vector<TestedWheel>& wheels, const TestedWheel& wheel,
                           const TestContext& context, const agent::TestResult& facts, LoadVerdict& verdict) {
  const model::Waivers waivers = waivers_for(wheels, wheel);
  wheel::Report report(wheel.file, waivers);
  for (const TestedBinary& binary : wheel.binaries) {
    LibraryJudge library(wheels, wheel, binary, context, facts, waivers);
    library.why_not_loaded = binary.unloadable;
    if (binary.unloadable.empty()) library.judge(report_on(facts, wheel, binary));
    if (matches_any(wheel.optional, binary.path) || matches_any(wheels.back().optional, binary.path)) {
      library.findings.clear();
      if (!library.why_not_loaded.empty()) library.why_not_loaded.insert(0, "optional: ");
    }
    if (library.why_not_loaded.empty()) {
      ++verdict.loaded;
    } else {
      verdict.not_loaded.push_back(fmt::format("{} ({})", binary.path, library.why_not_loaded));
    }
    for (const auto& [found, subject] : library.findings)
      report.add(found.severity, found.rule, binary.path + " " + found.message, found.fix,
                 {found.message, binary.path, subject});
  }
  return report.findings();
}

Diagnostics judge_imports(const TestedWheel& tested, const agent::TestResult& facts) {
  Diagnostics findings;
  const auto required = facts.required.find(tested.package);
  for (const std::string& package : facts.imported_packages) {
    const auto names_it = [&](const std::string& text) {
      return packaging::requirement_name(text) == packaging::normalize_name(package);
    };
    // An extra counts: the import may be as optional as that.
    if (std::any_of(tested.requirements.begin(), tested.requirements.end(), names_it) ||
        (required != facts.required.end() && contains(required->second, package))) {
      continue;
    }
    findings.push_back(
        {.severity = Severity::warning,
         .rule = "undeclared-import",
         .message = fmt::format("{} imports {}, which only `needs` installed: it has no Requires-Dist for it",
                                tested.package, package),
         .fix = fmt::format("add {} to `requires`", package)});
    model::apply_waivers(tested.waive, findings.back(), {package});
  }
  for (const auto& [module, file] : facts.other_copies) {
    findings.push_back(
        {.rule = "other-copy",
         .message = fmt::format("Python takes {} from {}, and not from the wheel", module, file),
         .fix = "remove that copy from the row's `image`, or from PYTHONPATH in `test.env`"});
    model::apply_waivers(tested.waive, findings.back(), {module, file});
  }
  return findings;
}

}  // namespace

LoadVerdict judge_loading(const std::vector<TestedWheel>& wheels, const TestContext& context,
                          const agent::TestResult& facts) {
  LoadVerdict verdict;
  const TestedWheel& tested = wheels.back();
  for (const TestedWheel& wheel : wheels) {
    Diagnostics findings = judge_binaries(wheels, wheel, context, facts, verdict);
    if (&wheel == &tested) {
      for (Diagnostic& finding : judge_imports(tested, facts)) findings.push_back(std::move(finding));
    } else if (!wheel.third_party) {
      // Its own test gave its warnings.
      std::erase_if(findings, [](const Diagnostic& finding) {
        return finding.severity != Severity::error && !model::is_waived(finding);
      });
    }
    for (Diagnostic& finding : findings) {
      finding.where.file = wheel.file.filename().string();
      verdict.findings.push_back(std::move(finding));
    }
  }
  return verdict;
}

}  // namespace tebuild::verify
