#include "tebuild/matrix/release_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/matrix/expansion.hpp"

namespace tebuild::matrix {
namespace {

constexpr std::size_t most_explained = 20;

/// Takes "python=3.12,cuda=13" and "python=3.12 cuda=13" apart too.
Strings question_words(const Strings& question) {
  Strings words;
  for (const std::string& argument : question) {
    const Strings pieces = split(replace_all(argument, " ", ","), ',');
    const bool all_assign =
        std::ranges::all_of(pieces, [](const std::string& piece) { return contains(piece, "="); });
    for (const std::string& word : all_assign && !contains(argument, "<") ? pieces : Strings{argument})
      words.push_back(word);
  }
  return words;
}

class Explainer {
 public:
  Explainer(const Expansion& expansion, config::Terms question, const Selection& selection)
      : expansion_(expansion),
        file_(*expansion.file),
        question_(std::move(question)),
        changes_(read_changes(file_, selection)) {}

  std::string run() {
    for (std::size_t i = 0; i < expansion_.tuples.size(); ++i) {
      if (matches(question_, expansion_.tuples[i].values) && ++found_ <= most_explained) explain_present(i);
    }
    const bool any_present = found_ > 0;
    for (const Dropped& dropped : expansion_.dropped) {
      // A table's worth of unpublished combinations would bury the answer.
      if (!(dropped.unpublished && any_present) && is_asked_for(dropped) && ++found_ <= most_explained)
        explain_dropped(dropped);
    }
    if (found_ == 0) explain_never_made();
    if (found_ > most_explained)
      text_ += fmt::format("and {} more; name more keys to see fewer\n", found_ - most_explained);
    return text_;
  }

 private:
  void cite(const config::Node& node, const std::string& reason) {
    text_ += printable(fmt::format("  {}:{}:{}: {}", file_.document.name(), node.line, node.column, reason)) +
             "\n";
    text_ += fmt::format("{:>7} | {}\n", node.line, printable(file_.document.line(node.line).substr(0, 200)));
  }

  std::string name_of(const config::Block* origin) const {
    const auto is_it = [&](const config::Block& block) { return &block == origin; };
    if (origin == &file_.matrix) return "`matrix`";
    return std::ranges::any_of(file_.includes, is_it) ? "this `include`" : "this entry of `tuples`";
  }

  bool is_set(std::string_view key) const {
    return std::ranges::any_of(changes_.set, [&](const config::Axis& axis) { return axis.key == key; });
  }

  /// The tuple without what `derive` gives, which can be long.
  std::string shown(model::Tuple tuple) const {
    for (const config::Derivation& derived : file_.derive) {
      if (!model::is_known_key(derived.key)) tuple.erase(derived.key);
    }
    return printable(model::describe(tuple));
  }

  void explain_present(std::size_t tuple) {
    const model::Tuple& values = expansion_.tuples[tuple].values;
    const config::Block* origin = expansion_.origins[tuple];
    Strings rows;
    bool has_target = false;
    for (std::size_t i = 0; i < expansion_.targets().size(); ++i) {
      const std::vector<std::uint32_t> members = expansion_.tuples_of(i);
      if (!std::binary_search(members.begin(), members.end(), tuple)) continue;
      has_target = true;
      if (std::binary_search(expansion_.selected.begin(), expansion_.selected.end(), i))
        rows.push_back(expansion_.targets()[i].id);
    }
    text_ += fmt::format("{}: {}\n", rows.empty() ? "left out" : "present", shown(values));
    cite(*origin->node, name_of(origin) + " makes it");
    for (const auto& [key, value] : values.entries()) {
      const config::Node& source = expansion_.origin_of(tuple, key);
      if (is_set(key)) {
        text_ += printable(fmt::format("  --set or the profile gives it {}={}", key, value)) + "\n";
      } else if (origin->find(key) == nullptr && &source != origin->node) {
        cite(source, fmt::format("this gives it `{}`", key));
      }
    }
    explain_rows(values, rows, has_target);
  }

  void explain_rows(const model::Tuple& values, const Strings& rows, bool has_target) {
    for (const config::WheelEntry& wheel : file_.wheels) {
      if (!matches(wheel.when, values))
        cite(*wheel.when.node, fmt::format("the wheel \"{}\" is not for it", wheel.recipe.name));
    }
    if (!rows.empty()) {
      text_ += fmt::format("  rows: {}\n", join(rows, ", "));
    } else if (changes_.profile != nullptr && !matches(changes_.profile->only, values)) {
      cite(*changes_.profile->only.node,
           fmt::format("the profile \"{}\" does not select it", changes_.profile->name));
    } else {
      text_ += has_target ? "  the selection has none of its rows\n" : "  no wheel is built for it\n";
    }
  }

  /// A dropped combination never got the keys that `include` and `derive` add.
  bool is_asked_for(const Dropped& dropped) const {
    bool any = false;
    for (const config::Term& term : question_) {
      if (!dropped.values.has(term.key) && file_.matrix.find(term.key) == nullptr) continue;
      if (!matches(term, dropped.values)) return false;
      any = true;
    }
    return any;
  }

  void explain_dropped(const Dropped& dropped) {
    const auto restores = [&](const model::Target& tuple) {
      const auto& entries = dropped.values.entries();
      return std::ranges::all_of(
          entries, [&](const auto& entry) { return tuple.values.get(entry.first) == entry.second; });
    };
    const bool is_back = std::ranges::any_of(expansion_.tuples, restores);
    text_ += fmt::format("{}: {}\n", is_back ? "dropped, and added again" : "absent", shown(dropped.values));
    if (dropped.by == nullptr) {
      text_ += "  torch does not publish it, so --set leaves it out\n";
    } else {
      cite(*dropped.by, dropped.unpublished ? "torch does not publish it, so `published` leaves it out"
                                            : "this `exclude` removes it");
    }
  }

  /// Shows, for each part of the file that comes closest, the keys in which it differs.
  void explain_never_made() {
    text_ += fmt::format("absent: {}\n", printable(describe(question_)));
    std::size_t fewest = question_.size();
    std::map<const config::Block*, std::size_t> nearest;
    for (std::size_t i = 0; i < expansion_.tuples.size(); ++i) {
      const auto differs = [&](const config::Term& term) {
        return !matches(term, expansion_.tuples[i].values);
      };
      const auto differences = static_cast<std::size_t>(std::ranges::count_if(question_, differs));
      if (differences < fewest) nearest.clear();
      fewest = std::min(fewest, differences);
      if (differences == fewest && nearest.size() < most_explained) nearest.emplace(expansion_.origins[i], i);
    }
    std::set<std::size_t> in_order;
    for (const auto& [origin, tuple] : nearest) in_order.insert(tuple);
    for (const std::size_t tuple : in_order) {
      for (const config::Term& term : question_) {
        if (!matches(term, expansion_.tuples[tuple].values)) explain_difference(tuple, term);
      }
    }
    if (nearest.empty()) text_ += "  the file has no tuples\n";
  }

  void explain_difference(std::size_t tuple, const config::Term& term) {
    const config::Block* origin = expansion_.origins[tuple];
    const config::Axis* axis = origin->find(term.key);
    const std::string& own = expansion_.tuples[tuple].values.get(term.key);
    Strings present = own.empty() ? Strings() : Strings{own};
    if (is_set(term.key)) {
      text_ += printable(fmt::format("  --set or the profile replaces `{}`, and has no {}", term.key,
                                     config::describe({term}))) +
               "\n";
      return;
    }
    if (axis != nullptr) {
      present.clear();
      for (const config::Value& value : axis->values)
        present.push_back(value.leaves.has(term.key) ? value.leaves.get(term.key) : "none");
    }
    cite(axis != nullptr ? *axis->node : expansion_.origin_of(tuple, term.key),
         present.empty()
             ? fmt::format("{} has no `{}`", name_of(origin), term.key)
             : fmt::format("no {} here: `{}` is {}", config::describe({term}), term.key, listed(present)));
  }

  const Expansion& expansion_;
  const config::ReleaseFile& file_;
  config::Terms question_;
  Changes changes_;
  std::size_t found_ = 0;
  std::string text_;
};

}  // namespace

std::string explain(const fs::path& file, const Selection& selection, const Strings& question) {
  const Expansion expansion = expand_leniently(file, config::read_release_bytes(file), selection, true);
  config::Terms terms = read_filters(*expansion.file, question_words(question), "--explain");
  if (terms.empty())
    throw Error(ExitCode::usage, "--explain needs a value", "write it like --explain cuda=12.9 arch=aarch64");
  return Explainer(expansion, std::move(terms), selection).run();
}

}  // namespace tebuild::matrix
