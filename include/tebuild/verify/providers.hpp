#pragma once

#include <string>
#include <string_view>

#include "tebuild/verify/loader.hpp"

/// What a wheel's requirements bring. Of a wheel that was not given, only its name is known.
namespace tebuild::verify {

class Providers {
 public:
  Providers(const Subject& wheel, const Linkage& linkage);

  /// Whether a requirement brings the library wherever the wheel installs: a given wheel that has it, or by
  /// the table one that was not given.
  bool bring(const std::string& soname) const;
  /// Whether any given wheel has the library, required or not.
  bool is_given(const std::string& soname) const;
  /// Whether the wheel has a core that was not given, and whose own requirements are therefore unknown.
  bool lack_a_core() const;
  /// Whether a wheel that was not given could have a library that this binary needs.
  bool may_have_library(const Binary& one, const std::string& soname) const;
  /// Whether a wheel that was not given could define a symbol, without any binary naming its library.
  bool may_have_symbol(std::string_view symbol) const;

 private:
  bool brings_in(const model::Variables& environment, const std::string& soname) const;
  bool may_be_core(const packaging::Requirement& requirement) const;
  bool has_unseen_namesake(std::string_view name) const;

  const Subject& wheel_;
  const Linkage& linkage_;
  std::vector<packaging::Requirement> unseen_;
  std::map<std::string, SubjectList> holders_;  // by soname
  mutable std::map<std::string, bool> brought_;
};

/// The CUDA major of the wheel, or 0 if it has none or several.
unsigned only_cuda_major(const Subject& wheel);

}  // namespace tebuild::verify
