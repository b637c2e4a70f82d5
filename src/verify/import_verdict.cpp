#include "tebuild/verify/import_verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "tebuild/packaging/requirement.hpp"
#include "tebuild/verify/verdict.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/requires_dist.hpp"

namespace tebuild::verify {
namespace {

using agent::ImportReport;

std::string top_level_of(const std::string& module) { return module.substr(0, module.find('.')); }

/// Whether users are offered the requirement as an option. The extras of developers do not count.
bool is_users_extra(const packaging::Requirement& requirement) {
  static const Strings of_developers = {"dev", "develop", "doc", "docs", "lint", "test", "testing", "tests"};
  return requirement.marker.mentions("extra") &&
         std::ranges::none_of(of_developers, [&](const std::string& name) {
           return contains(to_string(requirement.marker), '"' + name + '"');
         });
}

/// A project has an extra for each CUDA, with packages such as cupy-cuda12x and cuml-cu13.
std::string for_any_cuda(const packaging::Requirement& requirement) {
  std::string package = packaging::normalize_name(requirement.name, '-');
  for (const std::string mark : {"-cuda1", "-cu1"}) {
    if (const std::size_t at = package.find(mark); at != std::string::npos)
      package.replace(at + mark.size() - 1, 2, "{cuda_major}");
  }
  return to_string(packaging::Requirement{package, requirement.extras, requirement.specifiers});
}

/// Turns the reports on imports and entry points into findings, and counts those that worked.
class ImportJudge {
 public:
  const std::vector<TestedWheel>& wheels;
  const TestContext& context;
  const agent::TestResult& facts;
  wheel::Report& report;
  LoadVerdict& verdict;

  void judge(const ImportReport& import) {
    const agent::LoadReport* load = load_of(import);
    // The loader's refusal has a finding of its own.
    if (load != nullptr && (!load->message.empty() || !load->crash.empty())) return;
    if (const std::string library = unexplained_stand_in(import); !library.empty())
      return fail(import, {.message = fmt::format("needs {}, which nothing installed has", library)});
    compare_with_first_try(import);
    if (!import.error.empty()) return judge_failure(import);
    if (load != nullptr && !load->absent.empty()) return;
    if (import.needs_own_process)
      return pass_over(import, "it works only in a process without the other imports");
    if (import.kind == "module") ++verdict.modules;
    if (is_entry_point(import)) ++verdict.entry_points;
  }

  /// Python's own message would lead to requiring what the project leaves to its users.
  void point_to_extra(const ImportReport& import) {
    if (import.kind == "named" && !import.missing.empty() && !offered_by_an_extra(import.missing).empty())
      add(import, undeclared(import, import.missing, "pip does not install with the wheel", "its package"));
  }

 private:
  const TestedWheel& tested() const { return wheels.back(); }

  static bool is_entry_point(const ImportReport& import) {
    return import.kind == "script" || import.kind == "plugin";
  }

  static std::string name_of(const ImportReport& import) {
    return is_entry_point(import) ? fmt::format("the entry point `{}`", import.subject) : import.subject;
  }

  const agent::LoadReport* load_of(const ImportReport& import) const {
    const auto found = std::ranges::find_if(facts.loads, [&](const agent::LoadReport& load) {
      return import.kind == "module" && load.package == tested().package && load.path == import.subject;
    });
    return found == facts.loads.end() ? nullptr : &*found;
  }

  Strings providers_of(const std::string& module) const {
    const auto found = facts.providers.find(top_level_of(module));
    return found == facts.providers.end() ? Strings() : found->second;
  }

  bool is_of_the_wheels(const std::string& module) const {
    return std::ranges::any_of(providers_of(module), [&](const std::string& package) {
      return std::ranges::count(wheels, package, &TestedWheel::package) > 0;
    });
  }

  bool is_optional(const ImportReport& import) const {
    return import.kind == "module" && matches_any(tested().optional, import.subject);
  }

  static bool comes_with_the_machine(const std::string& soname) {
    return wheel::comes_with_system_libraries(soname) || wheel::is_driver_library(soname) ||
           wheel::is_external_library(soname);
  }

  /// A library that another package's module needed, and that no user can be expected to have.
  std::string unexplained_stand_in(const ImportReport& import) const {
    for (const std::string& soname : import.stand_ins) {
      const auto has_it = [&](const agent::LoadReport& load) { return contains(load.absent, soname); };
      if (!comes_with_the_machine(soname) && std::ranges::none_of(facts.loads, has_it)) return soname;
    }
    return {};
  }

  /// The requirements of the smallest users' extra that has the module. Without an installed provider, a
  /// package is taken to have the module that a word of its name spells.
  Strings offered_by_an_extra(const std::string& module) const {
    const std::string top = packaging::normalize_name(top_level_of(module));
    const Strings providers = providers_of(module);
    std::map<std::string, Strings> extras;
    Strings offering;
    for (const std::string& text : tested().requirements) {
      const std::optional<packaging::Requirement> wanted = packaging::parse_requirement(text);
      if (!wanted || !is_users_extra(*wanted)) continue;
      const Strings words = split(wanted->name, '_');
      const bool has_it = providers.empty()
                              ? wanted->name == top || contains(words, top) || contains(words, "py" + top)
                              : contains(providers, packaging::normalize_name(wanted->name, '-'));
      // Another condition beside the extra may be for another platform.
      const bool is_plain = wanted->marker.terms.empty() && wanted->url.empty() &&
                            wanted->name != packaging::normalize_name(tested().package);
      for (const std::string& extra : wheel::extras_in(wanted->marker)) {
        if (has_it || is_plain) extras[extra].push_back(for_any_cuda(*wanted));
        if (has_it) offering.push_back(extra);
      }
    }
    const auto size_of = [&](const std::string& extra) { return extras.at(extra).size(); };
    return offering.empty() ? Strings() : extras.at(std::ranges::min(offering, {}, size_of));
  }

  /// Why users need not have the other package's module that the import misses, or "".
  std::string why_it_may_miss(const ImportReport& import) const {
    if (import.missing.empty() || is_of_the_wheels(import.missing)) return {};
    if (is_entry_point(import) && top_level_of(import.missing) == top_level_of(import.module)) return {};
    // All users import the top-level package, whereas an inner module may be for some of them.
    const bool is_inner = contains(import.failed_in, ".");
    if (import.kind == "plugin" && (is_inner || import.failed_in == import.module))
      return fmt::format("it needs {}, which the program that loads it may bring", import.missing);
    const bool names_an_extra = is_entry_point(import) && import.subject.ends_with("]");
    if (names_an_extra || (is_inner && !offered_by_an_extra(import.missing).empty()))
      return fmt::format("it needs {}, of an extra", import.missing);
    return {};
  }

  void pass_over(const ImportReport& import, const std::string& why) {
    verdict.not_imported.push_back(fmt::format("{} ({})", import.subject, why));
  }

  /// The problem's message continues the subject's name. Its rule and fix may be left to the subject's kind.
  void add(const ImportReport& import, Problem problem) {
    if (is_optional(import)) return;
    if (problem.rule.empty()) problem.rule = is_entry_point(import) ? "entry-point" : "import-failure";
    if (problem.fix.empty()) {
      problem.fix =
          import.kind == "module"
              ? "require only versions that it works with, and build against those; if the wheel works "
                "without this module, list it in `test.optional`"
              : "correct it, or remove it from the project";
    }
    const std::string path = is_entry_point(import) ? import.module : import.subject;
    report.add(problem.at_most, problem.rule, name_of(import) + " " + problem.message, problem.fix,
               {problem.message, path, problem.subject});
  }

  void fail(const ImportReport& import, const Problem& problem) {
    pass_over(import, (is_optional(import) ? "optional: it " : "it ") + problem.message);
    add(import, problem);
  }

  Problem undeclared(const ImportReport& import, const std::string& module, const std::string& clause,
                     const std::string& package) {
    std::string fix = fmt::format("add {} to the project's dependencies, or to `requires`", package);
    if (const Strings offered = offered_by_an_extra(module); !offered.empty()) {
      if (!is_optional(import)) verdict.left_to_extras[top_level_of(module)] = offered;
      fix += fmt::format(
          "; if users must choose an extra, put {} in `test.requires`, and waive this rule for {}",
          join(offered, ", "), top_level_of(module));
    }
    return {"undeclared-import", fmt::format("imports {}, which {}", module, clause), fix,
            top_level_of(module)};
  }

  void judge_failure(const ImportReport& import) {
    if (const std::string why = why_it_may_miss(import); !why.empty()) return pass_over(import, why);
    if (const std::string library = wheel::library_missed_in(import.error); comes_with_the_machine(library))
      return pass_over(import, "the test's container has no " + library);
    const agent::LoadReport* load = load_of(import);
    const bool is_for_another_package = load == nullptr || load->absent.empty();
    if (!import.stand_ins.empty() && import.crash == "SIGSEGV" &&
        (is_for_another_package || may_call_stand_in(facts)))
      return pass_over(import, "the test's container has no " + import.stand_ins.front());
    if (!import.missing.empty() && providers_of(import.missing).empty() &&
        top_level_of(import.missing) != top_level_of(import.module))
      return fail(import,
                  undeclared(import, import.missing, "pip does not install with the wheel", "its package"));
    const char* verb = import.kind == "pth" ? "fails when Python starts" : "cannot be imported";
    const std::string where = import.failed_in == import.module
                                  ? ""
                                  : fmt::format(", since its package {} fails", import.failed_in);
    Problem problem{.message = fmt::format("{}{}: {}", verb, where,
                                           import.crash == "SIGALRM" ? "it did not finish" : import.error)};
    if (const std::string why = why_it_may_work(import); !why.empty() || import.kind == "pth") {
      problem.message += why.empty() ? "" : "; " + why;
      problem.fix = why.empty() ? "" : "if that is intended, waive this rule for it";
      problem.at_most = Severity::warning;
    }
    fail(import, problem);
  }

  /// Why a failed import does not show that the wheel fails for its users, or "".
  static std::string why_it_may_work(const ImportReport& import) {
    if (import.called_driver && import.missing.empty()) return "it needs a real GPU driver";
    if (import.crash == "SIGILL") return "it needs another CPU";
    if (import.is_loaded_as_library) return "the package loads it as a plain library";
    const bool is_run_by_import =
        import.kind == "script" && import.exited && import.failed_in == import.module;
    return is_run_by_import ? "it runs while it is imported" : "";
  }

  /// An import may have failed sooner with only what pip installs.
  void compare_with_first_try(const ImportReport& import) {
    const auto first = std::ranges::find_if(context.first_imports, [&](const ImportReport& other) {
      return other.kind == import.kind && other.subject == import.subject;
    });
    if (first == context.first_imports.end() || first->error.empty() || !why_it_may_miss(*first).empty())
      return;
    if (import.kind == "named" && !is_of_the_wheels(import.module)) return;
    const Strings providers = providers_of(first->missing);
    if (!providers.empty() && !is_of_the_wheels(first->missing) && first->missing != import.missing) {
      const char* clause =
          "pip does not install with the wheel: only `test.requires` or the test's environment has it";
      return add(import, undeclared(import, first->missing, clause, providers.front()));
    }
    if (!import.error.empty()) return;
    add(import, {"undeclared-import",
                 "works with `test.requires`, and fails with only what pip installs: " + first->error,
                 "state what it needs of `test.requires` in the project's dependencies, or in `requires`"});
  }
};

void judge_effects(const agent::TestResult& facts, wheel::Report& report) {
  for (const agent::Effect& effect : facts.effects) {
    const Problem enables_gil{"enables-gil", "turns the GIL on for the whole process when it is imported",
                              "once the module is thread-safe, declare it so: Py_mod_gil, or pybind11's "
                              "mod_gil_not_used"};
    const Problem flushes{
        "flushes-subnormals", "makes all code of the process flush subnormal numbers to zero",
        "link without -ffast-math, -Ofast and -funsafe-math-optimizations; they may stay for "
        "compiling"};
    report_problem(effect.kind == "gil" ? enables_gil : flushes, effect.cause, report);
  }
}

void judge_packages(const TestedWheel& tested, const agent::TestResult& facts, wheel::Report& report) {
  const auto required = facts.required.find(tested.package);
  for (const std::string& package : facts.imported_packages) {
    const auto names_it = [&](const std::string& text) {
      return packaging::requirement_name(text) == packaging::normalize_name(package);
    };
    // An extra counts: the import may be as optional as that.
    if (std::ranges::any_of(tested.requirements, names_it) ||
        (required != facts.required.end() && contains(required->second, package))) {
      continue;
    }
    // The needed wheel may be the one that users install, and that brings this one.
    report.add(Severity::warning, "undeclared-import",
               fmt::format("{} imports {}, which only `needs` installed: it has no Requires-Dist for it",
                           tested.package, package),
               fmt::format("add {} to `requires`", package), {.detail = package});
  }
  for (const auto& [module, file] : facts.other_copies) {
    report.add("other-copy", fmt::format("Python takes {} from {}, and not from the wheel", module, file),
               "remove that copy from the row's `image`, or from PYTHONPATH in `test.env`",
               {"", file, module});
  }
}

}  // namespace

bool may_call_stand_in(const agent::TestResult& facts) {
  return std::ranges::any_of(facts.loads, [](const agent::LoadReport& load) {
    return !load.absent.empty() && !load.unbound.empty();
  });
}

void judge_imports(const std::vector<TestedWheel>& wheels, const TestContext& context,
                   const agent::TestResult& facts, wheel::Report& report, LoadVerdict& verdict) {
  ImportJudge judge{wheels, context, facts, report, verdict};
  // After a failure of `test.imports`, the other failures mostly repeat it.
  for (const ImportReport& import : facts.imports) {
    if (facts.import_status == 0) {
      judge.judge(import);
    } else {
      judge.point_to_extra(import);
    }
  }
  judge_packages(wheels.back(), facts, report);
  judge_effects(facts, report);
}

}  // namespace tebuild::verify
