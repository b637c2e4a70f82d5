// Launches the example's two kernels from the library in argv[1], and compares their results with the CPU's.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { rows = 64, columns = 1000 };
typedef int Kernel(const float* matrix, float* results, int row_count, int column_count, void* stream);

static float matrix[rows][columns];

static void require(int error, const char* what) {
  if (error == cudaSuccess) return;
  printf("%s: %s\n", what, cudaGetErrorName(error));
  exit(1);
}

static float sum(float a, float b) { return a + b; }
static float maximum(float a, float b) { return a > b ? a : b; }

static void check(void* library, const char* name, float (*fold)(float, float), const float* on_gpu) {
  float results[rows];
  void* output = NULL;
  require(cudaMalloc(&output, sizeof results), "cudaMalloc");
  require(((Kernel*)dlsym(library, name))(on_gpu, output, rows, columns, NULL), name);
  require(cudaMemcpy(results, output, sizeof results, cudaMemcpyDeviceToHost), name);
  for (int row = 0; row < rows; ++row) {
    float expected = matrix[row][0];
    for (int column = 1; column < columns; ++column) expected = fold(expected, matrix[row][column]);
    if (results[row] == expected) continue;
    printf("%s: row %d is %g instead of %g\n", name, row, results[row], expected);
    exit(1);
  }
  printf("%s: all %d rows are right\n", name, rows);
}

int main(int argc, char** argv) {
  void* library = argc == 2 ? dlopen(argv[1], RTLD_LAZY) : NULL;
  if (library == NULL) {
    printf("%s\n", argc == 2 ? dlerror() : "usage: launch LIBRARY");
    return 2;
  }
  // Small whole numbers add up exactly, in any order.
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) matrix[row][column] = (float)(column * 7 % 101 - row);
  }
  void* on_gpu = NULL;
  require(cudaMalloc(&on_gpu, sizeof matrix), "cudaMalloc");
  require(cudaMemcpy(on_gpu, matrix, sizeof matrix, cudaMemcpyHostToDevice), "cudaMemcpy");
  check(library, "rowkit_row_sum", sum, on_gpu);
  check(library, "rowkit_row_max", maximum, on_gpu);
  return 0;
}
