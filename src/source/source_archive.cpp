#include "tebuild/source/source_archive.hpp"

#include "tebuild/source/file_digest.hpp"
#include "tebuild/source/repository.hpp"

namespace tebuild::source {
namespace {

constexpr const char* archive_name = "source.tar";
/// agent/source.py reads it: the folders of the repositories, each ended by a null byte.
constexpr const char* list_of_repositories = "opt/tebuild/repositories";

}  // namespace

SourceArchive::SourceArchive(Listing listing, fs::path scratch)
    : listing_(std::move(listing)), scratch_(std::move(scratch)) {}

std::string SourceArchive::copy_files() {
  if (!folder_) folder_.emplace(fs::absolute(scratch_));
  tar_.emplace(folder_->path() / archive_name);
  tar_->add_folder(top_folder() + "/" + listing_.prefix);
  if (!listing_.prefix.empty()) tar_->add_link("project", top_folder() + "/" + listing_.prefix);
  const std::string digest = read_files(listing_, &*tar_, top_folder());
  if (!digest_.empty() && digest != digest_) throw EditedMeanwhile((listing_.top / listing_.prefix).string());
  state_ = State::has_files;
  return digest_ = digest;
}

// A commit's objects never change, so they can wait until a build needs them.
void SourceArchive::add_repositories() {
  std::string list;
  for (const auto& [prefix, repository] : listing_.repositories) {
    export_repository(repository, top_folder() + "/" + prefix + ".git", folder_->path(), *tar_);
    list += "/" + top_folder() + "/" + prefix + '\0';
  }
  tar_->add_text(list_of_repositories, list);
}

fs::path SourceArchive::file() {
  if (state_ == State::empty) copy_files();
  if (state_ == State::has_files) {
    state_ = State::empty;  // so that a call after a failure starts again
    add_repositories();
    tar_->finish();
    state_ = State::complete;
  }
  return folder_->path() / archive_name;
}

}  // namespace tebuild::source
