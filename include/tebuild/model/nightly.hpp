#pragma once

#include <string>
#include <string_view>

#include "tebuild/model/target.hpp"

/// Dev versions of the project, and nightlies of torch.
namespace tebuild::model {

/// The value of `torch` that stands for its newest nightly.
inline constexpr const char* newest_nightly = "nightly";

/// Whether a framework's version is `nightly`, or a dated one such as 2.12.0.dev20260301.
bool is_nightly(std::string_view version);
/// The name under which a run settles the nightly of a row's CUDA, such as "torch-cu130".
std::string nightly_key(const Tuple& row);
/// Whether the row's torch is the one that its run settled for `nightly`, and so changes from day to day.
bool follows_nightly(const Target& target);
/// The indexes that have the nightlies for a row, in the order in which they are asked. `option` is
/// --torch-index. An index of releases is taken to have PyTorch's layout, with `nightly/` beside its
/// variants.
Strings nightly_indexes(const Target& target, const std::string& option);

/// The number that a target's `dev_version` gives, or "" if it has none.
std::string dev_number(const Project& project, const Target& target);
/// "1.2.0.dev7" of "1.2.0" or "1.2.0.dev0". With an empty `number`, or no version, the text is unchanged.
std::string with_dev_number(const std::string& version, const std::string& number);
bool is_dev_version(std::string_view version);

}  // namespace tebuild::model
