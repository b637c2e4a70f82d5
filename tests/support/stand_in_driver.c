// Stands in for libcuda.so.1, and decides by an image's header as the driver does. It runs no GPU code.
// Its variables are those of stand_in_driver.py.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NO_DEVICE = 100, NO_BINARY = 209, INVALID_PTX = 218, PTX_VERSION = 222, NOT_FOUND = 500 };

static int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
static int device_sm(void) { return setting("STAND_IN_SM", 90); }

int cuInit(unsigned flags) { return setting("STAND_IN_INIT", 0); }
int cuDriverGetVersion(int* version) { return *version = setting("STAND_IN_CUDA", 13000), 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char* name, int size, int device) { return snprintf(name, size, "NVIDIA H100"), 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return *value = attribute == 75 ? device_sm() / 10 : device_sm() % 10, 0;
}
int cuDevicePrimaryCtxRetain(void** context, int device) { return setting("STAND_IN_CONTEXT", 0); }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxSetCurrent(void* context) { return 0; }
int cuModuleUnload(void* module) { return 0; }

int cuGetErrorName(int result, const char** name) {
  *name = result == NO_DEVICE     ? "CUDA_ERROR_NO_DEVICE"
          : result == NO_BINARY   ? "CUDA_ERROR_NO_BINARY_FOR_GPU"
          : result == INVALID_PTX ? "CUDA_ERROR_INVALID_PTX"
          : result == PTX_VERSION ? "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"
          : result == NOT_FOUND   ? "CUDA_ERROR_NOT_FOUND"
                                  : NULL;
  return *name == NULL;
}

static int judge_ptx(const char* text) {
  int major = 0, minor = 0, sm = 0;
  sscanf(strstr(text, ".version"), ".version %d.%d", &major, &minor);
  sscanf(strstr(text, ".target"), ".target sm_%d", &sm);
  if (major * 10 + minor > setting("STAND_IN_PTX", 99)) return PTX_VERSION;
  return sm <= device_sm() ? 0 : INVALID_PTX;
}

static int judge_cubin(const char* image) {
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  const int sm = (header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 : header.e_flags) & 0xff;
  return sm / 10 == device_sm() / 10 && sm <= device_sm() ? setting("STAND_IN_CUBIN", 0) : NO_BINARY;
}

int cuModuleLoadDataEx(void** module, const char* image, unsigned count, int* options, void** values) {
  return memcmp(image, ELFMAG, SELFMAG) == 0 ? judge_cubin(image) : judge_ptx(image);
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  return getenv("STAND_IN_LACKS") && strstr(name, getenv("STAND_IN_LACKS")) ? NOT_FOUND : 0;
}

// A link gives its last input back.
static const char* linked;
int cuLinkCreate_v2(unsigned count, int* options, void** values, void** linker) { return 0; }
int cuLinkAddData_v2(void* linker, int kind, const char* text, ...) { return judge_ptx(linked = text); }
int cuLinkComplete(void* linker, const char** image, size_t* size) {
  return *size = strlen(*image = linked), 0;
}
int cuLinkDestroy(void* linker) { return 0; }
