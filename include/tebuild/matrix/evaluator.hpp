#pragma once

#include <optional>
#include <set>

#include "tebuild/config/release_file.hpp"

namespace tebuild::matrix {

/// Evaluates a release file's conditions and templates for rows, and keeps what that shows about the file.
class Evaluator {
 public:
  explicit Evaluator(const config::ReleaseFile& release_file)
      : file(release_file), findings(release_file.document, release_file.findings) {}

  /// `wheel` is the value of the key `wheel`, where the tuple is a wheel's row.
  bool holds(const config::Condition& condition, const model::Tuple& row, const std::string* wheel = nullptr);
  const config::Case* first_match(const std::vector<config::Case>& cases, const model::Tuple& row,
                                  const std::string* wheel = nullptr);

  /// A case's text for a row. Where a placeholder is missing: nothing, and a finding if `report`.
  std::optional<std::string> evaluate(const config::Case& chosen, const model::Tuple& row,
                                      const model::Lookup& placeholders, bool report);

  /// Throws FindingsError if there are errors other than those of the rules `tolerated`.
  void stop_on_errors(const Strings& tolerated = {}) const;

  const config::ReleaseFile& file;
  config::Findings findings;              // those of reading the file too
  std::set<const config::Node*> matched;  // the conditions and excludes that matched some row
};

}  // namespace tebuild::matrix
