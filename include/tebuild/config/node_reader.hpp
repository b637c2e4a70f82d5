#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/config/document.hpp"
#include "tebuild/model/spelling.hpp"

namespace tebuild::config {

/// The text of a scalar, with a bare TRUE or False in lowercase.
std::string scalar_text(const Node& node);

/// Typed access to a document. What has the wrong shape becomes a finding and reads as empty, so
/// that one pass finds every mistake.
class NodeReader {
 public:
  explicit NodeReader(const Document& document) : findings(document, document.findings()) {}
  Findings findings;

  /// The fields of a mapping with any keys. An empty value is an empty mapping.
  const std::vector<Node::Field>& fields(const Node& node, std::string_view what);
  /// The fields of a mapping whose keys are among `keys`.
  std::vector<Node::Field> fields(const Node& node, std::string_view what, const Strings& keys);
  /// The items of a list, with named lists spliced in. Anything else is a list of one.
  std::vector<const Node*> items(const Node& node);

  std::string text(const Node& node);
  Strings texts(const Node& node);
  bool boolean(const Node& node);
  std::string choice(const Node& node, const Strings& choices, std::string_view what = "allowed here",
                     std::string_view lead = "the choices are");
  /// Reports the problem of `spelling`, if it has one, and returns its text.
  std::string spelled(const Node& node, model::Spelling spelling, const char* rule = "bad-value");
  /// In the canonical spelling of a tuple's `key`.
  std::string value_of(std::string_view key, const Node& node);
  /// The key, if it is an identifier.
  bool is_name(const Node& key);

  void define_lists(const Node& section);
  /// Call when all else has been read.
  void report_unused();

 private:
  struct NamedList {
    const Node* key;
    const Node* value;
    std::vector<const Node*> items;
    bool used = false;
  };

  void splice(const Node& node, std::vector<const Node*>& items);

  std::map<std::string, NamedList> lists_;
  bool has_lists_ = false;
  std::size_t spliced_weight_ = 0;
};

}  // namespace tebuild::config
