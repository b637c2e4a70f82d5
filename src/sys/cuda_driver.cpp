#include "tebuild/sys/cuda_driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::sys {
namespace {

// These values are those of cuda.h.
constexpr int symbol_not_found = 500, compute_capability_major = 75, compute_capability_minor = 76;
constexpr int jit_error_log = 5, jit_error_log_size = 6, jit_input_ptx = 1;

std::string driver_file() {
  const std::string stand_in = environment(stand_in_driver_variable);
  return stand_in.empty() ? "libcuda.so.1" : fs::absolute(stand_in).string();
}

void* driver_library() {
  static void* const handle = dlopen(driver_file().c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle;
}

/// Returns a CUresult. The arguments must have exactly the types that cuda.h gives them.
template <typename... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  void* function = dlsym(driver_library(), name);
  return function == nullptr ? symbol_not_found
                             : reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

std::string result_name(int result) {
  const char* name = nullptr;
  return call_driver("cuGetErrorName", result, &name) == 0 && name != nullptr
             ? name
             : fmt::format("CUDA error {}", result);
}

/// The driver's file is libcuda.so.VERSION, and its soname is a link to that.
std::string version_in_file_name() {
  Dl_info found{};
  if (dladdr(dlsym(driver_library(), "cuInit"), &found) == 0) return "";
  std::error_code absent;
  const std::string name = fs::canonical(found.dli_fname, absent).filename();
  const std::string version(without_prefix(name, {"libcuda.so."}));
  return version != name && version.find('.') == 3 ? version : "";
}

/// Whether this process holds a device of NVIDIA's kernel driver, of WSL's or of Tegra's.
bool holds_gpu_device() {
  std::error_code closed;
  for (const fs::path& descriptor : fs::directory_iterator("/proc/self/fd", closed)) {
    if (matches_any({"/dev/nvidia*", "/dev/dxg", "/dev/nvgpu/*", "/dev/nvhost-*"},
                    fs::read_symlink(descriptor, closed).string()))
      return true;
  }
  return false;
}

GpuDevice describe_device(int ordinal) {
  int device = 0, major = 0, minor = 0;
  std::array<char, 256> name{};
  call_driver("cuDeviceGet", &device, ordinal);
  call_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  call_driver("cuDeviceGetAttribute", &major, compute_capability_major, device);
  call_driver("cuDeviceGetAttribute", &minor, compute_capability_minor, device);
  return {name.data(), static_cast<unsigned>(major * 10 + minor)};
}

CudaDriver ask_driver() {
  if (driver_library() == nullptr) return {.problem = driver_file() + " cannot be loaded"};
  CudaDriver driver{.is_installed = true, .version = version_in_file_name()};
  int cuda = 0, count = 0;
  call_driver("cuDriverGetVersion", &cuda);
  driver.cuda = static_cast<unsigned>(cuda);
  int result = call_driver("cuInit", 0U);
  if (result == 0) result = call_driver("cuDeviceGetCount", &count);
  for (int ordinal = 0; ordinal < count; ++ordinal) driver.devices.push_back(describe_device(ordinal));
  if (driver.devices.empty())
    driver.problem = result == 0 ? "the driver has no device" : "the driver answers " + result_name(result);
  driver.is_stand_in =
      !environment(stand_in_driver_variable).empty() || (!driver.devices.empty() && !holds_gpu_device());
  return driver;
}

/// The options with which the driver's compiler and linker write their errors into `text`.
struct JitLog {
  std::array<char, 2048> text{};
  std::array<int, 2> options = {jit_error_log, jit_error_log_size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes the size in place of a pointer
  std::array<void*, 2> values = {text.data(), reinterpret_cast<void*>(text.size() - 1)};

  LoadAnswer refusal(int result, const Strings& kernels) const {
    return {result_name(result), std::string(trim(text.data())), kernels};
  }
};

std::mutex& context_mutex() {
  static std::mutex mutex;
  return mutex;
}

}  // namespace

std::string CudaDriver::description() const {
  const std::string known = fmt::format("CUDA {}.{}", cuda / 1000, cuda % 1000 / 10);
  return version.empty() ? "for " + known : fmt::format("{} ({})", version, known);
}

const CudaDriver& cuda_driver() {
  static const CudaDriver driver = ask_driver();
  return driver;
}

GpuContext::GpuContext() : turn_(context_mutex()) {
  void* context = nullptr;
  int result = call_driver("cuDeviceGet", &device_, 0);
  if (result == 0) result = call_driver("cuDevicePrimaryCtxRetain", &context, device_);
  if (result == 0) result = call_driver("cuCtxSetCurrent", context);
  if (result != 0) {
    throw Error(ExitCode::environment, "the driver gives no context on the GPU: " + result_name(result),
                "see whether `nvidia-smi` shows the GPU as free and healthy");
  }
}

// The context's memory, and a GPU in exclusive mode, must be free for `test.gpu_command`.
GpuContext::~GpuContext() { call_driver("cuDevicePrimaryCtxRelease_v2", device_); }

LoadAnswer GpuContext::load(std::string_view image, const Strings& kernels) const {
  JitLog log;
  void* module = nullptr;
  if (const int result =
          call_driver("cuModuleLoadDataEx", &module, image.data(), 2U, log.options.data(), log.values.data()))
    return log.refusal(result, kernels);
  LoadAnswer answer;
  // With lazy loading, only this request puts a kernel's code on the GPU.
  for (const std::string& kernel : kernels) {
    void* function = nullptr;
    if (const int result = call_driver("cuModuleGetFunction", &function, module, kernel.c_str())) {
      answer.refusal = result_name(result);
      answer.refused.push_back(kernel);
    }
  }
  call_driver("cuModuleUnload", module);
  return answer;
}

LoadAnswer GpuContext::link_and_load(const Strings& inputs, const Strings& kernels) const {
  JitLog log;
  void* linker = nullptr;
  int result = call_driver("cuLinkCreate_v2", 2U, log.options.data(), log.values.data(), &linker);
  if (result != 0) return log.refusal(result, kernels);
  for (const std::string& input : inputs) {
    if (result != 0) break;
    result = call_driver("cuLinkAddData_v2", linker, jit_input_ptx, input.c_str(), input.size() + 1, "input",
                         0U, nullptr, nullptr);
  }
  const char* cubin = nullptr;
  std::size_t size = 0;
  if (result == 0) result = call_driver("cuLinkComplete", linker, &cubin, &size);
  LoadAnswer answer = result == 0 ? load({cubin, size}, kernels) : log.refusal(result, kernels);
  call_driver("cuLinkDestroy", linker);
  return answer;
}

}  // namespace tebuild::sys
