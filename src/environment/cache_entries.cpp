#include "tebuild/environment/cache_entries.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "tebuild/base/error.hpp"
#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/environment/costs.hpp"
#include "tebuild/environment/parallelism.hpp"

namespace tebuild::environment {
namespace {

/// As docker/agent/build/cache_entries.py does. The others are ccache's counters, locks and unfinished files.
bool is_entry_name(const std::string& name) { return name.size() > 24 && !contains(name, "."); }

bool is_plain_file(const fs::directory_entry& entry) {
  std::error_code gone;
  return entry.symlink_status(gone).type() == fs::file_type::regular;
}

std::vector<fs::path> plain_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    if (is_plain_file(entry)) files.push_back(entry);
  }
  return files;
}

bool copy_entry(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  sys::AtomicFile copy(to);
  try {
    sys::read_in_pieces(from, [&](std::string_view piece) { copy.write(piece); });
  } catch (const Error&) {
    if (fs::exists(from)) throw;
    return false;  // a build made room there
  }
  copy.commit();
  return true;
}

void merge_records(const fs::path& from, const fs::path& into) {
  for (const fs::path& file : plain_files_in(from / "costs")) {
    const fs::path own = into / "costs" / file.filename();
    if (const CostRecord record = read_costs(file); record.recorded > read_costs(own).recorded)
      write_costs(own, record);
  }
  for (const fs::path& file : plain_files_in(from / "history"))
    record_history(into / "history" / file.filename(), read_history(file));
}

}  // namespace

CacheEntries entries_in(const fs::path& cache) {
  CacheEntries entries;
  std::error_code absent;
  for (const auto& top : fs::directory_iterator(cache / "ccache", absent)) {
    const std::string name = top.path().filename().string();
    const bool is_ccaches = name.size() == 1 && std::isxdigit(static_cast<unsigned char>(name[0])) != 0;
    if (top.is_symlink() || !top.is_directory() || !(is_ccaches || name == "inputs")) continue;
    for (const auto& entry : fs::recursive_directory_iterator(top)) {
      if (is_plain_file(entry) && is_entry_name(entry.path().filename().string()))
        entries.insert("ccache" / (name / entry.path().lexically_relative(top)));
    }
  }
  return entries;
}

std::size_t merge_cache(const fs::path& from, const fs::path& into, const CacheEntries& except) {
  fs::create_directories(into / model::cache_marker);
  std::size_t added = 0;
  for (const fs::path& entry : entries_in(from)) {
    if (!except.contains(entry) && !fs::exists(into / entry) && copy_entry(from / entry, into / entry))
      ++added;
  }
  // The next build then has ccache count its entries, so that its size limit holds.
  if (added > 0) sys::write_file(into / "ccache/merged", "");
  merge_records(from / "ccache", into / "ccache");
  return added;
}

std::uint64_t trim_cache(const fs::path& cache, std::uint64_t size) {
  if (!fs::exists(cache / model::cache_marker)) return 0;
  std::vector<std::pair<fs::file_time_type, fs::path>> by_use;
  std::error_code gone;
  for (const fs::path& entry : entries_in(cache))
    by_use.emplace_back(fs::last_write_time(cache / entry, gone), cache / entry);
  std::ranges::sort(by_use, std::greater());
  std::uint64_t seen = 0;
  std::uint64_t removed = 0;
  for (const auto& [time, file] : by_use) {
    const std::uintmax_t bytes = fs::file_size(file, gone);
    if (gone) continue;
    seen += bytes;
    if (seen > size && fs::remove(file)) removed += bytes;
  }
  return removed;
}

}  // namespace tebuild::environment
