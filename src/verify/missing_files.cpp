#include "tebuild/verify/missing_files.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "tebuild/binary/unpacker.hpp"
#include "tebuild/wheel/archive.hpp"
#include "tebuild/wheel/layout.hpp"

namespace tebuild::verify {
namespace {

using Names = std::set<std::string>;
using source::SourceFile;

const Strings gpu_code_files = {"*.cu", "*.cuh", "*.ptx", "*.cubin", "*.fatbin", "*.cl"};
const Strings files_that_include = {"*.cu", "*.cuh", "*.h", "*.hpp", "*.inl"};
const Strings data_files = {"*.json", "*.jinja", "*.j2"};
const Strings build_scripts = {"CMakeLists.txt", "*.cmake", "meson.build", "Makefile", "*.mk"};
const Strings files_for_developers = {".*",       "setup.py", "conftest.py", "test_*",
                                      "*_test.*", "README*",  "*.toml"};
const Strings folders_for_developers = {".*",      "bench",    "benchmark", "benchmarks", "doc",  "docs",
                                        "example", "examples", "test",      "testing",    "tests"};
constexpr std::uint64_t largest_text = 4 << 20;

/// The folder of a path with its final slash, or "".
std::string folder_part(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }
std::string name_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Adds the words of a text that look like the names of files. With `ends`, only those before one of these.
void add_file_names(std::string_view text, Names& names, std::string_view ends = {}) {
  const auto is_in_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  for (auto start = text.begin(); start != text.end();) {
    const auto end = std::find_if_not(start, text.end(), is_in_name);
    const std::string_view word(start, end);
    const bool is_closed = ends.empty() || (end != text.end() && ends.find(*end) != std::string_view::npos);
    if (is_closed && contains(word, ".")) names.emplace(word);
    start = std::find_if(end, text.end(), is_in_name);
  }
}

/// The files that some wheels put into site-packages.
struct InstalledFiles {
  std::map<std::string, std::uint64_t> sizes;                // by path
  std::set<std::pair<std::string, std::uint64_t>> contents;  // name and size

  void add(const wheel::Archive& archive) {
    for (const binary::ZipMember& member : archive.zip().members()) {
      const std::string path = wheel::installed_path(member.name);
      if (member.size > 0) contents.emplace(name_part(member.name), member.size);
      if (path.starts_with(wheel::site_packages) && !member.name.ends_with('/'))
        sizes[path.substr(wheel::site_packages.size())] = member.size;
    }
  }

  bool has_path_like(const std::string& start) const {
    const auto next = sizes.lower_bound(start);
    return next != sizes.end() && next->first.starts_with(start);
  }

  /// The outermost regular packages, and the top-level folders that have none. Each ends with a slash.
  Names packages() const {
    Names regular;
    Names found;
    for (const auto& [path, size] : sizes) {
      if (path.ends_with("/__init__.py")) regular.insert(folder_part(path));
    }
    for (const std::string& folder : regular) {
      if (found.empty() || !folder.starts_with(*found.rbegin())) found.insert(folder);
    }
    for (const auto& [path, size] : sizes) {
      const std::string top = path.substr(0, path.find('/') + 1);
      const auto inner = regular.lower_bound(top);
      if (!top.empty() && path.ends_with(".py") && (inner == regular.end() || !inner->starts_with(top)))
        found.insert(top);
    }
    return found;
  }
};

/// The names of files that the wheel's own code has, and that none of its members has.
struct NamedFiles {
  Names included;   // between quotes, as the project's own headers are
  Names mentioned;  // in a string of Python, or between angle brackets

  explicit NamedFiles(const wheel::Archive& archive) {
    for (const binary::ZipMember& member : archive.zip().members()) {
      const bool is_python = member.name.ends_with(".py");
      if (member.size > largest_text || (!is_python && !matches_any(files_that_include, member.name)))
        continue;
      std::string text;
      binary::Unpacker(archive.zip(), member).stream([&](std::string_view bytes) { text += bytes; });
      add_file_names(text, mentioned, is_python ? "\"'" : ">");
      if (!is_python) add_file_names(text, included, "\"");
    }
    for (const binary::ZipMember& member : archive.zip().members()) {
      included.erase(name_part(member.name));
      mentioned.erase(name_part(member.name));
    }
  }
};

/// The source's files by their names, and what the build is seen to have used of them.
class SourceFiles {
 public:
  explicit SourceFiles(const WheelOrigin& origin) : origin_(origin) {
    for (const SourceFile& file : origin.source.files) {
      if (file.type == SourceFile::Type::file || file.type == SourceFile::Type::executable)
        by_name_[name_part(file.path)].push_back(&file);
    }
  }

  bool has(const std::string& path) const {
    return std::ranges::count(named(name_part(path)), path, &SourceFile::path) > 0;
  }

  /// The folder with most of the package's files, or "". One of another name must have its very __init__.py.
  std::string folder_of(const std::string& package, const InstalledFiles& wheel) const {
    const std::string name = "/" + name_part(package.substr(0, package.size() - 1)) + "/";
    std::map<std::string, int> votes;
    for (const auto& [path, size] : wheel.sizes) {
      if (!path.starts_with(package)) continue;
      const std::string end = path.substr(package.size() - 1);
      for (const SourceFile* file : named(name_part(path))) {
        if (!file->path.ends_with(end)) continue;
        const std::string folder = file->path.substr(0, file->path.size() - end.size() + 1);
        const bool is_same = end == "/__init__.py" && size > 0 && std::cmp_equal(size, file->stamp.size);
        if (is_same || ("/" + folder).ends_with(name)) votes[folder] += is_same ? 2 : 1;
      }
    }
    const auto merit = [&](const auto& vote) {
      return std::tuple(vote.second, vote.first.starts_with(origin_.directory), -std::ssize(vote.first));
    };
    return votes.empty() ? "" : std::ranges::max_element(votes, {}, merit)->first;
  }

  /// Reads the compiled files and what they include, and the build scripts, which may embed a file as text.
  void trace_build() {
    std::vector<const SourceFile*> pending;
    for (const std::string& source : origin_.compiled) {
      std::vector<const SourceFile*> files = named(name_part(source));
      const std::string end = "/" + std::string(without_prefix(source, {"/repository/"}));
      const auto is_other = [&](const SourceFile* file) { return !("/" + file->path).ends_with(end); };
      // If no path agrees, the build compiled a copy.
      if (!std::ranges::all_of(files, is_other)) std::erase_if(files, is_other);
      compiled_generated_code_ = compiled_generated_code_ || (files.empty() && source.ends_with(".cu"));
      for (const SourceFile* file : files) compiled_.insert(file->path);
      pending.insert(pending.end(), files.begin(), files.end());
    }
    while (!pending.empty()) {
      Names included;
      add_names_in(*pending.back(), {"include", "incbin", "embed"}, included);
      pending.pop_back();
      for (const std::string& name : included) {
        if (used_names_.insert(name).second) std::ranges::copy(named(name), std::back_inserter(pending));
      }
    }
    for (const auto& [name, files] : by_name_) {
      if (!matches_any(build_scripts, name)) continue;
      for (const SourceFile* file : files) add_names_in(*file, {"."}, used_names_);
    }
  }

  bool was_used(const std::string& path) const {
    return compiled_.contains(path) || used_names_.contains(name_part(path)) ||
           (compiled_generated_code_ && path.ends_with(".cuh"));
  }

  /// Such a folder, like `csrc`, has the generators and the data of the build.
  bool is_for_compiling(const std::string& folder) const {
    const auto next = compiled_.lower_bound(folder);
    return next != compiled_.end() && next->starts_with(folder) && !has(folder + "__init__.py");
  }

 private:
  const std::vector<const SourceFile*>& named(const std::string& name) const {
    static const std::vector<const SourceFile*> none;
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? none : found->second;
  }

  void add_names_in(const SourceFile& file, const Strings& keywords, Names& names) const {
    std::ifstream stream(origin_.source.place_of(file));
    for (std::string line; std::getline(stream, line);) {
      if (contains_any(line, keywords)) add_file_names(line, names);
    }
  }

  const WheelOrigin& origin_;
  std::map<std::string, std::vector<const SourceFile*>> by_name_;
  Names compiled_;    // paths
  Names used_names_;  // without their folders
  bool compiled_generated_code_ = false;
};

/// Whether a file below `top` is the project's own, and for its users.
bool is_part_of_package(const SourceFile& file, const std::string& top, const SourceFiles& files,
                        const source::Listing& listing) {
  const bool is_tracked = listing.repositories.empty() || file.tracking != SourceFile::Tracking::untracked;
  if (!is_tracked || !files.has(file.path) || matches_any(files_for_developers, name_part(file.path)))
    return false;
  std::string folder = top;
  Strings names = split(file.path.substr(top.size()), '/');
  names.pop_back();
  return std::ranges::none_of(names, [&](const std::string& name) {
    folder += name + "/";
    return matches_any(folders_for_developers, name) || listing.repositories.contains(folder) ||
           files.has(folder + "setup.py") || files.has(folder + "pyproject.toml");
  });
}

bool is_needed_at_run_time(const std::string& path, const SourceFiles& files, const NamedFiles& named,
                           const WheelOrigin& origin) {
  const std::string name = name_part(path);
  if (named.included.contains(name)) return true;
  if (path.ends_with(".py")) return !files.is_for_compiling(folder_part(path));
  if (files.was_used(path)) return false;
  if (named.mentioned.contains(name)) return true;
  if (matches_any(gpu_code_files, name)) return origin.has_all_gpu_code;
  return matches_any(data_files, name) && !files.is_for_compiling(folder_part(path));
}

}  // namespace

void check_missing_files(const fs::path& wheel, const WheelOrigin& origin, wheel::Report& report) {
  const wheel::Archive archive(wheel);
  InstalledFiles own;
  own.add(archive);
  InstalledFiles all = own;
  for (const fs::path& need : origin.needs) all.add(wheel::Archive(need));

  SourceFiles files(origin);
  std::map<std::string, std::string> absent;  // the path that it would have in the wheel → that in the source
  for (const std::string& package : own.packages()) {
    const std::string top = files.folder_of(package, own);
    for (const SourceFile& file : origin.source.files) {
      if (top.empty() || !file.path.starts_with(top)) continue;
      const std::string path = package + file.path.substr(top.size());
      // A module may have been compiled, and any file may have been installed in another folder.
      const std::string stem = path.substr(0, path.size() - 2);
      const bool is_compiled = path.ends_with(".py") &&
                               (all.has_path_like(stem + "cpython-") || all.has_path_like(stem + "abi3.") ||
                                all.sizes.contains(stem + "so") || all.sizes.contains(path + "c"));
      const bool is_moved =
          !path.ends_with(".py") && all.contents.contains({name_part(path), file.stamp.size});
      if (!all.sizes.contains(path) && !is_compiled && !is_moved &&
          is_part_of_package(file, top, files, origin.source))
        absent[path] = file.path;
    }
  }
  if (absent.empty()) return;

  files.trace_build();
  const NamedFiles named(archive);
  for (const auto& [path, in_source] : absent) {
    if (!is_needed_at_run_time(in_source, files, named, origin)) continue;
    const bool is_module = path.ends_with(".py");
    report.add("missing-files",
               path + " is in the source's package, and " +
                   (is_module ? "not in the wheel" : "was neither compiled nor put into the wheel"),
               is_module ? "add its package to the backend's `packages`"
                         : "add it to the backend's package data, or to MANIFEST.in",
               {is_module ? "module" : "data", "", path});
  }
}

}  // namespace tebuild::verify
