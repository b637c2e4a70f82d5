#include "tebuild/source/listing.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>

namespace tebuild::source {
namespace {

std::int64_t nanoseconds(const timespec& time) {
  return time.tv_sec * std::int64_t{1'000'000'000} + time.tv_nsec;
}

bool leads_outside(const fs::path& relative) { return relative.is_absolute() || *relative.begin() == ".."; }

[[noreturn]] void refuse_link(const Listing& listing, const std::string& link, const fs::path& target) {
  throw Error(fmt::format("the link {} leaves the source: the build would not get {}",
                          printable((listing.top / link).string()), printable(target.string())),
              "replace it with a copy, " + listing.or_exclude(link));
}

}  // namespace

FileStamp::FileStamp(const struct stat& status)
    : size(status.st_size),
      modified(nanoseconds(status.st_mtim)),
      changed(nanoseconds(status.st_ctim)),
      inode(status.st_ino) {}

std::int64_t FileStamp::now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string Listing::place_of(const SourceFile& file) const {
  if (patched.contains(file.path)) return (patched_files->path() / file.path).string();
  return (file.is_sparse ? sparse_files->path() : top).native() + "/" + file.path;
}

const SourceFile* Listing::find(const std::string& path) const {
  const auto first_from = [&](const std::string& start) {
    return std::partition_point(files.begin(), files.end(),
                                [&](const SourceFile& file) { return file.path < start; });
  };
  if (const auto same = first_from(path); same != files.end() && same->path == path) return &*same;
  const auto inside = first_from(path + "/");
  return inside != files.end() && inside->path.starts_with(path + "/") ? &*inside : nullptr;
}

std::string Listing::from_source(const std::string& path) const {
  return (top / path).lexically_relative(top / prefix).string();
}

std::string Listing::or_exclude(const std::string& path) const {
  return fmt::format("or add {} to `project.exclude`", printable(from_source(path)));
}

std::optional<std::string> resolve_link(const Listing& listing, SourceFile& link) {
  const fs::path folder = (listing.top / link.path).parent_path();
  std::error_code loop;
  const fs::path real = (fs::weakly_canonical(folder / link.link_target, loop) / "").parent_path();
  if (loop) return std::nullopt;
  const fs::path target = real.lexically_relative(listing.top);
  if (leads_outside(target)) {
    if (fs::exists(real, loop)) refuse_link(listing, link.path, real);
    return std::nullopt;
  }
  const fs::path written = (fs::path(link.path).parent_path() / link.link_target).lexically_normal();
  const bool stays_in_source =
      !leads_outside(written) && (written.string() + "/").starts_with(listing.prefix);
  if (!stays_in_source && written != target && written != target / "")
    link.link_target = real.lexically_relative(folder).string();
  return target == "." ? "" : target.string();
}

void check_link_target(Listing& listing, const std::string& link, const std::string& target) {
  if (target.empty() || listing.find(target) != nullptr || !fs::exists(listing.top / target)) return;
  if (!target.starts_with(listing.prefix)) refuse_link(listing, link, listing.top / target);
  listing.warnings.push_back(
      fmt::format("the link {} leads to {}, which the build does not get; --dry-run says why",
                  printable(listing.from_source(link)), printable(listing.from_source(target))));
}

}  // namespace tebuild::source
