#include <algorithm>
#include <set>

#include "tebuild/adopt/readers.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/providers.hpp"

namespace tebuild::adopt {
namespace {

bool is_compiled(const fs::path& file) {
  static const Strings suffixes = {".c", ".cc", ".cpp", ".cu", ".cxx", ".f", ".f90", ".pyx", ".rs"};
  return contains(suffixes, file.extension().string());
}

bool is_header(const fs::path& file) {
  static const Strings suffixes = {".cuh", ".h", ".hh", ".hpp", ".hxx", ".pxd"};
  return contains(suffixes, file.extension().string());
}

void note_framework_header(const std::string& header, ProjectSurvey& survey) {
  const auto is_below = [&](std::initializer_list<std::string_view> folders) {
    return without_prefix(header, folders).size() < header.size();
  };
  if (is_below({"torch/csrc/stable/", "torch/csrc/inductor/aoti_torch/c/"})) {
    survey.includes_stable_abi = true;
  } else if (is_below({"torch/", "ATen/", "c10/"}) && !is_below({"torch/headeronly/"})) {
    survey.includes_unstable_abi = true;
  }
}

/// A header under a condition may be optional, so a rehearsal decides on its library.
void read_includes(const std::string& text, const std::set<std::string>& own_names, ProjectSurvey& survey) {
  Strings conditions;
  for (const std::string& whole_line : split(text, '\n')) {
    if (!trim(whole_line).starts_with('#')) continue;
    const std::string_view line = trim(trim(whole_line).substr(1));
    if (line.starts_with("if")) conditions.push_back(line.starts_with("ifndef") ? "" : lowercase(line));
    if (line.starts_with("endif") && !conditions.empty()) conditions.pop_back();
    const std::size_t start = line.find_first_of("<\"");
    if (!line.starts_with("include") || start == std::string_view::npos) continue;
    const std::string header(line.substr(start + 1, line.find_first_of(">\"", start + 1) - start - 1));
    note_framework_header(header, survey);
    if (own_names.contains(fs::path(header).filename())) continue;
    if (header == "cuda.h" || header.starts_with("cuda_runtime")) survey.uses_cuda = true;
    const Setting guess{.comment = "guess: the sources include " + header};
    const std::string component = model::component_of(header);
    if (!component.empty() && !contains(join(conditions, " "), component))
      survey.wheel["cuda_components"].emplace(component, guess);
    const std::string library = join(conditions, "").empty() ? model::library_of(header) : "";
    if (!library.empty()) survey.wheel["libraries"].emplace(library, guess);
    if (header == "omp.h" && !survey.uses_framework) survey.wheel["bundle"][""] = {"true", guess.comment};
  }
}

}  // namespace

bool has_native_sources(const ProjectFiles& files) { return std::ranges::any_of(files.all(), is_compiled); }

void read_sources(const ProjectFiles& files, ProjectSurvey& survey) {
  std::set<std::string> own_names;
  for (const fs::path& file : files.all()) own_names.insert(file.filename().string());
  // The kernels of a vendored project are for this one only if it speaks of CUDA.
  const bool mentions_cuda = std::ranges::any_of(files.all(), [&](const fs::path& file) {
    return !file.has_parent_path() && contains(lowercase(files.text_of(file)), "cuda");
  });
  for (const fs::path& file : files.all()) {
    if (file.extension() == ".cu" && (mentions_cuda || !is_vendored(file))) survey.has_kernels = true;
    if ((is_compiled(file) || is_header(file)) && !is_vendored(file))
      read_includes(files.text_of(file), own_names, survey);
  }
  survey.uses_cuda = survey.uses_cuda || survey.has_kernels || survey.wheel.contains("cuda_components");
}

}  // namespace tebuild::adopt
