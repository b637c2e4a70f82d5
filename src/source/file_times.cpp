#include "tebuild/source/file_times.hpp"

#include <algorithm>
#include <array>

#include "tebuild/sys/tar_writer.hpp"

namespace tebuild::source {
namespace {

/// Each is made from the later ones.
enum Stage : int { linked, static_library, object, ptx, text };

/// From the oldest to the newest. The two tiers of build results have a step for each stage.
enum Tier {
  in_build_folder,
  untracked_result,
  tracked_result = untracked_result + int{text} + 1,
  code = tracked_result + int{text},
  untracked_input,
  tracked_input,
  edited_input,
};

constexpr std::int64_t seconds_per_tier = 10'000'000;

bool is_code(std::string_view path) {
  static constexpr auto suffixes = std::to_array<std::string_view>(
      {"c", "cc", "cpp", "cxx", "cu", "cuh", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp", "tcc", "tpp"});
  return std::ranges::find(suffixes, path.substr(path.rfind('.') + 1)) != suffixes.end();
}

Stage stage_of(std::string_view path, std::string_view start) {
  if (start.starts_with("\177ELF") && start.size() > 16) {
    const bool is_relocatable = start[16] == 1;
    return is_relocatable || path.ends_with(".cubin") ? object : linked;
  }
  if (start.starts_with("!<arch>\n") || start.starts_with("!<thin>\n")) return static_library;
  if (start.starts_with("\x50\xED\x55\xBA") || start.starts_with("BC\xC0\xDE"))
    return object;  // fatbin, LLVM
  return start.starts_with("gpch") || path.ends_with(".ptx") ? ptx : text;
}

}  // namespace

FileTimes::FileTimes(const std::vector<SourceFile>& files) {
  for (const SourceFile& file : files) {
    if (file.tracking != SourceFile::Tracking::clean) host_times_.push_back(file.stamp.modified);
    if (file.tracking == SourceFile::Tracking::untracked && is_code(file.path))
      oldest_untracked_code_ = std::min(oldest_untracked_code_, file.stamp.modified);
  }
  std::ranges::sort(host_times_);
  host_times_.erase(std::unique(host_times_.begin(), host_times_.end()), host_times_.end());
}

int FileTimes::tier_of(const SourceFile& file, std::string_view start) const {
  if (file.is_in_build_folder) return in_build_folder;
  if (is_code(file.path)) return code;
  const bool is_tracked = file.tracking != SourceFile::Tracking::untracked;
  const int stage = stage_of(file.path, start);
  if (stage == text && file.tracking == SourceFile::Tracking::changed) return edited_input;
  // Untracked code may have been generated from an earlier state of this file.
  if (stage == text && file.stamp.modified > oldest_untracked_code_)
    return is_tracked ? tracked_input : untracked_input;
  return (is_tracked ? tracked_result : untracked_result) + stage;
}

std::int64_t FileTimes::of(const SourceFile& file, std::string_view start) const {
  const int tier = tier_of(file, start);
  const std::int64_t time = sys::tar_epoch + (tier - code) * seconds_per_tier;
  if (tier == code || file.tracking == SourceFile::Tracking::clean) return time;
  // Within a tier the host's order stays: it is all that tells generated text from its input.
  return time + (std::lower_bound(host_times_.begin(), host_times_.end(), file.stamp.modified) -
                 host_times_.begin());
}

}  // namespace tebuild::source
