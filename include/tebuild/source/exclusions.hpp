#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "tebuild/base/text.hpp"

namespace tebuild::source {

struct LeftOut {
  std::string path;
  std::string reason;
};

/// What a run asks to leave out of every source.
struct ExclusionRules {
  Strings patterns;  // `project.exclude`
  fs::path out;
  Strings target_ids;  // the folders in `out`
  fs::path cache;
};

/// `*`, `?` and `[]` match within one name, and `**` any number of folders.
bool matches_pattern(std::string_view pattern, std::string_view path);

/// Decides which paths stay out of one snapshot. Paths start at `top`, and patterns at `top`/`prefix`.
class Exclusions {
 public:
  Exclusions(const ExclusionRules& rules, fs::path top, std::string prefix);

  /// The path itself or the outermost folder above it that is left out, or nullptr. Only `project.exclude`
  /// applies to what git tracks.
  const LeftOut* of(const std::string& path, bool is_folder, bool is_tracked);
  /// Whether a build system writes its results to a folder above `path`.
  bool is_in_build_folder(const std::string& path);
  /// `out` then holds the project's files too.
  void note_tracked(const std::string& path);

 private:
  const char* reason_for(const std::string& path, bool is_folder, bool is_tracked) const;
  const char* reason_for_folder(const std::string& path) const;

  Strings patterns_;
  Strings target_ids_;
  fs::path top_;
  std::string prefix_;
  std::string out_;
  std::string out_link_;  // `out` as it was named, which may be a link
  std::string cache_;
  bool out_is_shared_ = false;
  LeftOut last_;
  std::map<std::pair<std::string, bool>, LeftOut>
      folders_;  // by path and `is_tracked`; no reason if it stays
  std::map<std::string, bool> build_folders_;
};

}  // namespace tebuild::source
