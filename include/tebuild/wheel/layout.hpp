#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tebuild/wheel/scan.hpp"

/// Where an installer puts a wheel's members. All paths are absolute, in an imagined environment at /env.
namespace tebuild::wheel {

inline constexpr std::string_view environment_folder = "/env/";
inline constexpr std::string_view site_packages = "/env/lib/python/site-packages/";
inline constexpr std::string_view headers_folder = "/env/include/";

/// The installed path of a member. With a `python` such as "3.13t", the path has that Python's own folder.
/// Without one, the folders of all Pythons count as the same.
std::string installed_path(std::string_view member, std::string_view python = {});
/// The folder of `installed_path(member)`, with a final slash.
std::string installed_folder(std::string_view member);
/// A path that a binary looks in, in the form that `installed_path` gives.
std::string normal_path(const std::string& path);

/// What follows `$ORIGIN` at the start of a path. A path that does not start so gives nothing.
std::optional<std::string> after_origin(const std::string& path);
/// The folders inside the environment that the binary's own RPATH names, each with a final slash.
Strings search_folders(const Binary& one);
/// The RPATH entry with which the binary reaches `folder`, such as "$ORIGIN/../torch/lib".
std::string rpath_entry_for(const Binary& one, const std::string& folder);

}  // namespace tebuild::wheel
