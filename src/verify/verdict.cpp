#include "tebuild/verify/verdict.hpp"

#include <fmt/core.h>

#include "tebuild/wheel/libraries.hpp"

namespace tebuild::verify {
namespace {

std::string fix_for_undeclared(const UndeclaredLibrary& library) {
  if (library.soname.starts_with("libgomp")) return "set `bundle: true`";
  return fmt::format(
      "add {} to `requires`{}", library.package.empty() ? "the package that has it" : library.package,
      wheel::cuda_library_named(library.soname) != nullptr ? ", or set `cuda_runtime: pip`" : "");
}

std::string fix_for_undefined(const UndefinedSymbols& symbols) {
  if (!symbols.is_other_projects) {
    return "link the file or library that defines it (`c++filt` decodes the name); if the wheel works "
           "without this binary, list it in `test.optional`";
  }
  std::string rebuild = fmt::format(
      "require a version of {} that has it, or build against {}, with --rebuild and `cuda_components` or "
      "`build_requires`",
      symbols.package, symbols.version);
  if (!symbols.binds_lazily) return rebuild;
  Strings guarded = symbols.names;
  std::erase_if(guarded, [&](const std::string& name) {
    return wheel::likely_provider(name, {symbols.soname}).empty();
  });
  return fmt::format(
      "if the binary calls them only after checking that library's version, give it `waive: [{{rule: "
      "undefined-symbol, match: [{}]}}]`; otherwise {}",
      join(guarded, ", "), rebuild);
}

}  // namespace

void report_problem(const Problem& problem, const std::string& path, wheel::Report& report,
                    bool is_optional) {
  const wheel::Repeat repeat{problem.cause.empty() ? problem.message : problem.cause, path, problem.subject};
  const std::string message = path + " " + problem.message;
  if (is_optional) return report.add(Severity::note, problem.rule, "optional: " + message, {}, repeat);
  report.add(problem.at_most, problem.rule, message, problem.fix, repeat);
}

bool is_provided_by_host(const std::string& soname, std::string_view glibc) {
  return wheel::is_system_library(soname, glibc) || wheel::is_driver_library(soname);
}

std::optional<Problem> judge_library(const UndeclaredLibrary& library, const char* rule_if_unavailable,
                                     std::string_view glibc) {
  using enum UndeclaredLibrary::Source;
  // The users of a wheel install CUDA and the framework themselves, or get them with the row's image.
  const bool is_external = wheel::is_external_library(library.soname);
  if (is_provided_by_host(library.soname, glibc) || (is_external && library.source == rows_image))
    return std::nullopt;
  const bool is_available = is_external || library.source != nowhere;
  return Problem{is_available ? "undeclared-library" : rule_if_unavailable,
                 fmt::format("needs {}, {}", library.soname, library.clause),
                 is_available ? fix_for_undeclared(library)
                              : "set `bundle: true`, add the package that has it to `requires`, or list the "
                                "binary in `test.optional`",
                 library.soname, library.clause};
}

Problem judge_libpython(const std::string& soname, bool has_image) {
  return {
      "libpython",
      fmt::format("needs {}, which many Pythons do not have", soname),
      "do not link libpython (in CMake, use Python::Module), or set `bundle: true`, which removes the link",
      soname,
      soname,
      has_image ? Severity::warning : Severity::error};
}

Problem judge_symbols(const UndefinedSymbols& symbols) {
  const std::string clause =
      symbols.package.empty()
          ? "no library defines"
          : fmt::format("{} of {} {} does not define", symbols.soname, symbols.package, symbols.version);
  // Third parties' libraries often import a function that they call only where it exists.
  const bool is_tolerated = symbols.is_third_party && symbols.binds_lazily;
  return {.rule = "undefined-symbol",
          .message = fmt::format("needs {}, which {}", first_few(symbols.names), clause),
          .fix = is_tolerated ? "" : fix_for_undefined(symbols),
          .subject = symbols.names.front(),
          .cause = clause,
          .at_most = is_tolerated ? Severity::warning : Severity::error};
}

}  // namespace tebuild::verify
