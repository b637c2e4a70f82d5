#pragma once

#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"

namespace tebuild::config {

/// What a release file may ask for. docs/release-file.md states these.
namespace limits {
inline constexpr std::size_t file_bytes = 1 << 20;
inline constexpr std::size_t values = 200'000;
inline constexpr int nesting = 32;
inline constexpr std::size_t alias_weight = 16 << 20;  // bytes, with 32 for each node
inline constexpr std::size_t rows = 1'000'000;
inline constexpr std::size_t row_bytes = 1 << 30;    // of all rows, with 64 for each value
inline constexpr std::size_t matches = 200'000'000;  // of combinations by `include` and `exclude`
inline constexpr std::size_t text_bytes = 1 << 16;   // of one expanded template
}  // namespace limits

/// A YAML value with its place. Scalars keep their spelling, and an alias shares its anchor's node.
struct Node {
  enum class Kind { null, scalar, list, map };
  struct Field {
    const Node* key;
    const Node* value;
  };

  Kind kind = Kind::null;
  std::string text;
  bool quoted = false;
  int line = 0;
  int column = 0;
  std::vector<const Node*> items;
  std::vector<Field> fields;  // without duplicates, and with `<<` merged in

  std::string anchor;
  bool aliased = false;
  std::size_t weight = 0;  // its size and depth with all aliases written out
  int depth = 0;

  bool is_null() const { return kind == Kind::null; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }
  const Node* find(std::string_view key) const;
};

class Findings;

/// A parsed YAML or JSON file.
class Document {
 public:
  /// `bytes` is UTF-8, UTF-16 or UTF-32. Throws FindingsError if it is not YAML.
  Document(std::string name, const std::string& bytes);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  const std::string& name() const { return name_; }
  const Node& root() const { return *root_; }
  const std::deque<Node>& nodes() const { return nodes_; }
  Location locate(const Node& node) const { return {name_, node.line, node.column}; }
  std::string_view line(int number) const;

  /// With the line that it points at.
  Diagnostic finding(Severity severity, const Location& where, std::string rule, std::string message,
                     std::string fix) const;
  /// The mistakes that left it readable, such as duplicate keys.
  const Diagnostics& findings() const { return findings_; }

 private:
  void parse(const std::string& bytes, Findings& findings);

  std::string name_;
  std::string text_;
  std::vector<std::size_t> line_starts_;
  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
  Diagnostics findings_;
};

/// Collects the findings about a document, each once, however often it is reported.
class Findings {
 public:
  explicit Findings(const Document& document, const Diagnostics& earlier = {});

  const Document& document() const { return *document_; }
  const Diagnostics& all() const { return all_; }

  void error(const Node& at, std::string rule, std::string message, std::string fix);
  void warning(const Node& at, std::string rule, std::string message, std::string fix);
  void add(Severity severity, const Location& where, std::string rule, std::string message, std::string fix);
  /// Throws FindingsError, with the earlier findings too, for what ends all further reading.
  [[noreturn]] void refuse(const Node& at, std::string rule, std::string message, std::string fix) const;

 private:
  void keep(Diagnostic finding);

  const Document* document_;
  Diagnostics all_;
  std::set<std::string> seen_;
};

/// Reads at most one byte more than a release file may have, so that a huge or endless file is cheap.
std::string read_release_bytes(const fs::path& file);

}  // namespace tebuild::config
