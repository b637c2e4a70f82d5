#include "tebuild/model/tuple.hpp"

namespace tebuild::model {

const std::string* Tuple::find(std::string_view key) const {
  for (const Entry& entry : entries_) {
    if (entry.first == key) return &entry.second;
  }
  return nullptr;
}

const std::string& Tuple::get(std::string_view key) const {
  static const std::string nothing;
  const std::string* value = find(key);
  return value != nullptr ? *value : nothing;
}

bool Tuple::has(std::string_view key) const { return find(key) != nullptr; }

void Tuple::set(std::string_view key, std::string value) {
  for (Entry& entry : entries_) {
    if (entry.first == key) {
      entry.second = std::move(value);
      return;
    }
  }
  entries_.emplace_back(key, std::move(value));
}

void Tuple::append(const Tuple& other) {
  entries_.insert(entries_.end(), other.entries_.begin(), other.entries_.end());
}

void Tuple::erase(std::string_view key) {
  std::erase_if(entries_, [&](const Entry& entry) { return root_key(entry.first) == key; });
}

std::string_view root_key(std::string_view key) { return key.substr(0, key.find('.')); }

std::string describe(const Tuple& tuple) {
  std::string text;
  for (const auto& [key, value] : tuple.entries()) {
    text.append(text.empty() ? "" : " ").append(key).append("=").append(value);
  }
  return text;
}

}  // namespace tebuild::model
