#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/tuple.hpp"

namespace tebuild::model {

/// Gives a placeholder's value, if it has one.
using Lookup = std::function<std::optional<std::string>(std::string_view name)>;
Lookup lookup_in(const Variables& values);

/// A text in which each `{name}` or `{name|filter}` is a placeholder. It is parsed once, and is cheap to
/// copy.
/// `{{name}}` gives `{name}`; `${name}`, `${{ name }}` and all other braces stay as they are.
class Template {
 public:
  Template(std::string text = {}, Location where = {});
  Template(const char* text) : Template(std::string(text)) {}

  const std::string& text() const;
  bool empty() const { return text().empty(); }
  const Location& where() const;
  const Strings& placeholders() const;
  /// What is wrong with its filters, if anything. An unknown filter changes no value.
  std::optional<Error> mistake() const;

  /// Nothing if a placeholder has no value.
  std::optional<std::string> try_expand(const Lookup& lookup) const;
  /// A placeholder that has no value yet becomes <name>.
  std::string expand_known(const Lookup& lookup) const;
  std::string expand_known(const Variables& values) const { return expand_known(lookup_in(values)); }

  bool operator==(const Template& other) const { return text() == other.text(); }

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

using Templates = std::vector<Template>;
using TemplateMap = std::map<std::string, Template>;

/// These throw on an unknown filter, and on a placeholder that is missing from `values`.
std::string expand(const Template& text, const Variables& values);
Strings expand_all(const Templates& texts, const Variables& values);
Strings expand_all(const Strings& texts, const Variables& values);
std::vector<Strings> expand_all(const std::vector<Templates>& commands, const Variables& values);
Variables expand_all(const TemplateMap& texts, const Variables& values);

Strings expand_known(const Templates& texts, const Variables& values);

}  // namespace tebuild::model
