#include "tebuild/source/patching.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "tebuild/source/git.hpp"

namespace tebuild::source {
namespace {

/// Where a patch's paths start.
struct PatchBase {
  std::string strip;   // git's option for the leading folders, such as a/ and b/
  std::string prefix;  // from the listing's top
  Strings paths;       // of the files that it touches, from the listing's top
};

/// The line of the patch at which a hunk starts, and a description of it. git names a hunk by its file and
/// the line of that file at which it belongs.
std::pair<std::size_t, std::string> find_hunk(const std::string& text, const std::string& file,
                                              const std::string& start) {
  const Strings lines = split(text, '\n');
  bool is_its_file = false;
  int number = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    if (line.starts_with("--- ") && i + 1 < lines.size() && lines[i + 1].starts_with("+++ ")) {
      is_its_file = contains(line + lines[i + 1], file);
      number = 0;
    }
    if (!is_its_file || !line.starts_with("@@ -")) continue;
    ++number;
    if (line.substr(4, line.find_first_of(", ", 4) - 4) == start)
      return {i + 1, fmt::format("hunk {} ({})", number, line.substr(0, line.find("@@", 2) + 2))};
  }
  return {0, "the hunk at line " + start};
}

class Patcher {
 public:
  Patcher(Listing& listing, const std::string& source) : listing_(listing), source_(source) {
    listing_.patched_files = std::make_shared<const sys::TemporaryFolder>();
  }

  void apply(const model::Patch& patch) {
    if (patch.text.empty()) {
      throw Error(fmt::format("the patch {} does not exist, or is empty", printable(patch.name)),
                  "correct `patches`, whose paths start at the release file");
    }
    sys::write_file(input_.path() / "patch", patch.text);
    const PatchBase base = base_of(patch);
    for (const std::string& path : base.paths) copy_once(path);
    if (const sys::ProcessResult result = git_apply(base, {}); !result.ok()) refuse(patch, base, result.err);
  }

  /// The patched files are newer than all others, as they would be on the host.
  void list_results() {
    std::erase_if(listing_.files,
                  [&](const SourceFile& file) { return listing_.patched.contains(file.path); });
    const std::int64_t now = FileStamp::now();
    const timespec times[] = {{now / 1'000'000'000 + 1, 0}, {now / 1'000'000'000 + 1, 0}};
    for (const std::string& path : listing_.patched) {
      note_in_repository(path);
      const fs::path copy = listing_.patched_files->path() / path;
      struct stat status {};
      if (utimensat(AT_FDCWD, copy.c_str(), times, AT_SYMLINK_NOFOLLOW) != 0 ||
          lstat(copy.c_str(), &status) != 0 || S_ISDIR(status.st_mode))
        continue;
      using enum SourceFile::Type;
      listing_.files.push_back({.path = path,
                                .type = S_ISLNK(status.st_mode)           ? link
                                        : (status.st_mode & S_IXUSR) != 0 ? executable
                                                                          : file,
                                .tracking = SourceFile::Tracking::changed,
                                .link_target = S_ISLNK(status.st_mode) ? fs::read_symlink(copy).string() : "",
                                .stamp = FileStamp(status)});
    }
    std::ranges::sort(listing_.files, {}, &SourceFile::path);
  }

 private:
  /// git acts as outside any repository, and with nobody's settings.
  sys::ProcessResult git_apply(const PatchBase& base, Strings arguments) const {
    const fs::path folder = listing_.patched_files->path() / base.prefix;
    fs::create_directories(folder);
    arguments.insert(arguments.begin(), {"apply", "--whitespace=nowarn", base.strip});
    return run_git(folder, arguments,
                   {"GIT_DIR=" + (input_.path() / "none").string(), "GIT_CONFIG_GLOBAL=/dev/null",
                    "GIT_CONFIG_NOSYSTEM=1"},
                   input_.path() / "patch");
  }

  /// git lists only the new name of a file that is renamed or copied, so the reversed patch gives the old
  /// one.
  std::string read_paths(PatchBase& base) const {
    for (const Strings& arguments : {Strings{"--numstat", "-z"}, Strings{"--numstat", "-z", "--reverse"}}) {
      const sys::ProcessResult result = git_apply(base, arguments);
      if (!result.ok()) return result.err;
      for (const std::string& entry : split(result.out, '\0')) {
        if (entry.empty()) continue;
        const fs::path path = entry.substr(entry.find('\t', entry.find('\t') + 1) + 1);
        if (path.is_absolute() || contains(split(path.string(), '/'), ".."))
          return path.string() + " is outside the source";
        base.paths.push_back((base.prefix / path).lexically_normal().string());
      }
    }
    return {};
  }

  /// The paths start at the source or at the top of its repository, with or without a/ and b/.
  PatchBase base_of(const model::Patch& patch) const {
    const auto exists = [&](const std::string& path) {
      return listing_.patched.contains(path) || listing_.find(path) != nullptr;
    };
    std::vector<PatchBase> readable;
    std::string complaint;
    for (PatchBase base : {PatchBase{"-p1", listing_.prefix}, PatchBase{"-p1", ""},
                           PatchBase{"-p0", listing_.prefix}, PatchBase{"-p0", ""}}) {
      if (const std::string problem = read_paths(base); !problem.empty()) {
        if (complaint.empty()) complaint = problem;
      } else if (std::ranges::any_of(base.paths, exists)) {
        return base;
      } else if (base.strip == "-p1") {
        readable.push_back(std::move(base));
      }
    }
    if (!readable.empty()) {
      const auto is_in_source = [&](const std::string& path) { return path.starts_with(listing_.prefix); };
      return std::ranges::all_of(readable.back().paths, is_in_source) ? readable.back() : readable.front();
    }
    throw Error(
        fmt::format("{} is not a usable patch:{}", printable(patch.name), quoted_lines(trim(complaint))),
        "write it with `git diff` or `diff -u`");
  }

  void copy_once(const std::string& path) {
    if (listing_.patched.contains(path)) return;
    if (const SourceFile* file = listing_.find(path); file != nullptr && file->path == path) {
      const fs::path copy = listing_.patched_files->path() / path;
      fs::create_directories(copy.parent_path());
      if (file->type == SourceFile::Type::link) {
        fs::create_symlink(file->link_target, copy);
      } else if (file->type != SourceFile::Type::empty_folder) {
        fs::copy_file(listing_.place_of(*file), copy);
        fs::permissions(copy, fs::perms(file->type == SourceFile::Type::executable ? 0755 : 0644));
      }
    }
    listing_.patched.insert(path);
  }

  void note_in_repository(const std::string& path) {
    // The innermost repository has the longest prefix, which sorts last.
    for (auto each = listing_.repositories.rbegin(); each != listing_.repositories.rend(); ++each) {
      if (path.starts_with(each->first))
        return each->second.patched.push_back(path.substr(each->first.size()));
    }
  }

  [[noreturn]] void refuse(const model::Patch& patch, const PatchBase& base,
                           const std::string& git_says) const {
    Strings faults;
    for (const std::string& line : split(git_says, '\n')) {
      const std::string fault(without_prefix(line, {"error: patch failed: ", "error: "}));
      if (line.starts_with("error: patch failed: ")) {
        const std::string file = fault.substr(0, fault.rfind(':'));
        const auto [at, hunk] = find_hunk(patch.text, file, fault.substr(fault.rfind(':') + 1));
        faults.push_back(fmt::format("{}:{}: {} does not fit {}", patch.name, at, hunk, file));
      } else if (line.starts_with("error: ") && !line.ends_with("patch does not apply")) {
        faults.push_back(patch.name + ": " + fault);
      }
    }
    const bool is_there = git_apply(base, {"--reverse", "--check"}).ok();
    throw Error(
        fmt::format("the patch {} does not apply to {}:{}", printable(patch.name), printable(source_),
                    quoted_lines(faults.empty() ? std::string(trim(git_says)) : join(faults, "\n"))),
        std::string(is_there ? "this source has the change already" : "make the patch from this source") +
            (is_there ? "; " : ", or ") +
            "give it only to its own versions, in an override with `when: {version: …}`");
  }

  Listing& listing_;
  const std::string& source_;
  sys::TemporaryFolder input_;
};

}  // namespace

void apply_patches(const model::Patches& patches, const std::string& source, Listing& listing) {
  if (!sys::find_program("git"))
    throw Error(ExitCode::environment, "`patches` needs git, which is not on PATH", "install git");
  Patcher patcher(listing, source);
  for (const model::Patch& patch : patches) patcher.apply(patch);
  patcher.list_results();
}

}  // namespace tebuild::source
