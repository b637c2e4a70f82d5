#include "tebuild/adopt/cuda_names.hpp"

#include <algorithm>
#include <cctype>

#include "tebuild/base/embedded.hpp"

namespace tebuild::adopt {

Strings words_of(std::string_view text) {
  std::string spaced = lowercase(text);
  std::ranges::replace_if(
      spaced, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  Strings words = split(spaced, ' ');
  std::erase(words, "");
  return words;
}

bool is_cuda_switch(std::string_view name) {
  static const Strings endings = embedded_list("data/project-names.json", "cuda_switch_endings");
  static const Strings other_meanings = embedded_list("data/project-names.json", "not_in_cuda_switches");
  Strings words = words_of(name);
  while (!words.empty() && contains(endings, words.back())) words.pop_back();
  return !words.empty() && words.back() == "cuda" &&
         std::ranges::none_of(words, [](const std::string& word) { return contains(other_meanings, word); });
}

bool chooses_gpus(std::string_view flags) {
  return flags.starts_with("-arch=") ||
         contains_any(flags, {"-gencode", "--generate-code", "--gpu-architecture", "arch=compute_",
                              "arch=sm_", "-arch sm_"});
}

model::SmList gpus_in_flags(std::string_view flags) {
  model::SmList gpus;
  const Strings words = words_of(flags);
  bool is_code = false;  // in `arch=compute_90,code=[sm_90,compute_90]`, only the last one is PTX
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] == "code" || words[i] == "arch" || words[i] == "architecture") is_code = words[i] == "code";
    const bool is_ptx = is_code && words[i] == "compute";
    const auto sm = is_ptx || words[i] == "sm" ? model::parse_sm(words[i + 1]) : std::nullopt;
    if (sm) gpus.native.insert(*sm);
    if (sm && is_ptx) gpus.ptx.insert(*sm);
  }
  return gpus;
}

model::SmList gpus_in_list(std::string_view list) {
  return model::parse_sm_list(replace_all(replace_all(list, "-real", ""), "-virtual", "+PTX"))
      .value_or(model::SmList{});
}

}  // namespace tebuild::adopt
