#include "tebuild/config/waivers.hpp"

#include <algorithm>
#include <tuple>

#include "tebuild/model/wheel_rules.hpp"

namespace tebuild::config {
namespace {

bool comment_waives(std::string_view line, const std::string& rule) {
  constexpr std::string_view marker = "# tebuild: waive ";
  const std::size_t start = line.find(marker);
  return start != std::string_view::npos &&
         contains(split(replace_all(line.substr(start + marker.size()), ",", " "), ' '), rule);
}

bool is_waived(const ReleaseFile& file, const Diagnostic& finding) {
  if (!contains(waivable_rules(), finding.rule)) return false;
  const std::string_view above = trim(file.document.line(finding.where.line - 1));
  return contains(file.waived, finding.rule) || comment_waives(finding.source_line, finding.rule) ||
         (above.starts_with('#') && comment_waives(above, finding.rule));
}

}  // namespace

const Strings& waivable_rules() {
  static const Strings rules = {
      "misspelt-key",    "unpublished-torch", "unknown-cuda",  "unsupported-sm", "cannot-build",
      "unused-list",     "matches-nothing",   "partial-row",   "one-arch",       "marker-excludes-row",
      "no-smoke-test",   "unknown-version",   "pypi-needs",    "unshared-wheel", "variant-sm",
      "variant-meaning", "variant-version",   "excluded-torch"};
  return rules;
}

model::Waiver read_wheel_waiver(NodeReader& reader, const Node& item) {
  const auto rule_at = [&](const Node& node) {
    return reader.spelled(node, model::spell_waiver(reader.text(node)));
  };
  if (!item.is_map()) return {rule_at(item)};
  reader.fields(item, "a waiver", {"rule", "match"});
  const Node* rule = item.find("rule");
  const Node* match = item.find("match");
  model::Waiver waiver{rule == nullptr ? "" : rule_at(*rule),
                       match == nullptr ? Strings() : reader.texts(*match)};
  // An empty `match` must not come to mean the whole rule.
  if (rule == nullptr || waiver.match.empty() || contains(waiver.match, "")) {
    reader.findings.error(item, "bad-value", "this waiver needs a `rule`, and symbols or files to `match`",
                          "write it like {rule: undefined-symbol, match: [ncclWinGetUserPtr]}, or write "
                          "the rule's name alone to waive all of its findings");
  }
  return waiver;
}

Diagnostics unwaived(const ReleaseFile& file, Diagnostics findings) {
  std::erase_if(findings, [&](const Diagnostic& finding) { return is_waived(file, finding); });
  std::ranges::stable_sort(findings, [](const Diagnostic& left, const Diagnostic& right) {
    return std::tie(left.where.line, left.where.column) < std::tie(right.where.line, right.where.column);
  });
  return findings;
}

}  // namespace tebuild::config
