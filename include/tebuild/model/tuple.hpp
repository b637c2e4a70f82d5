#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tebuild::model {

/// One (python, torch, cuda, arch, …): keys in their order, values as text in canonical spelling.
class Tuple {
 public:
  using Entry = std::pair<std::string, std::string>;

  /// The value, or "" when the tuple has no such key.
  const std::string& get(std::string_view key) const;
  bool has(std::string_view key) const;
  void set(std::string_view key, std::string value);
  const std::vector<Entry>& entries() const { return entries_; }

  bool operator==(const Tuple& other) const = default;

 private:
  std::vector<Entry> entries_;
};

}  // namespace tebuild::model
