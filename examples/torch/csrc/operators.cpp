#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

#include "rowkit.h"

namespace {

template <auto kernel>
at::Tensor reduce_rows(const at::Tensor& input) {
  TORCH_CHECK(input.size(1) > 0 && input.dim() == 2, "rowkit needs a matrix with columns, not ",
              input.sizes());
  TORCH_CHECK(input.is_cuda(), "rowkit needs a CUDA tensor, not one on ", input.device());
  const c10::cuda::CUDAGuard guard(input.device());
  const at::Tensor matrix = input.contiguous();
  at::Tensor result = matrix.new_empty({matrix.size(0)});
  if (result.numel() == 0) return result;
  C10_CUDA_CHECK(
      static_cast<cudaError_t>(kernel(matrix.data_ptr<float>(), result.data_ptr<float>(), matrix.size(0),
                                      matrix.size(1), c10::cuda::getCurrentCUDAStream().stream())));
  return result;
}

}  // namespace

TORCH_LIBRARY(rowkit, library) {
  library.def("row_sum", &reduce_rows<rowkit_row_sum>);
  library.def("row_max", &reduce_rows<rowkit_row_max>);
}
