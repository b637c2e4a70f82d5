#include "tebuild/adopt/yaml_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "tebuild/model/spelling.hpp"

namespace tebuild::adopt {
namespace {

/// The values of each key, which stand for their product. A key that it does not have has none.
using Block = std::vector<Strings>;

/// tebuild's keys in their usual order, then the user's own.
Strings keys_of(const std::vector<model::Tuple>& tuples) {
  Strings keys = model::known_keys();
  std::erase_if(keys, [&](const std::string& key) {
    return std::ranges::none_of(tuples, [&](const model::Tuple& tuple) { return tuple.has(key); });
  });
  for (const model::Tuple& tuple : tuples) {
    for (const auto& [key, value] : tuple.entries()) {
      if (!contains(keys, key)) keys.push_back(key);
    }
  }
  return keys;
}

/// Joins the blocks that differ only in this key.
std::vector<Block> merged_along(const std::vector<Block>& blocks, std::size_t key) {
  std::vector<Block> merged;
  std::map<Block, std::size_t> positions;
  for (const Block& block : blocks) {
    Block others = block;
    others[key].assign(block[key].empty() ? 0 : 1, "");
    const auto [position, is_new] = positions.emplace(std::move(others), merged.size());
    if (is_new) merged.push_back(block);
    Strings& values = merged[position->second][key];
    for (const std::string& value : block[key]) {
      if (!contains(values, value)) values.push_back(value);
    }
  }
  return merged;
}

std::vector<Block> blocks_of(const std::vector<model::Tuple>& tuples, const Strings& keys) {
  std::vector<Block> blocks;
  for (const model::Tuple& tuple : tuples) {
    Block& block = blocks.emplace_back();
    for (const std::string& key : keys) block.push_back(tuple.has(key) ? Strings{tuple.get(key)} : Strings{});
  }
  for (std::size_t key = 0; key < keys.size(); ++key) blocks = merged_along(blocks, key);
  return blocks;
}

}  // namespace

std::string yaml_scalar(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '/';
  };
  if (!text.empty() && text.front() != '-' && lowercase(text) != "null" &&
      std::ranges::all_of(text, is_plain))
    return std::string(text);
  return yaml_quoted(text);
}

std::string yaml_quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string yaml_list(const Strings& items) {
  Strings written;
  for (const std::string& item : items) written.push_back(yaml_scalar(item));
  return "[" + join(written, ", ") + "]";
}

std::string yaml_comment(std::string_view text) {
  std::string plain(text);
  std::ranges::replace_if(
      plain, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return plain.empty() ? "" : " # " + plain;
}

std::string tuples_text(const std::vector<model::Tuple>& tuples, const model::Variables& comments) {
  const Strings keys = keys_of(tuples);
  const std::vector<Block> blocks = blocks_of(tuples, keys);
  const bool is_product = blocks.size() == 1;
  std::string text = is_product ? "matrix: # one wheel for each combination\n"
                                : "tuples: # a list gives a wheel for each value\n";
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::string comment = comments.contains(keys[i]) ? comments.at(keys[i]) : "";
    if (is_product) {
      const Strings& values = blocks[0][i];
      text += fmt::format("  {}: {}{}\n", yaml_scalar(keys[i]),
                          keys[i] == "sm" && values.size() == 1 ? yaml_quoted(values[0]) : yaml_list(values),
                          yaml_comment(comment));
    } else if (!comment.empty()) {
      text += " " + yaml_comment(keys[i] + ": " + comment) + "\n";
    }
  }
  if (is_product) return text;
  for (const Block& block : blocks) {
    Strings pairs;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!block[i].empty())
        pairs.push_back(yaml_scalar(keys[i]) + ": " +
                        (block[i].size() == 1 ? yaml_scalar(block[i][0]) : yaml_list(block[i])));
    }
    text += "  - {" + join(pairs, ", ") + "}\n";
  }
  return text;
}

}  // namespace tebuild::adopt
