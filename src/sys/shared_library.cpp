#include "tebuild/sys/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/libarchive.hpp"
#include "tebuild/sys/libcurl.hpp"

namespace tebuild::sys {

SharedLibrary::SharedLibrary(const Strings& names, const std::string& purpose, const std::string& packages) {
  for (const std::string& name : names) {
    name_ = name;
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  throw Error(ExitCode::environment,
              fmt::format("cannot load {}, which tebuild needs to {}", names.front(), purpose),
              "install the package " + packages);
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw Error(ExitCode::environment, fmt::format("{} has no {}", name_, symbol));
  return address;
}

Strings load_all_libraries() {
  libarchive();
  libcurl();
  Strings files;
  const auto note = [](dl_phdr_info* library, std::size_t, void* all) {
    if (library->dlpi_name[0] == '/') static_cast<Strings*>(all)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &files);
  return files;
}

}  // namespace tebuild::sys
