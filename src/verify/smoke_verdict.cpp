#include "tebuild/verify/smoke_verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tebuild/base/embedded.hpp"
#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/verify/import_verdict.hpp"
#include "tebuild/verify/verdict.hpp"
#include "tebuild/wheel/libraries.hpp"

namespace tebuild::verify {
namespace {

using agent::FoundLibrary;
using agent::LoadReport;
using Source = UndeclaredLibrary::Source;

bool is_under(const std::string& file, const std::string& folder) {
  return !folder.empty() && file.starts_with(folder + "/");
}

std::string symbol_in(const std::string& message) {
  constexpr std::string_view marker = ": undefined symbol: ";
  const std::size_t start = message.find(marker);
  if (start == std::string::npos) return {};
  const std::string rest = message.substr(start + marker.size());
  return rest.substr(0, rest.find(','));
}

const FoundLibrary* provider_among(const std::vector<FoundLibrary>& libraries, const std::string& symbol) {
  Strings sonames;
  sonames.reserve(libraries.size());
  for (const FoundLibrary& library : libraries) sonames.push_back(library.soname);
  const auto found =
      std::ranges::find(libraries, wheel::likely_provider(symbol, sonames), &FoundLibrary::soname);
  return found == libraries.end() || found->package.empty() ? nullptr : &*found;
}

/// Whether a library that the test lacks might define the symbol. Of an unknown library, anything might.
bool might_define(const std::string& soname, const std::string& symbol) {
  static const auto families = agent::Json::parse(embedded_file("data/host-symbols.json"))
                                   .at("symbols")
                                   .get<std::map<std::string, Strings>>();
  bool is_known = wheel::is_external_library(soname) && wheel::framework_with_library(soname) == nullptr;
  if (is_known && wheel::is_external_symbol(symbol) && wheel::framework_exporting(symbol) == nullptr)
    return true;
  for (const auto& [pattern, symbols] : families) {
    if (!matches_pattern(pattern, soname)) continue;
    if (matches_any(symbols, symbol)) return true;
    is_known = true;
  }
  return !is_known;
}

/// Turns what the loader did with one library into problems.
class LibraryJudge {
 public:
  const std::vector<TestedWheel>& wheels;
  const TestedWheel& wheel;
  const TestedBinary& binary;
  const TestContext& context;
  const agent::TestResult& facts;
  const model::Waivers& waivers;
  std::string why_not_loaded;
  std::vector<Problem> problems;

  void judge(LoadReport report) {
    for (const std::string& soname : binary.needless_libpythons)
      add(judge_libpython(soname, context.own_image));
    discount_chance_definitions(report);
    discount_absent_libraries(report);
    if (const std::string absent = wheel::library_missed_in(report.message); !absent.empty()) {
      judge_absent(absent, report);
    } else if (!report.unbound.empty() || !symbol_in(report.message).empty()) {
      judge_unbound(report);
    } else if (!report.message.empty()) {
      add(Problem{"load-failure", "does not load: " + report.message});
    } else if (!report.crash.empty()) {
      judge_crash(report);
    }
    if (!report.loaded) return;
    for (const FoundLibrary& library : report.needed) {
      if (!contains(report.absent, library.soname)) judge_origin(library);
    }
    judge_preloading(report);
    judge_pybind11(report);
  }

 private:
  void add(const std::optional<Problem>& problem) {
    if (!problem) return;
    if (why_not_loaded.empty() && model::severity_of(problem->rule, problem->at_most) == Severity::error)
      why_not_loaded = "it " + problem->message;
    problems.push_back(*problem);
  }

  bool is_in_set(const std::string& package) const {
    return std::ranges::count(wheels, package, &TestedWheel::package) > 0;
  }

  bool is_built_here(const std::string& package) const {
    const auto found = std::ranges::find(wheels, package, &TestedWheel::package);
    return found != wheels.end() && !found->third_party;
  }

  bool is_declared(const std::string& package) const {
    const auto found = facts.required.find(wheel.package);
    return package == wheel.package || (found != facts.required.end() && contains(found->second, package));
  }

  /// The agent takes a missing symbol from any installed library. A package's own code can be expected to do
  /// that only with a library of the wheels, or with the one that the symbol belongs to.
  void discount_chance_definitions(LoadReport& report) const {
    for (const auto& [symbol, libraries] : report.defined_in) {
      if (is_in_set(libraries.at(0).package) || provider_among(libraries, symbol) != nullptr) continue;
      std::erase_if(report.preloaded,
                    [file = libraries[0].file](const FoundLibrary& one) { return one.file == file; });
      if (!contains(report.unbound, symbol)) report.unbound.push_back(symbol);
      if (report.message.empty()) report.message = "undefined symbol: " + symbol;
    }
  }

  /// Judges the libraries that had stand-ins, and leaves in the report only what they do not explain.
  void discount_absent_libraries(LoadReport& report) {
    std::vector<FoundLibrary> present = report.needed;
    std::erase_if(present, [&](const FoundLibrary& one) { return contains(report.absent, one.soname); });
    for (const std::string& soname : report.absent) {
      judge_absent(soname, report);
      std::erase_if(report.unbound, [&](const std::string& symbol) {
        const bool is_named_so = !wheel::likely_provider(symbol, {soname}).empty();
        return is_named_so || (might_define(soname, symbol) && provider_among(present, symbol) == nullptr);
      });
      if (report.crash == "SIGSEGV" && may_call_stand_in(facts)) report.crash.clear();
    }
  }

  void judge_pybind11(const LoadReport& report) {
    const auto is_shared = [&](const std::string& key) { return contains(facts.framework_pybind11, key); };
    if (report.pybind11.empty() || std::ranges::any_of(report.pybind11, is_shared)) return;
    add(Problem{
        "pybind11-abi",
        fmt::format(
            "was built with another pybind11 than {0}, so no class that {0} binds can be passed to or "
            "from it: it has {1}, and {0} has {2}",
            context.framework, join(report.pybind11, ", "), join(facts.framework_pybind11, ", ")),
        fmt::format("compile it with the pybind11 among {}'s headers: take every other one off the "
                    "include path",
                    context.framework)});
  }

  void judge_absent(const std::string& soname, const LoadReport& report) {
    // Loading a file by hand does not help if it lacks the soname under which it is needed.
    const bool is_installed = std::ranges::count(report.preloaded, soname, &FoundLibrary::soname) > 0;
    const char* clause =
        is_installed ? "which is installed where its RPATH does not reach" : "which nothing installed has";
    if (!contains(binary.needless_libpythons, soname))
      add(judge_library({soname, Source::nowhere, clause}, "load-failure"));
    if (why_not_loaded.empty()) why_not_loaded = "the test's container has no " + soname;
  }

  /// The symbols that no waiver covers get one finding, and the rest another.
  void judge_unbound(const LoadReport& report) {
    for (const bool is_waived : {false, true}) {
      Strings names = report.unbound.empty() ? Strings{symbol_in(report.message)} : report.unbound;
      std::erase_if(names, [&](const std::string& name) {
        return model::waives(waivers, "undefined-symbol", {name, binary.path}) != is_waived;
      });
      if (!names.empty()) judge_unbound(report, names);
    }
  }

  void judge_unbound(const LoadReport& report, const Strings& names) {
    const FoundLibrary& blamed = report.blamed;
    const bool is_own = !report.unbound.empty() || blamed.package == wheel.package;
    UndefinedSymbols symbols{names};
    if (const FoundLibrary* provider = provider_among(report.needed, names.front()))
      symbols = {names, provider->soname, provider->package, provider->version,
                 !is_in_set(provider->package)};
    // An import binds a module, and all that it newly loads, at once.
    symbols.binds_lazily = report.loaded && !contains(context.import_error, names.front()) &&
                           (!binary.is_module || report.message.empty() || (!is_own && facts.loads_by_hand));
    symbols.is_third_party = !is_built_here(is_own ? wheel.package : blamed.package);
    Problem problem = judge_symbols(symbols);
    if (!is_own) {
      const std::string owner =
          blamed.package.empty() ? "" : fmt::format(" of {} {}", blamed.package, blamed.version);
      problem.message = fmt::format("loads {}{}, and that {}", blamed.soname, owner, problem.message);
    }
    if (problem.at_most == Severity::warning) {
      if (why_not_loaded.empty()) why_not_loaded = "it loads only with lazy binding";
      problem.message += fmt::format("; {} {} loads, but a call of that function would end the process",
                                     wheel.package, wheel.version);
    }
    problem.cause.clear();  // The message names several symbols, so only equal messages may share a finding.
    add(problem);
  }

  void judge_crash(const LoadReport& report) {
    const std::string message = report.crash == "SIGALRM"
                                    ? "did not finish loading"
                                    : "ended the process while it was loaded, with " + report.crash;
    if (!report.called_driver && report.crash != "SIGILL")
      return add(Problem{"load-failure", message,
                         "if the wheel works without this binary, list it in `test.optional`"});
    why_not_loaded = report.called_driver ? "it needs a real GPU driver" : "it needs another CPU";
    add(Problem{.rule = "load-failure",
                .message = message + "; " + why_not_loaded,
                .fix = "if that is intended, list it in `test.optional`",
                .at_most = Severity::warning});
  }

  void judge_origin(const FoundLibrary& library) {
    const std::string& soname = library.soname;
    const bool in_image = context.own_image && !is_under(library.file, context.own_folder);
    if (is_provided_by_host(soname) || contains(binary.needless_libpythons, soname)) return;
    if (in_image &&
        std::ranges::any_of(library.also_in, [&](const std::string& each) { return is_in_set(each); })) {
      return add(Problem{"other-copy", fmt::format("got the image's {} instead of the wheel's", library.file),
                         "give the binary an RPATH to the wheel's, or reset LD_LIBRARY_PATH in `test.env`",
                         soname});
    }
    if (is_declared(library.package) || (in_image && library.package == context.framework)) return;
    const auto [source, origin] = origin_of(library, in_image);
    const char* verb = source == Source::nowhere ? "has" : "brought";
    std::optional<Problem> problem = judge_library(
        {soname, source, fmt::format("which only {} {}", origin, verb), library.package}, "load-failure");
    const auto declared =
        std::ranges::find_if(library.also_in, [&](const std::string& each) { return is_declared(each); });
    if (problem && library.package.empty() && declared != library.also_in.end()) {
      problem = {"library-path", fmt::format("got {} from {}, and not from {}", soname, origin, *declared),
                 "give the binary an RPATH to it, or give it a name of its own with `bundle: true`", soname};
    }
    add(problem);
  }

  /// Where a user might get the library that the loader took, and how a message names that place.
  std::pair<Source, std::string> origin_of(const FoundLibrary& library, bool in_image) const {
    const bool is_pythons = library.package.empty() && is_under(library.file, context.python_folder);
    // An image's Python may share its prefix with that image's CUDA, as conda's does.
    if (in_image && (!is_pythons || wheel::is_external_library(library.soname)))
      return {Source::rows_image, context.image_name};
    if (library.package.empty())
      return {Source::nowhere, is_pythons ? "the test's own Python" : "the test's image"};
    if (is_in_set(library.package))
      return {Source::other_package, fmt::format("`needs` ({})", library.package)};
    if (is_under(library.file, context.framework_folder)) return {Source::other_package, context.framework};
    const bool is_cudas = std::ranges::any_of(
        context.cuda_folders, [&](const std::string& folder) { return is_under(library.file, folder); });
    return {Source::other_package, is_cudas ? "`cuda_components` or the build's CUDA runtime"
                                            : "`test.requires` or another wheel's requirements"};
  }

  /// Whether another binary loads this library unaided, so that the package may import that binary first.
  bool is_found_by_another(const FoundLibrary& library) const {
    return std::ranges::any_of(facts.loads, [&](const LoadReport& other) {
      return other.loaded && other.preloaded.empty() &&
             std::ranges::count(other.needed, library.file, &FoundLibrary::file) > 0;
    });
  }

  void judge_preloading(const LoadReport& report) {
    if (report.preloaded.empty()) return;
    Strings names;
    for (const FoundLibrary& library : report.preloaded) names.push_back(library.soname);
    const bool only_wheel_code_could_load_them = std::ranges::all_of(
        report.preloaded,
        [&](const FoundLibrary& one) { return is_in_set(one.package) && !is_found_by_another(one); });
    const bool never_loads = binary.is_module && only_wheel_code_could_load_them && !facts.loads_by_hand;
    add(Problem{never_loads ? "load-failure" : "library-path",
                fmt::format("loads only after {} has been loaded by hand{}", first_few(names),
                            never_loads ? ", and no Python code of the wheels does that" : ""),
                "link it with an RPATH to each; for CUDA's libraries, set `cuda_runtime: pip`"});
  }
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

void judge_binaries(const std::vector<TestedWheel>& wheels, const TestedWheel& wheel,
                    const TestContext& context, const agent::TestResult& facts, wheel::Report& report,
                    LoadVerdict& verdict) {
  const model::Waivers waivers = waivers_for(wheels, wheel);
  for (const TestedBinary& binary : wheel.binaries) {
    LibraryJudge library{wheels, wheel, binary, context, facts, waivers, binary.unloadable};
    if (binary.unloadable.empty()) library.judge(report_on(facts, wheel, binary));
    const bool is_optional =
        matches_any(wheel.optional, binary.path) || matches_any(wheels.back().optional, binary.path);
    if (library.why_not_loaded.empty()) {
      ++verdict.loaded;
    } else {
      verdict.not_loaded.push_back(
          fmt::format("{} ({}{})", binary.path, is_optional ? "optional: " : "", library.why_not_loaded));
    }
    if (is_optional) continue;
    for (const Problem& problem : library.problems) report_problem(problem, binary.path, report);
  }
}

}  // namespace

LoadVerdict judge_loading(const std::vector<TestedWheel>& wheels, const TestContext& context,
                          const agent::TestResult& facts) {
  LoadVerdict verdict;
  for (const TestedWheel& wheel : wheels) {
    const bool is_under_test = &wheel == &wheels.back();
    wheel::Report report(wheel.file.filename(), waivers_for(wheels, wheel));
    judge_binaries(wheels, wheel, context, facts, report, verdict);
    if (is_under_test) judge_imports(wheels, context, facts, report, verdict);
    // A needed wheel that was built here had a test of its own, which gave its warnings.
    std::ranges::copy_if(report.findings(), std::back_inserter(verdict.findings),
                         [&](const Diagnostic& finding) {
                           return is_under_test || wheel.third_party || finding.severity == Severity::error ||
                                  model::is_waived(finding);
                         });
  }
  return verdict;
}

}  // namespace tebuild::verify
