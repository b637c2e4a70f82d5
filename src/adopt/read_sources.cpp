#include <algorithm>
#include <set>

#include "tebuild/adopt/readers.hpp"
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

void note_library(const std::string& header, ProjectSurvey& survey) {
  if (header == "omp.h") survey.uses_openmp = true;
  if (const std::string library = model::library_of(header); !library.empty())
    survey.libraries.insert(library);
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

/// A library is optional where its header is included under a condition that names it: `#ifdef USE_NCCL`.
void read_includes(const std::string& text, bool is_own, const std::set<std::string>& own_names,
                   ProjectSurvey& survey) {
  Strings conditions;
  for (const std::string& whole_line : split(text, '\n')) {
    if (!trim(whole_line).starts_with('#')) continue;
    const std::string_view line = trim(trim(whole_line).substr(1));
    if (line.starts_with("if")) conditions.push_back(line.starts_with("ifndef") ? "" : lowercase(line));
    if (line.starts_with("endif") && !conditions.empty()) conditions.pop_back();
    const std::size_t start = line.find_first_of("<\"");
    if (!line.starts_with("include") || start == std::string_view::npos) continue;
    const std::string header(line.substr(start + 1, line.find_first_of(">\"", start + 1) - start - 1));
    if (own_names.contains(header)) continue;
    if (header == "cuda.h" || header.starts_with("cuda_runtime")) survey.uses_cuda = true;
    // Most of a vendored project is optional, and its build does without what is missing.
    if (is_own || header == "omp.h") note_library(header, survey);
    const std::string component = model::component_of(header);
    note_framework_header(header, survey);
    if (!component.empty()) note_component(survey, header, contains(join(conditions, " "), component));
  }
}

}  // namespace

bool has_native_sources(const ProjectFiles& files) { return std::ranges::any_of(files.all(), is_compiled); }

bool has_own_kernels(const ProjectFiles& files) {
  return std::ranges::any_of(
      files.all(), [](const fs::path& file) { return file.extension() == ".cu" && !is_vendored(file); });
}

void read_sources(const ProjectFiles& files, ProjectSurvey& survey) {
  std::set<std::string> own_names;
  for (const fs::path& file : files.all()) own_names.insert(file.filename().string());
  bool defines_module = false;
  bool defines_library = false;
  for (const fs::path& file : files.all()) {
    if ((!is_compiled(file) && !is_header(file)) || (is_vendored(file) && !survey.builds_vendored_kernels))
      continue;
    const std::string text = files.text_of(file);
    read_includes(text, !is_vendored(file), own_names, survey);
    defines_module =
        defines_module || file.extension() == ".pyx" ||
        contains_any(text, {"PYBIND11_MODULE", "NB_MODULE", "PYTHON_MODULE", "PyInit_", "PyModuleDef"});
    defines_library = defines_library || contains_any(text, {"extern \"C\"", "_LIBRARY(",
                                                             "_LIBRARY_FRAGMENT(", "RegisterOperators"});
  }
  // Such an extension is loaded with ctypes or by its framework, and cannot be imported.
  if (defines_library && !defines_module) survey.imports.clear();
  const auto is_kernel = [](const fs::path& file) { return file.extension() == ".cu"; };
  if (survey.has_kernels && std::ranges::none_of(files.all(), is_kernel))
    survey.warnings.emplace_back(
        "setup.py names .cu files, and there are none: is the sdist or checkout complete?");
  survey.has_kernels = survey.has_kernels || survey.builds_vendored_kernels || has_own_kernels(files);
  survey.uses_cuda = survey.uses_cuda || survey.has_kernels || !survey.cuda_components.empty();
}

}  // namespace tebuild::adopt
