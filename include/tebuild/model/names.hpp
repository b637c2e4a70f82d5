#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tebuild/model/target.hpp"

/// Every name is derived here, so that `matrix`, `wheel` and `publish` cannot disagree.
namespace tebuild::model {

/// What `{placeholders}` stand for in a target's texts: the row's own keys, and
///
///     id, wheel, project, package   torch-py3.12-…, torch, demo, demo_torch
///     python_tag, abi_tag           cp313, cp313t
///     torch_minor, torch_full       2.11, 2.11.0+cu130 (what torch.__version__ should say)
///     cuda_major, cuda_minor        13, 13.0
///     cuda_tag                      cu130
///     CXX11_ABI                     TRUE (that of the row's torch, unless the row says)
///     sm                            90;100, or empty when the row has none
///     ngc                           26.01, of the image nvcr.io/nvidia/pytorch:26.01-py3
///
/// A build adds `version`, `platform_tag`, `jobs` and `nvcc_threads`, and corrects `package` and
/// `torch_full` to what it finds.
Variables placeholders(const Project& project, const Target& target);

/// One placeholder that follows from a tuple alone.
std::optional<std::string> tuple_placeholder(const Tuple& tuple, std::string_view name);
/// One of `placeholders()`.
std::optional<std::string> placeholder(const Project& project, const Target& target, std::string_view name);
/// The names that `tuple_placeholder()` computes, beside a tuple's own keys.
const Strings& computed_placeholders();
/// The names that only a build can fill in.
const Strings& build_placeholders();

/// Replaces each `{name}` or `{name|filter}`. Throws on a name that `values` lacks.
/// `{{name}}` gives `{name}`; `${name}`, `${{ name }}` and all other braces stay as they are.
std::string expand(std::string_view text, const Variables& values);
using Lookup = std::function<std::string(std::string_view name)>;
std::string expand_with(std::string_view text, const Lookup& lookup);

/// Unique among rows of different values, and valid as the name of an artifact and of a folder.
std::string row_id(const Tuple& values);
std::string core_id(std::string_view wheel, const Tuple& values);

/// The name of a target's file on the release. `values` has `version`, without the recipe's local
/// version, and `platform_tag` where that is known; else a core's ceiling, or plain `linux`.
std::string asset_name(const Target& target, const Variables& values);

}  // namespace tebuild::model
