#include "tebuild/source/snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/log.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/source/checkout.hpp"
#include "tebuild/source/file_digest.hpp"
#include "tebuild/source/file_times.hpp"
#include "tebuild/source/git.hpp"
#include "tebuild/source/listing.hpp"
#include "tebuild/source/patching.hpp"
#include "tebuild/source/pyproject.hpp"
#include "tebuild/source/sdist.hpp"
#include "tebuild/source/source_archive.hpp"

namespace tebuild::source {
namespace {

/// The earliest time that a zip file can hold, with a day to spare for time zones.
constexpr const char* epoch_without_history = "315619200";
constexpr int most_attempts = 3;

std::string digest_of_texts(const Strings& texts) {
  Sha256 hash;
  for (const std::string& text : texts) hash.update(fmt::format("{} {}", text.size(), text));
  return to_hex(hash.finish());
}

std::string digest_of_source(const Snapshot& snapshot, const std::string& files_digest) {
  const Listing& listing = snapshot.archive->listing();
  Strings texts = {files_digest, listing.prefix, snapshot.revision};
  for (const auto& [prefix, repository] : listing.repositories) {
    texts.insert(texts.end(), {prefix, repository.commit, digest_of_texts(repository.changed),
                               prefix.empty() ? join(repository.tags_of_commit, " ") : ""});
  }
  return digest_of_texts(texts);
}

std::string digest_of_history(const Listing& listing) {
  Strings texts;
  for (const auto& [prefix, repository] : listing.repositories)
    texts.insert(texts.end(),
                 {repository.branch, repository.refs, repository.shallow, repository.origin_url});
  // make is the one tool whose decisions the order of the times can change: the others' state is left out.
  const auto is_makefile = [](const SourceFile& file) {
    return file.path.ends_with("akefile") || file.path.ends_with(".mk");
  };
  if (std::ranges::any_of(listing.files, is_makefile)) {
    const FileTimes times(listing);
    for (const SourceFile& file : listing.files) {
      if (const std::int64_t place = times.place_of(file)) texts.push_back(std::to_string(place) + file.path);
    }
  }
  return texts.empty() ? "" : digest_of_texts(texts);
}

bool is_dirty(const Listing& listing) {
  std::size_t tracked_repositories = 1;
  for (const auto& [prefix, repository] : listing.repositories) {
    if (!repository.changed.empty()) return true;
    tracked_repositories += repository.submodules.size();
  }
  return tracked_repositories != listing.repositories.size() ||
         std::ranges::any_of(listing.files, [](const SourceFile& file) {
           return file.tracking != SourceFile::Tracking::clean;
         });
}

void describe_commit(Snapshot& snapshot, const Listing& listing) {
  const auto top = listing.repositories.find("");
  if (top == listing.repositories.end() || top->second.commit.empty()) return;
  const std::string& commit = top->second.commit;
  snapshot.epoch =
      trim(git_output(listing.top, {"log", "-1", "--no-show-signature", "--format=%ct", commit, "--"}));
  const sys::ProcessResult description = run_git(listing.top, {"describe", "--tags", commit});
  snapshot.revision = description.ok() ? fmt::format("{} ({})", commit, trim(description.out)) : commit;
  snapshot.dirty = is_dirty(listing);
}

/// `fixed_digest` is for files that are known by another digest than their own.
Snapshot take_listed(const fs::path& origin, Listing files, const SnapshotOptions& options,
                     const std::string& fixed_digest) {
  Snapshot snapshot{.origin = origin.string(),
                    .folder = files.top / files.prefix,
                    .history = digest_of_history(files),
                    .epoch = epoch_without_history};
  snapshot.archive = std::make_shared<SourceArchive>(std::move(files), options.scratch);
  const Listing& listing = snapshot.archive->listing();
  describe_commit(snapshot, listing);
  snapshot.is_sdist = is_unpacked_sdist(snapshot.folder);
  if (snapshot.is_sdist) snapshot.version = sdist_version(snapshot.folder);
  const auto set_digest = [&](const std::string& files_digest) {
    snapshot.digest = fixed_digest.empty() ? digest_of_source(snapshot, files_digest) : fixed_digest;
  };

  const DigestCache cache(listing, options.exclusions.cache);
  if (const std::string known = options.use_cache ? cache.find() : ""; !known.empty()) {
    set_digest(known);
    if (options.scratch.empty() || (options.is_built && options.is_built(snapshot))) {
      snapshot.archive->expect(known);
      return snapshot;
    }
  }
  const std::string files_digest =
      options.scratch.empty() ? read_files(listing) : snapshot.archive->copy_files();
  if (options.use_cache && !options.scratch.empty()) cache.store(files_digest);
  set_digest(files_digest);
  return snapshot;
}

bool takes_version_from_git(const Snapshot& snapshot, const fs::path& directory) {
  // Tools and settings that ask git for the version, in lowercase and with `-` for `_`.
  static const Strings signs_of_git = {
      "setuptools-scm", "use-scm-version",    "hatch-vcs",      "versioneer", "versioningit",
      "dunamai",        "dynamic-versioning", "git-versioning", "flit-scm",   "pbr",
      "\"scm\"",        "git describe",       "\"describe\""};
  std::string text;
  for (const fs::path name : {"pyproject.toml", "setup.py", "setup.cfg"}) {
    const fs::path file = snapshot.locate(directory / name);
    if (!fs::is_regular_file(file)) continue;
    if (name == "pyproject.toml" && !read_pyproject(file.parent_path()).version.empty()) return false;
    text += sys::read_file(file);
  }
  text = replace_all(replace_all(lowercase(text), "_", "-"), "'", "\"");
  return contains_any(text, signs_of_git);
}

}  // namespace

fs::path Snapshot::locate(const fs::path& file) const {
  const Listing& listing = archive->listing();
  const std::string path = (listing.prefix / file).lexically_normal().string();
  if (listing.patched.contains(path)) return listing.patched_files->path() / path;
  const SourceFile* listed = listing.find(path);
  return listed != nullptr && listed->is_sparse ? fs::path(listing.place_of(*listed)) : folder / file;
}

model::Variables Snapshot::record() const {
  model::Variables source = {{"digest", digest}, {"revision", revision}};
  if (!history.empty()) source["history"] = history;
  if (dirty) source["dirty"] = *dirty ? "true" : "false";
  if (origin.starts_with("pypi:")) source["origin"] = origin;
  if (!ref.empty()) source["ref"] = ref;
  for (const model::Patch& patch : patches) source["patch " + patch.name] = sha256_hex(patch.text);
  return source;
}

Snapshot take_folder(const fs::path& folder, const SnapshotOptions& options) {
  for (int attempt = 1;; ++attempt) {
    try {
      Snapshot snapshot = take_listed(folder, list_source(folder, options.exclusions), options, "");
      for (const std::string& warning : snapshot.archive->listing().warnings) log::warning("{}", warning);
      return snapshot;
    } catch (const EditedMeanwhile& edit) {
      if (attempt == most_attempts) throw;
      log::debug("{}; starting again", edit.what());
    }
  }
}

Snapshot take_sdist(const fs::path& file, const SnapshotOptions& options) {
  const bool keep = options.use_cache || options.scratch.empty();
  const UnpackedSdist sdist = unpack_sdist(file, keep ? options.exclusions.cache : options.scratch);
  Listing listing = list_unpacked(sdist.folder, options.exclusions);
  Strings texts = {sdist.sha256};
  for (const LeftOut& left_out : listing.left_out) texts.push_back(left_out.path);
  return take_listed(file, std::move(listing), options,
                     texts.size() == 1 ? sdist.sha256 : digest_of_texts(texts));
}

Snapshot take_at_ref(const fs::path& source, const std::string& ref, SnapshotOptions options) {
  const Checkout checkout = check_out(source, ref, options.exclusions, options.scratch);
  options.use_cache = false;  // The folder never comes again.
  Snapshot snapshot =
      (fs::is_directory(checkout.source) ? take_folder : take_sdist)(checkout.source, options);
  snapshot.origin = source.string();
  snapshot.ref = ref;
  snapshot.checkout = checkout.folder;
  return snapshot;
}

Snapshot with_patches(Snapshot snapshot, model::Patches patches, const fs::path& scratch) {
  snapshot.patches = std::move(patches);
  if (!snapshot.archive) return snapshot;
  Listing listing = snapshot.archive->listing();
  apply_patches(snapshot.patches, snapshot.name(), listing);
  snapshot.archive = std::make_shared<SourceArchive>(std::move(listing), scratch);
  if (!scratch.empty()) snapshot.archive->copy_files();
  return snapshot;
}

std::string index_requirement(const std::string& origin) {
  if (!origin.starts_with("pypi:")) return {};
  std::string requirement = origin.substr(5);
  const std::size_t equals = requirement.find("==");
  if (equals == 0 || equals == std::string::npos || equals + 2 == requirement.size() ||
      contains(requirement, "*")) {
    throw Error("the source " + printable(origin) + " names no exact version", "write pypi:NAME==VERSION");
  }
  return requirement;
}

void warn_of_hidden_tags(const Snapshot& snapshot, const fs::path& directory) {
  if (snapshot.revision.empty()) return;
  const Repository& top = snapshot.archive->listing().repositories.at("");
  if (top.shallow.empty() || snapshot.revision != top.commit || !takes_version_from_git(snapshot, directory))
    return;
  log::warning(
      "{} takes its version from git, but this is a shallow clone with no tag in reach, so the version may "
      "be wrong; run `git fetch --unshallow --tags` (for actions/checkout, set `fetch-depth: 0`)",
      printable((snapshot.folder / directory).lexically_normal().string()));
}

std::string report_text(const Snapshot& snapshot) {
  const Listing& listing = snapshot.archive->listing();
  std::string text =
      fmt::format("source {}\n  files      {}\n", printable(snapshot.name()), listing.files.size());
  if (snapshot.dirty)
    text += fmt::format("  revision   {}, {}\n", printable(snapshot.revision),
                        *snapshot.dirty ? "dirty" : "clean");
  for (const model::Patch& patch : snapshot.patches)
    text += fmt::format("  patch      {}\n", printable(patch.name));
  std::string_view label = "left out";
  for (const LeftOut& left_out : listing.left_out) {
    text += fmt::format("  {:<11}{}: {}\n", label, printable(left_out.path), left_out.reason);
    label = "";
  }
  return text;
}

nlohmann::json report_json(const Snapshot& snapshot) {
  const Listing& listing = snapshot.archive->listing();
  nlohmann::json report = snapshot.record();
  report.update(
      {{"origin", snapshot.origin}, {"files", listing.files.size()}, {"left_out", nlohmann::json::array()}});
  for (const LeftOut& left_out : listing.left_out)
    report["left_out"].push_back({{"path", left_out.path}, {"reason", left_out.reason}});
  return report;
}

}  // namespace tebuild::source
