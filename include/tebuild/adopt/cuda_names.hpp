#pragma once

#include <string_view>

#include "tebuild/model/sm.hpp"

/// What the names in a project's build files say about CUDA.
namespace tebuild::adopt {

/// The lowercase runs of letters and digits.
Strings words_of(std::string_view text);

/// True for FORCE_CUDA, GGML_CUDA or enable-cuda; false for SKIP_CUDA_BUILD or CUDA_HOME.
bool is_cuda_switch(std::string_view name);

/// Whether the text has one of nvcc's options that choose GPUs.
bool chooses_gpus(std::string_view flags);
/// The targets that nvcc's flags name: `arch=compute_90a,code=sm_90a`.
model::SmList gpus_in_flags(std::string_view flags);
/// The targets of a list for torch or CMake: "8.0 9.0+PTX", "80-real;90". None if it has anything else.
model::SmList gpus_in_list(std::string_view list);

}  // namespace tebuild::adopt
