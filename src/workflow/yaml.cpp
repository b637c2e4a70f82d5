#include "tebuild/workflow/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"

namespace tebuild::workflow {
namespace {

void emit_node(YAML::Emitter& out, const config::Node& node) {
  if (node.is_map()) {
    out << YAML::BeginMap;
    for (const auto& [key, value] : node.fields) {
      out << YAML::Key << key->text << YAML::Value;
      emit_node(out, *value);
    }
    out << YAML::EndMap;
  } else if (node.is_list()) {
    out << YAML::BeginSeq;
    for (const config::Node* item : node.items) emit_node(out, *item);
    out << YAML::EndSeq;
  } else if (node.text.ends_with('\n') && std::string(trim(node.text)) + "\n" == node.text) {
    out << YAML::Literal << std::string(trim(node.text));  // the block's own end is the last newline
  } else if (node.quoted || node.is_null()) {
    out << YAML::DoubleQuoted << node.text;
  } else {
    out << node.text;
  }
}

}  // namespace

std::string yaml_text(const std::string& text) {
  const nlohmann::json string = replace_all(text, "${{", "${{ '${{' }}");
  return string.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string yaml_list(const Strings& texts) {
  Strings items;
  for (const std::string& text : texts) items.push_back(yaml_text(text));
  return "[" + join(items, ", ") + "]";
}

std::string yaml_runner(const std::string& labels) {
  return contains(labels, ",") ? yaml_list(split(labels, ',')) : yaml_text(labels);
}

std::string variable_line(std::size_t indent, const std::string& name, const std::string& expression) {
  return std::string(indent, ' ') + name + ": ${{ " + expression + " }}\n";
}

std::string shared_steps(const std::string& anchor, std::size_t number, std::size_t count,
                         const std::string& steps) {
  if (number > 1) return "    steps: *" + anchor + "\n";
  return "    steps:" + (count > 1 ? " &" + anchor : "") + "\n" + steps;
}

std::string yaml_of(const config::Node& node, std::size_t indent) {
  YAML::Emitter out;
  emit_node(out, node);
  std::string text;
  for (const std::string& line : split(out.c_str(), '\n')) text += std::string(indent, ' ') + line + "\n";
  return text;
}

std::string pinned(const std::string& action, const std::string& subfolder) {
  static const auto pins = nlohmann::json::parse(embedded_file("data/actions.json")).at("actions");
  const std::string commit = pins.at(action).at("commit");
  const std::string version = pins.at(action).at("version");
  return fmt::format("{}{}@{} # {}", action, subfolder, commit, version);
}

}  // namespace tebuild::workflow
