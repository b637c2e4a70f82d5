#include "tebuild/config/compatibility.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/model/arch.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/model/sm.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::config {
namespace {

/// The built-in table is JSON because yaml-cpp would take a millisecond over it at every start.
const Node* node_from_json(const nlohmann::json& json, std::deque<Node>& nodes) {
  Node& node = nodes.emplace_back();
  node.kind = json.is_object() ? Node::Kind::map : json.is_array() ? Node::Kind::list : Node::Kind::scalar;
  if (node.is_scalar()) node.text = json.is_string() ? json.get<std::string>() : json.dump();
  for (auto child = json.begin(); !node.is_scalar() && child != json.end(); ++child) {
    const Node* value = node_from_json(child.value(), nodes);
    if (node.is_list()) node.items.push_back(value);
    if (node.is_map()) node.fields.push_back({node_from_json(child.key(), nodes), value});
  }
  return &node;
}

void add_versions(Strings& versions, const Strings& more) {
  for (const std::string& version : more) {
    if (!contains(versions, version))
      versions.insert(std::ranges::upper_bound(versions, version, packaging::numbers_less), version);
  }
}

Strings read_versions(NodeReader& reader, std::string_view key, const Node& node) {
  Strings versions;
  for (const Node* item : reader.items(node)) {
    const std::string version =
        key == "pypi" && item->text == "none" ? "none" : reader.value_of(key == "pypi" ? "cuda" : key, *item);
    const bool is_cuda = key != "python" && version != "cpu" && version != "none";
    versions.push_back(key == "torch" ? packaging::with_patch(version)
                       : is_cuda      ? packaging::minor_version(version)
                                      : version);
  }
  return versions;
}

/// A list for both arches, or a mapping from arch to list.
std::map<std::string, Strings> read_by_arch(NodeReader& reader, const Node& node,
                                            std::string_view key = "cuda") {
  std::map<std::string, Strings> result;
  for (const auto& [arch, value] : node.fields) {
    result[reader.value_of("arch", *arch)] = read_versions(reader, key, *value);
  }
  if (node.is_map()) return result;
  const Strings both = read_versions(reader, key, node);
  for (const std::string& arch : architectures()) result[arch] = both;
  return result;
}

void add_by_arch(std::map<std::string, Strings>& table, NodeReader& reader, const Node& node) {
  for (const auto& [arch, versions] : read_by_arch(reader, node)) add_versions(table[arch], versions);
}

void read_gaps(NodeReader& reader, const Node& node, std::vector<Terms>& gaps) {
  for (const Node* entry : reader.items(node)) {
    Terms terms;
    for (const auto& [key, value] :
         reader.fields(*entry, "an entry of `except`", {"torch", "python", "cuda", "arch"})) {
      terms.push_back({key->text, {parse_pattern(key->text, reader.value_of(key->text, *value))}});
    }
    if (!terms.empty()) gaps.push_back(std::move(terms));
  }
}

void read_series(NodeReader& reader, const Node& node, TorchSeries& series) {
  static const Strings keys = {
      "releases",         "python",          "cuda",  "old_abi", "pypi", "unconfirmed_python",
      "unconfirmed_cuda", "cuda_incomplete", "except"};
  for (const auto& [name, value] : reader.fields(node, "a torch of `compatibility`", keys)) {
    const std::string& key = name->text;
    if (key == "releases") add_versions(series.releases, read_versions(reader, "torch", *value));
    if (key == "python") add_versions(series.pythons, read_versions(reader, "python", *value));
    if (key == "unconfirmed_python")
      add_versions(series.unconfirmed_pythons, read_versions(reader, "python", *value));
    if (key == "cuda") add_by_arch(series.cudas, reader, *value);
    if (key == "unconfirmed_cuda") add_by_arch(series.unconfirmed_cudas, reader, *value);
    if (key == "old_abi") add_by_arch(series.old_abi, reader, *value);
    if (key == "cuda_incomplete") series.cudas_incomplete = reader.boolean(*value);
    if (key == "except") read_gaps(reader, *value, series.gaps);
    if (key != "pypi") continue;
    for (const auto& [arch, cudas] : read_by_arch(reader, *value, key))
      series.pypi[arch] = cudas.empty() ? "" : cudas[0];
  }
}

template <typename Entry>
Entry& entry_for(std::vector<Entry>& entries, std::string Entry::*name, const std::string& version) {
  auto place = std::ranges::find_if(
      entries, [&](const Entry& entry) { return !packaging::numbers_less(entry.*name, version); });
  if (place == entries.end() || (*place).*name != version) place = entries.insert(place, Entry{version});
  return *place;
}

void read_table(NodeReader& reader, const Node& section, std::vector<TorchSeries>& torches,
                std::vector<Toolkit>& toolkits) {
  for (const auto& [part, entries] :
       reader.fields(section, "`compatibility`", {"torch", "cuda", "sources"})) {
    if (part->text == "sources") continue;
    for (const auto& [key, value] : reader.fields(*entries, "`" + part->text + "`")) {
      const std::string version = reader.value_of(part->text, *key);
      if (part->text == "torch") {
        TorchSeries& series = entry_for(torches, &TorchSeries::series, packaging::minor_version(version));
        read_series(reader, *value, series);
        if (series.releases.empty() || version != series.series)
          add_versions(series.releases, {packaging::with_patch(version)});
        continue;
      }
      Strings& targets = entry_for(toolkits, &Toolkit::version, packaging::minor_version(version)).targets;
      for (const auto& field : reader.fields(*value, "a CUDA of `compatibility`", {"sm"})) {
        for (const Node* item : reader.items(*field.value)) {
          add_versions(targets, split(reader.value_of("sm", *item), ';'));
        }
      }
    }
  }
}

bool listed_for(const std::map<std::string, Strings>& table, const std::string& arch,
                const std::string& cuda) {
  const auto found = table.find(arch);
  return found != table.end() && contains(found->second, cuda);
}

bool series_publishes(const TorchSeries& series, const model::Tuple& tuple, bool count_unconfirmed) {
  if (std::ranges::any_of(series.gaps, [&](const Terms& gap) { return matches(gap, tuple); })) return false;
  const std::string python = python_series(tuple.get("python"));
  if (!python.empty() && !contains(series.pythons, python) &&
      !(count_unconfirmed && contains(series.unconfirmed_pythons, python))) {
    return false;
  }
  const std::string* cuda = tuple.find("cuda");
  const std::string* abi = tuple.find("cxx11_abi");
  for (const std::string& arch : architectures()) {
    if (tuple.has("arch") && tuple.get("arch") != arch) continue;
    Strings variants = cudas_of(series, arch, count_unconfirmed);
    variants.emplace_back("cpu");
    for (const std::string& variant : variants) {
      const bool right_cuda = cuda == nullptr || packaging::has_version_prefix(*cuda, variant);
      if (right_cuda && (abi == nullptr || (*abi == "false") == listed_for(series.old_abi, arch, variant)))
        return true;
    }
  }
  return false;
}

}  // namespace

const Strings& architectures() {
  static const Strings names = names_of<model::Arch>();
  return names;
}

std::string python_series(std::string_view python) {
  return packaging::minor_version(python) + (python.ends_with('t') ? "t" : "");
}

Strings cudas_of(const TorchSeries& series, const std::string& arch, bool count_unconfirmed) {
  Strings result;
  for (const auto* table : {&series.cudas, &series.unconfirmed_cudas}) {
    for (const auto& [key, versions] : *table) {
      if ((arch.empty() || arch == key) && (count_unconfirmed || table == &series.cudas))
        add_versions(result, versions);
    }
  }
  return result;
}

void Compatibility::load() const {
  if (loaded_) return;
  loaded_ = true;
  const Document table("data/compatibility.json", "");
  NodeReader reader(table);
  std::deque<Node> nodes;
  read_table(reader, *node_from_json(nlohmann::json::parse(embedded_file(table.name())), nodes), torches_,
             toolkits_);
  if (!reader.findings.all().empty()) throw FindingsError(reader.findings.all());
}

const std::vector<TorchSeries>& Compatibility::torches() const {
  load();
  return torches_;
}

const std::vector<Toolkit>& Compatibility::toolkits() const {
  load();
  return toolkits_;
}

void Compatibility::extend(NodeReader& reader, const Node& section) {
  load();
  read_table(reader, section, torches_, toolkits_);
}

const TorchSeries* Compatibility::torch(std::string_view version) const {
  if (version == model::newest_nightly) return &torches().back();  // the best guess that needs no index
  const std::string wanted = packaging::minor_version(version);
  for (const TorchSeries& series : torches()) {
    if (series.series == wanted) return &series;
  }
  return nullptr;
}

const Toolkit* Compatibility::toolkit(std::string_view cuda) const {
  const std::string wanted = packaging::minor_version(cuda);
  for (const Toolkit& entry : toolkits()) {
    if (entry.version == wanted) return &entry;
  }
  return nullptr;
}

Strings Compatibility::missing_targets(std::string_view cuda, std::string_view sm) const {
  const Toolkit* known = sm.empty() ? nullptr : toolkit(cuda);
  if (known == nullptr || known->targets.empty()) return {};
  Strings targets = model::sm_names(model::parse_sm_set(sm).value_or(model::SmSet()));
  std::erase_if(targets, [&](const std::string& target) { return contains(known->targets, target); });
  return targets;
}

std::optional<bool> Compatibility::cxx11_abi(const model::Tuple& tuple) const {
  if (tuple.has("cxx11_abi")) return tuple.get("cxx11_abi") == "true";
  const TorchSeries* series = tuple.has("torch") ? torch(tuple.get("torch")) : nullptr;
  if (series == nullptr) return std::nullopt;
  const std::string arch = tuple.has("arch") ? tuple.get("arch") : name_of(model::Arch::x86_64);
  const std::string& cuda = tuple.get("cuda");
  return !listed_for(series->old_abi, arch,
                     cuda.empty() || cuda == "cpu" ? "cpu" : packaging::minor_version(cuda));
}

bool Compatibility::publishes(const model::Tuple& tuple, bool count_unconfirmed) const {
  const auto fits = [&](const TorchSeries& series) {
    return series_publishes(series, tuple, count_unconfirmed);
  };
  if (!tuple.has("torch")) return std::ranges::any_of(torches(), fits);
  const TorchSeries* series = torch(tuple.get("torch"));
  return series != nullptr && fits(*series);
}

Strings Compatibility::published_values(std::string_view key) const {
  if (key == "arch") return architectures();
  if (key == "cxx11_abi") return {"false", "true"};
  Strings values;
  for (const TorchSeries& series : torches()) {
    if (key == "torch") add_versions(values, series.releases);
    if (key == "python") add_versions(values, series.pythons);
    if (key == "cuda") add_versions(values, cudas_of(series, "", false));
  }
  return values;
}

}  // namespace tebuild::config
