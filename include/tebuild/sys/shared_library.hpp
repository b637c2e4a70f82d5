#pragma once

#include <string>

#include "tebuild/base/text.hpp"

namespace tebuild::sys {

/// A library that is loaded on first use, because loading it takes longer than `tebuild matrix` takes to
/// run. It stays loaded. `load_all_libraries`, cmake/bundle.cmake and cmake/package.cmake must name it.
class SharedLibrary {
 public:
  /// Loads the first of `names` that exists. `purpose` and `packages` are for the error if none does.
  SharedLibrary(const Strings& names, const std::string& purpose, const std::string& packages);

  template <typename Function>
  Function find(const char* symbol) const {
    return reinterpret_cast<Function>(address_of(symbol));
  }

 private:
  void* address_of(const char* symbol) const;

  std::string name_;
  void* handle_ = nullptr;
};

/// Loads every SharedLibrary, and returns the file of each library in the process.
Strings load_all_libraries();

}  // namespace tebuild::sys
