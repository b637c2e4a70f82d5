#pragma once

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
///
/// A build adds `version`, `platform_tag`, `jobs` and `nvcc_threads`, and corrects `package` and
/// `torch_full` to what it finds.
Variables placeholders(const Project& project, const Target& target);

/// Replaces each `{name}`. Throws on a name that `values` lacks.
std::string expand(std::string_view text, const Variables& values);

/// The name of a target's file on the release. `values` has `version`, without the recipe's local
/// version, and `platform_tag` where that is known; else the recipe's ceiling is assumed.
std::string asset_name(const Target& target, const Variables& values);

}  // namespace tebuild::model
