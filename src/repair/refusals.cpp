#include "tebuild/repair/row.hpp"

#include <fmt/core.h>

#include "tebuild/model/templates.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::repair {
namespace {

using Refusals = std::vector<Refusal>;

constexpr const char* first_cuda_that_compresses = "12.8";

void judge_cuda(const Row& row, Refusals& refusals) {
  if (row.cuda.empty()) return;
  const std::string nvcc = row.target.nvcc().empty() ? row.cuda : row.target.nvcc();
  if (row.shipping().compress == model::Compression::size &&
      packaging::numbers_less(nvcc, first_cuda_that_compresses)) {
    refusals.push_back(
        {row.target.recipe->place_of("compress"),
         fmt::format("`compress: size` needs the nvcc of CUDA {} or later, and this row has {}",
                     first_cuda_that_compresses, nvcc),
         fmt::format("move `compress` under `overrides:` with `when: {{cuda: \">={}\"}}`",
                     first_cuda_that_compresses)});
  }
  if (row.shipping().takes_cuda_from_pip() &&
      !wheel::cuda_libraries().front().folders.contains(row.cuda_major())) {
    refusals.push_back(
        {row.target.recipe->place_of("cuda_runtime"),
         fmt::format("tebuild does not know where pip puts the libraries of CUDA {}", row.cuda),
         "move `cuda_runtime` under `overrides:` for the other rows, and list this row's packages in "
         "`requires`"});
  }
}

void judge_framework(const Row& row, Refusals& refusals) {
  // A row's own image may turn out to have it.
  const bool may_have_one = !row.target.is_core() && row.target.values.has("image");
  if (!row.shipping().pin_framework || !row.framework_version.empty() || may_have_one) return;
  refusals.push_back({row.target.recipe->place_of("pin_torch"),
                      fmt::format("`pin_torch` is set, and this row has no {}", row.target.framework().name),
                      "remove `pin_torch`, or move it under `overrides:` with a `when:`"});
}

}  // namespace

std::vector<Refusal> find_refusals(const Row& row) {
  Refusals refusals;
  if (!row.target.is_companion()) {
    judge_cuda(row, refusals);
    judge_framework(row, refusals);
  }
  if (row.shipping().debug_symbols && !row.shipping().strip) {
    refusals.push_back({row.target.recipe->place_of("debug_symbols"),
                        "`debug_symbols` keeps what `strip` removes, and this row is not stripped",
                        "add `strip: true`"});
  }
  for (const model::Template& written : row.shipping().requirements) {
    if (const std::optional<std::string> why = contradiction(row, written.expand_known(row.names)))
      refusals.push_back(
          {written.where(), *why, "widen it in `requires`, or move it under `overrides:` with a `when:`"});
  }
  return refusals;
}

}  // namespace tebuild::repair
