#pragma once

#include <optional>
#include <string_view>
#include <vector>

/// The little that the checks need to know of a symbol's name. Nothing is demangled, since demanglers
/// are not safe on crafted input.
namespace tebuild::wheel {

/// The namespaces, classes and name: {"c10", "detail", "torchCheckFail"}. It stops at the first thing
/// that is no plain name. A C symbol is one name.
std::vector<std::string_view> qualified_name(std::string_view symbol);
/// Who owns the symbol, by its looks: its outermost namespace, or what stands before an underscore.
std::string_view owner_of(std::string_view symbol);
/// `_GLIBCXX_USE_CXX11_ABI`, if the symbol shows it.
std::optional<bool> cxx11_abi_of(std::string_view symbol);

}  // namespace tebuild::wheel
