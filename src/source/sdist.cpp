#include "tebuild/source/sdist.hpp"

#include <vector>

#include "tebuild/source/git.hpp"
#include "tebuild/source/listing.hpp"
#include "tebuild/sys/archive_reader.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::source {
namespace {

void unpack_or_explain(const fs::path& file, const fs::path& folder) {
  try {
    sys::ArchiveReader(file).unpack_into(folder);
  } catch (const Error& error) {
    if (error.code() != ExitCode::failed) throw;
    throw Error(error.code(), error.what(),
                "give --source a folder, an sdist (.tar.gz or .zip) or pypi:NAME==VERSION");
  }
}

fs::path project_in(const fs::path& unpacked) {
  const std::vector<fs::path> inside(fs::directory_iterator(unpacked), {});
  return inside.size() == 1 && fs::is_directory(fs::symlink_status(inside[0])) ? inside[0] : unpacked;
}

}  // namespace

UnpackedSdist unpack_sdist(const fs::path& file, const fs::path& cache) {
  UnpackedSdist sdist{.sha256 = sys::sha256_of_file(file)};
  sdist.folder = cache / "unpacked-sdists" / sdist.sha256.substr(0, 16);
  if (fs::exists(sdist.folder)) return sdist;
  fs::create_directories(sdist.folder.parent_path());
  const sys::TemporaryFolder unpacked(sdist.folder.parent_path());
  unpack_or_explain(file, unpacked.path());
  if (sys::sha256_of_file(file) != sdist.sha256) throw EditedMeanwhile(file.string());
  std::error_code another_run_was_first;
  fs::rename(project_in(unpacked.path()), sdist.folder, another_run_was_first);
  return sdist;
}

bool is_unpacked_sdist(const fs::path& folder) {
  return fs::is_regular_file(folder / "PKG-INFO") &&
         (!sys::find_program("git") || run_git(folder, {"ls-files"}).out.empty());
}

std::string sdist_version(const fs::path& folder) {
  if (!fs::is_regular_file(folder / "PKG-INFO")) return {};
  for (const std::string& line : split(sys::read_file(folder / "PKG-INFO"), '\n')) {
    if (line.starts_with("Version:")) return std::string(trim(line.substr(8)));
  }
  return {};
}

}  // namespace tebuild::source
