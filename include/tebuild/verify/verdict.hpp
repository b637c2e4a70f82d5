#pragma once

#include <optional>
#include <string>

#include "tebuild/base/text.hpp"
#include "tebuild/wheel/report.hpp"

/// What a missing library or symbol means. `verify` learns the facts from a model of the loader, and the
/// smoke test from the real one; both bring them here.
namespace tebuild::verify {

/// Why a binary may not load.
struct Problem {
  std::string rule;
  std::string message;  // continues a sentence that starts with the binary's path
  std::string fix;
  std::string subject;  // the library or symbol, with which a waiver is compared
  std::string cause;    // the problems of one rule and cause share a finding; "" stands for the message
  Severity at_most = Severity::error;
};
/// Adds the problem of the binary at `path` to the report. That of an optional binary becomes a note.
void report_problem(const Problem& problem, const std::string& path, wheel::Report& report,
                    bool is_optional = false);

/// Whether the user's machine is expected to have the library. `glibc` is the oldest that the wheel promises.
bool is_provided_by_host(const std::string& soname, std::string_view glibc = {});

/// A library that a binary needs, and that neither its wheel nor that wheel's requirements bring.
struct UndeclaredLibrary {
  enum class Source { nowhere, other_package, rows_image };

  std::string soname;
  Source source = Source::nowhere;  // where a user might still get it
  std::string clause;               // tells that in words, such as "which only torch brought"
  std::string package;              // the one to require, if that is known
};
/// `rule_if_unavailable` is the rule for a library that no user can be expected to have.
std::optional<Problem> judge_library(const UndeclaredLibrary& library, const char* rule_if_unavailable,
                                     std::string_view glibc = {});

/// The problem of a link that `wheel::needless_libpythons` has found.
Problem judge_libpython(const std::string& soname, bool has_image);

/// Symbols that a binary imports and nothing defines.
struct UndefinedSymbols {
  Strings names;
  std::string soname;   // of the library that should define them, if that can be told
  std::string package;  // this and the next are of the package that has that library
  std::string version;
  bool is_other_projects = false;  // that package is not released together with the binary
  bool binds_lazily = false;       // the binary loads regardless, and only a call would fail
  bool is_third_party = false;     // others built the code that imports them
};
Problem judge_symbols(const UndefinedSymbols& symbols);

}  // namespace tebuild::verify
