#include "tebuild/repair/refusals.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/error.hpp"
#include "tebuild/model/templates.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/repair/requirements.hpp"

namespace tebuild::repair {
namespace {

using Refusals = std::vector<Refusal>;

constexpr const char* first_cuda_that_compresses = "12.8";

void judge_companion(const Row& row, Refusals& refusals) {
  const model::Shipping& shipping = row.shipping();
  const bool is_sdist = row.target.recipe->kind == model::WheelKind::sdist;
  const auto refuse_if = [&](bool is_set, const char* key) {
    if (!is_set) return;
    refusals.push_back(
        {key, "",
         fmt::format("`{}` does not apply to {}", key, is_sdist ? "an sdist" : "a pure-Python wheel"),
         fmt::format("remove `{}` from this companion", key)});
  };
  refuse_if(shipping.is_manylinux(), "platform");
  refuse_if(!shipping.libraries.empty(), "libraries");
  refuse_if(shipping.bundle.enabled, "bundle");
  refuse_if(shipping.takes_cuda_from_pip(), "cuda_runtime");
  refuse_if(shipping.pin_framework, "pin_torch");
  refuse_if(shipping.strip, "strip");
  refuse_if(shipping.compress == model::Compression::size, "compress");
  refuse_if(is_sdist && !shipping.requirements.empty(), "requires");
}

void judge_cuda(const Row& row, Refusals& refusals) {
  if (row.cuda.empty()) return;
  const std::string nvcc = row.target.nvcc().empty() ? row.cuda : row.target.nvcc();
  if (row.shipping().compress == model::Compression::size &&
      packaging::numbers_less(nvcc, first_cuda_that_compresses)) {
    refusals.push_back(
        {"compress", "size",
         fmt::format("`compress: size` needs the nvcc of CUDA {} or later, and this row has {}",
                     first_cuda_that_compresses, nvcc),
         fmt::format("move `compress` under `overrides:` with `when: {{cuda: \">={}\"}}`",
                     first_cuda_that_compresses)});
  }
  if (row.shipping().takes_cuda_from_pip() &&
      !wheel::cuda_libraries().front().folders.contains(row.cuda_major())) {
    refusals.push_back(
        {"cuda_runtime", "pip",
         fmt::format("tebuild does not know where pip puts the libraries of CUDA {}", row.cuda),
         "move `cuda_runtime` under `overrides:` for the other rows, and list this row's packages in "
         "`requires`"});
  }
}

void judge_framework(const Row& row, Refusals& refusals) {
  // A row's own image may turn out to have it.
  const bool may_have_one = !row.target.is_core() && row.target.values.has("image");
  if (!row.shipping().pin_framework || !row.framework_version.empty() || may_have_one) return;
  refusals.push_back({"pin_torch", "",
                      fmt::format("`pin_torch` is set, and this row has no {}", row.target.framework().name),
                      "remove `pin_torch`, or move it under `overrides:` with a `when:`"});
}

void judge_requirement(const Row& row, const std::string& written, Refusals& refusals) {
  bool is_known = true;
  std::string text;
  try {
    text = model::expand_with(written, [&](std::string_view name) {
      const auto value = row.names.find(std::string(name));
      is_known = is_known && value != row.names.end();
      return value == row.names.end() ? std::string() : value->second;
    });
  } catch (const Error&) {
    return;  // an unknown filter, which was reported when the file was read
  }
  if (!is_known) return;
  const std::optional<packaging::Requirement> parsed = packaging::parse_requirement(text);
  if (!parsed || printable(text) != text ||
      !std::ranges::all_of(parsed->specifiers, &packaging::Specifier::is_valid)) {
    refusals.push_back({"requires", written,
                        fmt::format("\"{}\" is not a valid requirement", printable(text)),
                        "write each entry of `requires` as pip takes it, such as numpy>=2"});
  } else if (const std::optional<std::string> why = contradiction(row, text)) {
    refusals.push_back(
        {"requires", written, *why, "widen it in `requires`, or move it under `overrides:` with a `when:`"});
  }
}

}  // namespace

std::vector<Refusal> find_refusals(const Row& row) {
  Refusals refusals;
  if (row.target.is_companion()) {
    judge_companion(row, refusals);
  } else {
    judge_cuda(row, refusals);
    judge_framework(row, refusals);
  }
  for (const std::string& requirement : row.shipping().requirements)
    judge_requirement(row, requirement, refusals);
  return refusals;
}

}  // namespace tebuild::repair
