#include <cfloat>

#include "rowkit.h"

namespace {

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xffffffff;

__device__ float warp_max(float value) {
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
  // sm_100a reduces floats across a warp in one instruction.
  asm volatile("redux.sync.max.f32 %0, %0, %1;" : "+f"(value) : "r"(all_lanes));
#else
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
    value = fmaxf(value, __shfl_xor_sync(all_lanes, value, distance));
  }
#endif
  return value;
}

__global__ void row_max(const float* matrix, float* maxima, int columns) {
  const float* row = matrix + static_cast<size_t>(blockIdx.x) * columns;
  float largest = -FLT_MAX;
  for (int column = threadIdx.x; column < columns; column += warp_size) largest = fmaxf(largest, row[column]);
  largest = warp_max(largest);
  if (threadIdx.x == 0) maxima[blockIdx.x] = largest;
}

}  // namespace

int rowkit_row_max(const float* matrix, float* maxima, int rows, int columns, void* stream) {
  row_max<<<rows, warp_size, 0, static_cast<cudaStream_t>(stream)>>>(matrix, maxima, columns);
  return cudaGetLastError();
}
