#include "tebuild/source/file_times.hpp"

#include <algorithm>

#include "tebuild/sys/tar_writer.hpp"

namespace tebuild::source {
namespace {

/// Each is made from the later ones.
enum Stage : int { stamp, linked, static_library, object, ptx, text };

/// From the oldest to the newest. The two tiers of build results have a step for each stage.
enum Tier {
  in_build_folder,
  untracked_result,
  tracked_result = untracked_result + int{text},
  source_text = tracked_result + int{text},
};

constexpr std::int64_t seconds_per_tier = 10'000'000;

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

int tier_of(const SourceFile& file, std::string_view start) {
  if (file.is_in_build_folder) return in_build_folder;
  if (file.tracking != SourceFile::Tracking::untracked)
    return tracked_result + int{stage_of(file.path, start)};
  const Stage stage = start.empty() ? stamp : stage_of(file.path, start);
  return stage == text ? source_text : untracked_result + int{stage};
}

}  // namespace

FileTimes::FileTimes(const Listing& listing) : has_git_(!listing.repositories.empty()) {
  for (const SourceFile& file : listing.files) {
    if (file.tracking != SourceFile::Tracking::clean) host_times_.push_back(file.stamp.modified);
  }
  std::ranges::sort(host_times_);
  host_times_.erase(std::unique(host_times_.begin(), host_times_.end()), host_times_.end());
}

std::int64_t FileTimes::of(const SourceFile& file, std::string_view start) {
  const int tier = tier_of(file, start);
  // The place among `host_times_`, which is odd for a time that is one of them.
  const auto [first, end] = std::ranges::equal_range(host_times_, file.stamp.modified);
  const std::int64_t place = (first - host_times_.begin()) + (end - host_times_.begin());
  return apart_from_copies(file, start, sys::tar_epoch + (tier - source_text) * seconds_per_tier + place);
}

// gcc takes two `#pragma once` headers with the same text and the same second for one file. In a checkout,
// equal seconds are chance, so copies always differ.
std::int64_t FileTimes::apart_from_copies(const SourceFile& file, std::string_view start, std::int64_t time) {
  if (!contains(start, "pragma") || !contains(start, "once")) return time;
  auto& copies = copies_[std::hash<std::string_view>()(start)];
  const std::int64_t second = has_git_ ? std::ssize(copies) : file.stamp.modified / 1'000'000'000;
  if (copies.contains(second)) return copies.at(second);
  while (std::ranges::any_of(copies, [&](const auto& copy) { return copy.second == time; })) ++time;
  return copies[second] = time;
}

}  // namespace tebuild::source
