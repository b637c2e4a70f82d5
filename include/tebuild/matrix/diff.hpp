#pragma once

#include <array>
#include <string>
#include <vector>

#include "tebuild/matrix/expansion.hpp"

namespace tebuild::matrix {

struct Difference {
  enum class Kind { removed, altered, added };
  friend constexpr auto enum_names(Kind) { return std::array{"removed", "altered", "added"}; }
  struct Change {
    std::string key;
    std::string before;  // empty where there was or is no such key
    std::string after;
  };

  Kind kind;
  std::string id;
  std::string wheel;
  model::Tuple values;          // of the keys that tebuild knows, and of users' axes
  std::vector<Change> changes;  // of an altered one
};

struct Comparison {
  std::vector<Difference> differences;  // removed, altered, then added
  std::size_t unchanged = 0;

  std::size_t count(Difference::Kind kind) const;
};

/// Compares the selected targets. A default Expansion stands for a file that does not exist yet.
Comparison compare(const Expansion& before, const Expansion& after);

std::string diff_text(const Comparison& comparison);
std::string diff_markdown(const Comparison& comparison);
std::string diff_json(const Comparison& comparison);

}  // namespace tebuild::matrix
