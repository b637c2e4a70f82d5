#pragma once

#include <string>
#include <string_view>

/// The versions of Python, CUDA and glibc stay text, since 3.10 is not 3.1. These read their numbers.
/// For the version of a package, see version.hpp.
namespace tebuild::packaging {

bool is_number(std::string_view text);
/// Digits and single dots between them, and nothing else.
bool is_dotted_number(std::string_view text);

/// Negative, zero or positive, number by number. Missing numbers count as 0; a suffix is ignored.
int compare_numbers(std::string_view left, std::string_view right);
bool numbers_less(std::string_view left, std::string_view right);
/// 2.11 is a prefix of 2.11 and of 2.11.0, and 2.1 of neither.
bool has_version_prefix(std::string_view version, std::string_view prefix);

/// The first `count` numbers, or as many as there are: "3.13" of "3.13t".
std::string leading_numbers(std::string_view version, int count);
inline std::string major_version(std::string_view version) { return leading_numbers(version, 1); }
inline std::string minor_version(std::string_view version) { return leading_numbers(version, 2); }
/// "2.10.0" of "2.10", as pip reads it. Other versions are unchanged.
std::string with_patch(std::string_view version);

}  // namespace tebuild::packaging
