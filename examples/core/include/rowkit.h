#pragma once

// Each kernel reads a row-major matrix on the GPU, writes one value a row, and returns a cudaError_t.
extern "C" {

int rowkit_row_sum(const float* matrix, float* sums, int rows, int columns, void* stream);
int rowkit_row_max(const float* matrix, float* maxima, int rows, int columns, void* stream);

/// "cuBLAS 13.1, cuDNN 91900, NCCL 22809", as the loaded libraries report it. Needs no GPU.
const char* rowkit_libraries();
}
