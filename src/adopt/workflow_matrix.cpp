#include "tebuild/adopt/workflow_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tebuild/adopt/yaml_text.hpp"
#include "tebuild/agent/setting_names.hpp"
#include "tebuild/base/embedded.hpp"
#include "tebuild/config/document.hpp"
#include "tebuild/matrix/expansion.hpp"

namespace tebuild::adopt {
namespace {

using config::Node;

constexpr const char* not_carried_over = "not-carried-over";

bool is_computed(const Node& node) {
  return contains(node.text, "${{") ||
         std::ranges::any_of(node.items, [](const Node* item) { return is_computed(*item); }) ||
         std::ranges::any_of(node.fields, [](const Node::Field& field) { return is_computed(*field.value); });
}

bool is_entry_list(const Node& key) {
  return lowercase(key.text) == "include" || lowercase(key.text) == "exclude";
}

std::string in_flow_style(const Node& node) {
  Strings pieces;
  for (const Node* item : node.items) pieces.push_back(in_flow_style(*item));
  for (const auto& [key, value] : node.fields)
    pieces.push_back(yaml_scalar(key->text) + ": " + in_flow_style(*value));
  if (node.is_list()) return "[" + join(pieces, ", ") + "]";
  return node.is_map() ? "{" + join(pieces, ", ") + "}" : yaml_scalar(node.is_null() ? "" : node.text);
}

const Node* matrix_of(const Node& job) {
  const Node* strategy = job.find("strategy");
  return strategy == nullptr ? nullptr : strategy->find("matrix");
}

void collect_meanings(const Node& node, std::set<std::string>& meanings) {
  for (const Node* item : node.items) collect_meanings(*item, meanings);
  for (const auto& [key, value] : node.fields) {
    meanings.insert(meaning_of(key->text));
    collect_meanings(*value, meanings);
  }
}

int count_known_keys(const Node& matrix) {
  std::set<std::string> meanings = {""};
  collect_meanings(matrix, meanings);
  return static_cast<int>(meanings.size()) - 1;
}

/// `host.0` of `${{ matrix.host[0] }}`, or "".
std::string key_read_by(std::string_view expression) {
  const std::string text = lowercase(expression);
  const std::size_t start = text.find("matrix.");
  if (start == std::string::npos) return {};
  const std::string rest = text.substr(text.find('.', start) + 1);
  return replace_all(replace_all(rest.substr(0, rest.find_first_of(" }|&=!)")), "[", "."), "]", "");
}

class WorkflowReader {
 public:
  explicit WorkflowReader(const fs::path& file)
      : document_(file.string(), config::read_release_bytes(file)) {}

  WorkflowMatrix run(const std::string& wanted_job) {
    const Node& job = choose_job(wanted_job);
    const Node& matrix = *matrix_of(job);
    if (!matrix.is_map())
      findings_.refuse(matrix, not_carried_over, "this matrix is computed when the workflow runs",
                       "run `tebuild init` without --from-workflow");
    std::string text = axes_text(matrix);
    text += entries_text(matrix);
    if (keys_.empty())
      findings_.refuse(matrix, not_carried_over, "this matrix has no fixed values",
                       "run `tebuild init` without --from-workflow");
    expand(matrix, text);
    read_runner(job);
    read_gpus(job);
    if (const Node* env = document_.root().find("env")) read_gpus(*env);
    for (const char* setting : {"if", "container", "env"}) {
      if (const Node* node = job.find(setting))
        note(*node, fmt::format("the job's `{}` is not carried over", setting),
             "add what the build needs of it to the release file");
    }
    result_.left_out = findings_.all();
    return result_;
  }

 private:
  void note(const Node& at, const std::string& message, const std::string& fix) {
    findings_.warning(at, not_carried_over, message, fix);
  }

  const Node& choose_job(const std::string& wanted) {
    const Node* jobs = document_.root().find("jobs");
    if (jobs == nullptr)
      findings_.refuse(document_.root(), "no-matrix", "this file has no `jobs`",
                       "name a file in .github/workflows/");
    std::vector<Node::Field> candidates = jobs->fields;
    std::erase_if(candidates, [&](const Node::Field& job) {
      return matrix_of(*job.value) == nullptr || (!wanted.empty() && job.key->text != wanted);
    });
    if (candidates.empty()) {
      findings_.refuse(*jobs, "no-matrix",
                       wanted.empty()
                           ? "no job has a `strategy.matrix`"
                           : fmt::format("there is no job \"{}\" with a `strategy.matrix`", wanted),
                       "name the workflow and job that build the wheels");
    }
    const auto known_keys = [](const Node::Field& job) {
      const Node* runs_on = job.value->find("runs-on");
      if (runs_on != nullptr && names_other_system(runs_on->text)) return -1;
      return count_known_keys(*matrix_of(*job.value));
    };
    const Node::Field chosen = *std::ranges::max_element(
        candidates, [&](const auto& one, const auto& other) { return known_keys(one) < known_keys(other); });
    for (const Node::Field& job : candidates) {
      if (job.key != chosen.key)
        note(*job.key, fmt::format("only the matrix of \"{}\" is carried over", chosen.key->text),
             "to take this one, pass --job");
    }
    return *chosen.value;
  }

  bool is_fixed(const Node& value) {
    if (is_computed(value))
      note(value, "this is computed when the workflow runs, so it is left out",
           "write its values in the release file; pass a workflow's inputs with --set");
    return !is_computed(value);
  }

  std::size_t position_of(const Node& key) const {
    const auto found =
        std::ranges::find(keys_, lowercase(key.text), [](const Node* one) { return lowercase(one->text); });
    return static_cast<std::size_t>(found - keys_.begin());
  }

  /// The matrix is expanded under neutral keys, so that its values keep their spelling.
  std::string neutral_name(const Node& key) {
    const std::size_t position = position_of(key);
    if (position == keys_.size()) keys_.push_back(&key);
    return fmt::format("key{}", position);
  }

  std::string axes_text(const Node& matrix) {
    std::string text;
    for (const auto& [name, list] : matrix.fields) {
      if (is_entry_list(*name)) continue;
      Node values{.kind = Node::Kind::list, .items = list->is_list() ? list->items : std::vector{list}};
      std::erase_if(values.items, [&](const Node* value) { return !is_fixed(*value); });
      if (!values.items.empty())
        text += fmt::format("  {}: {}\n", neutral_name(*name), in_flow_style(values));
    }
    axis_count_ = keys_.size();
    return text;
  }

  bool names_only_axes(const Node& entry) {
    return std::ranges::all_of(entry.fields, [&](const Node::Field& field) {
      const bool is_axis = position_of(*field.key) < axis_count_;
      if (!is_axis)
        note(*field.key, "this exclude is left out, since it names no axis that was carried over",
             "add the axis and the exclude to the release file");
      return is_axis;
    });
  }

  std::string entries_text(const Node& matrix) {
    std::string text;
    for (const auto& [name, list] : matrix.fields) {
      if (!is_entry_list(*name) || (!list->is_list() && !is_fixed(*list))) continue;
      const std::string title = lowercase(name->text);
      Strings entries;
      for (const Node* entry : list->items) {
        if (title == "exclude" && (!is_fixed(*entry) || !names_only_axes(*entry))) continue;
        Strings pairs;
        for (const auto& [key, value] : entry->fields) {
          if (is_fixed(*value)) pairs.push_back(neutral_name(*key) + ": " + in_flow_style(*value));
        }
        if (!pairs.empty()) entries.push_back("{" + join(pairs, ", ") + "}");
      }
      if (!entries.empty()) text += fmt::format("  {}: [{}]\n", title, join(entries, ", "));
    }
    return text;
  }

  void expand(const Node& matrix, const std::string& text) {
    constexpr std::size_t most_rows = 4096;
    const matrix::Expansion expansion =
        matrix::expand_leniently(document_.name() + " (its matrix)", "matrix:\n" + text, {});
    if (expansion.tuples.size() > most_rows)
      findings_.refuse(matrix, "limit",
                       fmt::format("this matrix has {} rows, and GitHub runs 256", expansion.tuples.size()),
                       "");
    for (const model::Target& tuple : expansion.tuples) {
      WorkflowRow& row = result_.rows.emplace_back();
      for (const auto& [leaf, value] : tuple.values.entries()) {
        const std::string_view root = model::root_key(leaf);
        const Node& key = *keys_.at(std::stoul(std::string(without_prefix(root, {"key"}))));
        const std::string name = key.text + leaf.substr(root.size());
        row.values.set(name, value);
        result_.key_places.try_emplace(
            name, document_.finding(Severity::warning, document_.locate(key), not_carried_over, "", ""));
      }
    }
  }

  void read_runner(const Node& job) {
    const Node* runs_on = job.find("runs-on");
    if (const Node* inputs = job.find("with");
        runs_on == nullptr && inputs != nullptr) {  // of a reusable workflow
      for (const char* name : {"os", "runner", "runs_on", "runs-on"})
        runs_on = inputs->find(name) != nullptr ? inputs->find(name) : runs_on;
    }
    if (runs_on == nullptr) return;
    const std::vector<const Node*> given = runs_on->is_list() ? runs_on->items : std::vector{runs_on};
    for (const Node* label : given) {
      const std::string key = key_read_by(label->text);
      if (!key.empty()) result_.runner_key = key;
      const bool is_fixed_label = label->is_scalar() && !is_computed(*label);
      if (key.empty() && !is_fixed_label)
        note(*label, "the job's `runs-on` is not carried over", "name the labels under `runners`");
      for (WorkflowRow& row : result_.rows) {
        if (is_fixed_label) row.labels.push_back(label->text);
        for (const auto& [name, value] : row.values.entries()) {
          if (!key.empty() && (lowercase(name) + ".").starts_with(key + ".")) row.labels.push_back(value);
        }
      }
    }
  }

  void read_gpus(const Node& node) {
    for (const Node* item : node.items) read_gpus(*item);
    for (const auto& [key, value] : node.fields) {
      const bool is_list = key->text == "TORCH_CUDA_ARCH_LIST" || key->text == "CUDAARCHS";
      if (is_list && result_.gpus.native.empty()) {
        result_.gpus = agent::gpus_in_list(value->text);
        result_.gpus_origin = fmt::format("the workflow's {}", key->text);
      }
      read_gpus(*value);
    }
  }

  config::Document document_;
  config::Findings findings_{document_, document_.findings()};
  std::vector<const Node*> keys_;  // the axes first
  std::size_t axis_count_ = 0;
  WorkflowMatrix result_;
};

}  // namespace

std::string meaning_of(std::string_view key) {
  static const std::map<std::string, std::string> meanings =
      nlohmann::json::parse(embedded_file("data/project-names.json")).at("matrix_keys");
  std::string bare = join(agent::words_of(key.substr(key.rfind('.') + 1)), "");
  for (const std::string_view ending : {"versions", "version", "ver"}) {
    if (bare.ends_with(ending)) bare.resize(bare.size() - ending.size());
  }
  return meanings.contains(bare) ? meanings.at(bare) : "";
}

bool names_other_system(std::string_view value) {
  static const Strings systems = embedded_list("data/project-names.json", "other_systems");
  return !contains(value, " ") && std::ranges::any_of(agent::words_of(value), [](const std::string& word) {
    return contains(systems, word);
  });
}

WorkflowMatrix read_workflow_matrix(const fs::path& workflow, const std::string& job) {
  return WorkflowReader(workflow).run(job);
}

}  // namespace tebuild::adopt
