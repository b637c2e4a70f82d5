#include <cub/block/block_reduce.cuh>

#include "rowkit.h"

namespace {

constexpr int block_size = 256;

__global__ void row_sum(const float* matrix, float* sums, int columns) {
  using Reduce = cub::BlockReduce<float, block_size>;
  __shared__ Reduce::TempStorage storage;
  const float* row = matrix + static_cast<size_t>(blockIdx.x) * columns;
  float sum = 0;
  for (int column = threadIdx.x; column < columns; column += block_size) sum += row[column];
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

}  // namespace

int rowkit_row_sum(const float* matrix, float* sums, int rows, int columns, void* stream) {
  row_sum<<<rows, block_size, 0, static_cast<cudaStream_t>(stream)>>>(matrix, sums, columns);
  return cudaGetLastError();
}
