#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/model/waiver.hpp"

namespace tebuild::wheel {

/// Findings of one rule, severity and cause are reported once: the first in full, then the other files
/// and details by name. A waiver's `match` is compared with the path and the detail.
struct Repeat {
  std::string cause;  // "" for a finding that stands alone
  std::string path;
  std::string detail;  // a symbol, a library or a folder
};

/// Collects the findings about one wheel. One that is waived becomes a note.
class Report {
 public:
  explicit Report(const fs::path& wheel, model::Waivers waivers = {})
      : file_(wheel.string()), waivers_(std::move(waivers)) {}

  /// Adds a finding with the severity that data/wheel-rules.json gives its rule.
  void add(std::string rule, std::string message, std::string fix = {}, const Repeat& repeat = {});
  /// Adds a finding whose severity is no worse than `at_most`.
  void add(Severity at_most, std::string rule, std::string message, std::string fix = {},
           const Repeat& repeat = {});
  void add(const Diagnostics& findings);
  /// Throws FindingsError with the findings so far and this error.
  [[noreturn]] void refuse(std::string rule, std::string message, std::string fix = {});
  void throw_if_errors() const;
  /// The findings so far. After ten of one rule and severity, the rest are only counted.
  Diagnostics findings() const;

 private:
  struct Group {
    Diagnostic first;
    Repeat repeat;
    std::set<std::string> other_paths;
    std::set<std::string> other_details;
  };

  std::string file_;
  model::Waivers waivers_;
  std::vector<Group> groups_;
  std::map<std::tuple<Severity, std::string, std::string>, std::size_t> group_of_;
};

}  // namespace tebuild::wheel
