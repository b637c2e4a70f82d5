#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tebuild::model {

using Variables = std::map<std::string, std::string>;

/// One (python, torch, cuda, arch, …): keys in their order, values as text in canonical spelling.
/// A value that is an object or an array is held as its leaves: `host.os`, `runner.0`.
class Tuple {
 public:
  using Entry = std::pair<std::string, std::string>;

  Tuple() = default;
  /// No two entries may have one key.
  explicit Tuple(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  /// The value, or "" when the tuple has no such key.
  const std::string& get(std::string_view key) const;
  const std::string* find(std::string_view key) const;
  bool has(std::string_view key) const;
  void set(std::string_view key, std::string value);
  /// Adds the entries of a tuple that shares no key with this one.
  void append(const Tuple& other);
  /// Removes a key with all its leaves.
  void erase(std::string_view key);
  void reserve(std::size_t entries) { entries_.reserve(entries); }
  const std::vector<Entry>& entries() const { return entries_; }

  Variables variables() const { return {entries_.begin(), entries_.end()}; }
  bool operator==(const Tuple& other) const = default;

 private:
  std::vector<Entry> entries_;
};

/// `host` of `host.os`.
std::string_view root_key(std::string_view key);
/// "python=3.12 torch=2.11.0"
std::string describe(const Tuple& tuple);

}  // namespace tebuild::model
