#pragma once

#include <string_view>

#include "tebuild/model/sm.hpp"

/// What the names and values of a project's variables and options say about CUDA.
namespace tebuild::agent {

/// The lowercase runs of letters and digits.
Strings words_of(std::string_view text);
/// Whether one of those is in this list of data/project-names.json.
bool has_word_of(std::string_view text, const char* list);

/// True for FORCE_CUDA, GGML_CUDA or enable-cuda; false for SKIP_CUDA_BUILD or CUDA_HOME.
bool is_switch_for(std::string_view subject, std::string_view name);
/// True for SKIP_CUDA_BUILD, NO_GPU or CPU_ONLY.
bool is_switch_against_cuda(std::string_view name);

/// The targets of a list for torch or CMake: "8.0 9.0+PTX", "80-real;90". None if it has anything else.
model::SmList gpus_in_list(std::string_view list);

}  // namespace tebuild::agent
