#include <cublas_v2.h>
#include <cudnn.h>
#include <nccl.h>

#include <string>

#include "rowkit.h"

const char* rowkit_libraries() {
  static const std::string text = [] {
    int major = 0;
    int minor = 0;
    int nccl = 0;
    cublasGetProperty(MAJOR_VERSION, &major);
    cublasGetProperty(MINOR_VERSION, &minor);
    ncclGetVersion(&nccl);
    return "cuBLAS " + std::to_string(major) + "." + std::to_string(minor) + ", cuDNN " +
           std::to_string(cudnnGetVersion()) + ", NCCL " + std::to_string(nccl);
  }();
  return text.c_str();
}
