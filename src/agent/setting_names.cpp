#include "tebuild/agent/setting_names.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"

namespace tebuild::agent {
namespace {

bool is_listed(const std::string& word, const char* list) {
  static const auto lists = nlohmann::json::parse(embedded_file("data/project-names.json"));
  return std::ranges::count(lists.at(list).get<Strings>(), word) > 0;
}

/// The word that a switch is about, whatever follows it: "cuda" of BUILD_CUDA_EXT.
std::string subject_of(std::string_view name) {
  Strings words = words_of(name);
  while (!words.empty() && is_listed(words.back(), "switch_endings")) words.pop_back();
  return words.empty() ? "" : words.back();
}

}  // namespace

Strings words_of(std::string_view text) {
  std::string spaced = lowercase(text);
  std::ranges::replace_if(
      spaced, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  Strings words = split(spaced, ' ');
  std::erase(words, "");
  return words;
}

bool has_word_of(std::string_view text, const char* list) {
  return std::ranges::any_of(words_of(text), [&](const std::string& word) { return is_listed(word, list); });
}

bool is_switch_for(std::string_view subject, std::string_view name) {
  return subject_of(name) == subject && !has_word_of(name, "negations") && !has_word_of(name, "extras") &&
         !has_word_of(name, "not_in_switches");
}

bool is_switch_against_cuda(std::string_view name) {
  const std::string spaced = " " + join(words_of(name), " ") + " ";
  const std::string subject = subject_of(name);
  return contains_any(spaced, {" cpu only ", " only cpu "}) ||
         ((subject == "cuda" || subject == "gpu") && has_word_of(name, "negations"));
}

model::SmList gpus_in_list(std::string_view list) {
  return model::parse_sm_list(replace_all(replace_all(list, "-real", ""), "-virtual", "+PTX"))
      .value_or(model::SmList{});
}

}  // namespace tebuild::agent
