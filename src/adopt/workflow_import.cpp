#include "tebuild/adopt/workflow_import.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "tebuild/adopt/yaml_text.hpp"
#include "tebuild/agent/setting_names.hpp"
#include "tebuild/model/spelling.hpp"

namespace tebuild::adopt {
namespace {

/// tebuild's spelling of a workflow's value; "" for one that stands for no value.
model::Spelling spelled(const std::string& key, const std::string& value) {
  if (key == "cuda" && lowercase(value) == "none") return {"cpu"};
  if (value.empty() || lowercase(value) == "none") return {};
  return model::canonical(
      key, key == "arch" ? std::string(without_prefix(value, {"linux/", "linux_", "linux-", "manylinux_"}))
                         : value);
}

bool names_arm(const std::string& value) {
  const Strings words = agent::words_of(value);
  return !contains(value, " ") &&
         (contains(words, "arm") || contains(words, "arm64") || contains(words, "aarch64"));
}

bool runs_on_arm(const WorkflowRow& row) {
  return std::ranges::any_of(row.labels, names_arm) ||
         std::ranges::any_of(row.values.entries(), [](const auto& entry) { return names_arm(entry.second); });
}

/// A job that asks for one of these waits for ever.
bool is_retired(const std::string& label) { return label == "ubuntu-18.04" || label == "ubuntu-20.04"; }

}  // namespace

WorkflowImport::WorkflowImport(WorkflowMatrix matrix, VersionChooser& chooser, bool builds_wheels)
    : matrix_(std::move(matrix)) {
  keep_linux_rows();
  for (const WorkflowRow& row : matrix_.rows) {
    for (const auto& [key, value] : row.values.entries()) {
      if (!names_.contains(key)) choose_name(key);
    }
  }
  const bool needs_arch =
      builds_wheels || !matrix_.runner_key.empty() || std::ranges::any_of(matrix_.rows, runs_on_arm);
  std::set<std::string> seen;
  for (const WorkflowRow& row : matrix_.rows) {
    model::Tuple given = chooser.with_later_nvcc(tuple_of(row, needs_arch));
    // `derive` could not tell the workflow's own value from the row's `cuda`.
    if (const std::string key = given.has("nvcc") && gives("cuda") ? workflow_keys_.at("cuda") : "cuda";
        lowercase(key) != "cuda" && model::is_identifier(key))
      given.set(key, row.values.get(key));
    const std::string problem = chooser.problem_with(given);
    const Tuples completed = problem.empty() ? chooser.complete(given) : Tuples{};
    if (completed.empty())
      leave_to_workflow(problem.empty()
                            ? "the project supports nothing that goes with " + model::describe(given)
                            : problem);
    for (const model::Tuple& tuple : completed) {
      if (seen.insert(tuples_text({tuple}, {})).second) tuples_.push_back(tuple);
    }
    if (!completed.empty() && !row.labels.empty() && std::ranges::none_of(row.labels, is_retired))
      labels_.try_emplace(given.get("arch"), row.labels);
  }
}

void WorkflowImport::note(const std::string& key, const std::string& message, const std::string& fix) {
  Diagnostic& finding = matrix_.left_out.emplace_back(matrix_.key_places.at(key));
  finding.message = message;
  finding.fix = fix;
}

void WorkflowImport::keep_linux_rows() {
  std::erase_if(matrix_.rows, [&](const WorkflowRow& row) {
    Strings values = row.labels;
    for (const auto& [key, value] : row.values.entries()) values.push_back(value);
    const auto other = std::ranges::find_if(values, names_other_system);
    if (other != values.end()) leave_to_workflow(fmt::format("{} is not a Linux with glibc", *other));
    return other != values.end();
  });
}

void WorkflowImport::choose_name(const std::string& key) {
  std::string& name = names_[key];
  if (!matrix_.runner_key.empty() && (lowercase(key) + ".").starts_with(matrix_.runner_key + ".")) return;
  const std::string meant = meaning_of(key);
  const bool has_such_values =
      !meant.empty() && std::ranges::any_of(matrix_.rows, [&](const WorkflowRow& row) {
        return row.values.has(key) && spelled(meant, row.values.get(key)).problem.empty();
      });
  if (has_such_values && workflow_keys_.emplace(meant, key).second) {
    name = meant;
    return;
  }
  name = model::is_identifier(key) ? key : join(agent::words_of(key), "_");
  if (!model::is_identifier(name) || model::is_known_key(lowercase(name)) ||
      contains(Strings{"id", "needs", "nvcc", "package", "runner", "version", "wheel"}, lowercase(name)))
    name = "workflow_" + name;
  if (name != key)
    note(key, fmt::format("`{}` is called `{}` in the release file", key, name),
         "use that name in the workflow");
  if (!meant.empty() && !has_such_values)
    note(key, fmt::format("these are not values of tebuild's `{}`, so they change no build", meant),
         fmt::format("check the rows' `{}`", meant));
}

model::Tuple WorkflowImport::tuple_of(const WorkflowRow& row, bool needs_arch) {
  model::Tuple tuple;
  for (const auto& [key, value] : row.values.entries()) {
    const std::string& name = names_.at(key);
    const std::string text = gives(name) ? spelled(name, value).text : value;
    if (name.empty() || (gives(name) && text.empty())) continue;
    tuple.set(name, text);
    if (gives(name)) spellings_[name].try_emplace(text, value);
  }
  if (needs_arch && !tuple.has("arch")) tuple.set("arch", runs_on_arm(row) ? "aarch64" : "x86_64");
  return tuple;
}

Strings WorkflowImport::rows_left() const {
  Strings lines;
  for (const auto& [reason, count] : left_)
    lines.push_back(fmt::format("{} row{}: {}", count, count == 1 ? "" : "s", reason));
  return lines;
}

/// Gives a renamed key its old name and spelling back, so that the workflow's steps still work.
std::string WorkflowImport::old_name_text(const std::string& key, const Tuples& tuples) const {
  const std::string& old_name = workflow_keys_.at(key);
  if (lowercase(old_name) == key || !model::is_identifier(old_name) ||
      model::is_known_key(lowercase(old_name)) || !spellings_.contains(key))
    return {};
  std::vector<std::pair<std::string, std::string>> cases;
  for (const auto& spelling : spellings_.at(key)) {
    if (std::ranges::any_of(tuples,
                            [&](const model::Tuple& tuple) { return tuple.get(key) == spelling.first; }))
      cases.emplace_back(spelling);
  }
  if (cases.empty()) return {};
  std::string text = fmt::format("  {}:", yaml_scalar(old_name));
  if (std::ranges::all_of(cases, [](const auto& one) { return one.first == one.second; }))
    return text + fmt::format(" {{when: {{{0}: \"*\"}}, value: \"{{{0}}}\"}}\n", key);
  // A condition also matches what is longer: 12.9 matches 12.9.1, and 90 matches "80;90".
  std::ranges::stable_sort(cases, std::greater{}, [](const auto& one) { return one.first.size(); });
  for (const auto& [ours, theirs] : cases)
    text +=
        fmt::format("\n    - {{when: {{{}: {}}}, value: {}}}", key, yaml_scalar(ours), yaml_scalar(theirs));
  return text + "\n";
}

std::string WorkflowImport::derive_text(const Tuples& tuples) const {
  std::string text;
  for (const auto& [key, old_name] : workflow_keys_) text += old_name_text(key, tuples);
  const std::string& runner = matrix_.runner_key;
  std::string cases;
  for (const auto& [arch, labels] : labels_) {
    const std::string& wanted = arch;
    if (labels.size() == 1 &&
        std::ranges::any_of(tuples, [&](const auto& tuple) { return tuple.get("arch") == wanted; }))
      cases += fmt::format("    - {{when: {{arch: {}}}, value: {}}}\n", arch, yaml_scalar(labels[0]));
  }
  if (!cases.empty() && model::is_identifier(runner) && runner != "runner" && !model::is_known_key(runner))
    text += fmt::format("  {}:\n{}", runner, cases);
  return text.empty() ? "" : "\n# The workflow's own names, for the steps that read them.\nderive:\n" + text;
}

std::string WorkflowImport::runners_text(const Tuples& tuples) const {
  std::string text;
  for (const auto& [arch, labels] : labels_) {
    const std::string value = labels.size() == 1 ? yaml_scalar(labels[0]) : yaml_list(labels);
    text += arch.empty() ? fmt::format("  - {{value: {}}}\n", value) : fmt::format("  {}: {}\n", arch, value);
    if (arch.empty()) break;
  }
  return text.empty() || tuples.empty() ? "" : "\nrunners:\n" + text;
}

std::string WorkflowImport::sections_text(const Tuples& tuples) const {
  std::string text = derive_text(tuples) + runners_text(tuples);
  if (!left_.empty()) text += "\n# Left to the workflow's existing jobs:\n";
  for (const std::string& line : rows_left()) text += yaml_comment("- " + line).substr(1) + "\n";
  return text;
}

}  // namespace tebuild::adopt
