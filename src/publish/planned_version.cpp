#include "tebuild/publish/planned_version.hpp"

#include "tebuild/model/own_files.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/source/checkout.hpp"
#include "tebuild/source/repository.hpp"

namespace tebuild::publish {

std::string tagged_version(const model::Project& project, const std::string& ref) {
  try {
    return version_in_tag(project, std::string(without_prefix(ref, {"refs/tags/", "tags/"})));
  } catch (const Error&) {
    return {};
  }
}

std::string planned_version(model::Project project, const std::string& ref) {
  if (std::string version = tagged_version(project, ref); !version.empty()) return version;
  source::Checkout checkout;
  if (!ref.empty() && !project.source.starts_with("pypi:")) {
    checkout = source::check_out(project.folder / project.source, ref, {project.exclude}, {});
    project.source = checkout.source.string();
  }
  const std::optional<source::SourceVersion> stated = source::source_version(project);
  if (stated && stated->certain) return stated->version;
  const fs::path folder = project.folder / project.source;
  if (const auto repository = fs::is_directory(folder) ? source::find_repository(folder) : std::nullopt) {
    for (const std::string& tag : repository->tags_of_commit) {
      if (std::string version = tagged_version(project, tag); !version.empty()) return version;
    }
  }
  return stated ? stated->version : "";
}

std::optional<model::Manifest> last_build_in(const fs::path& out) {
  fs::path newest;
  fs::file_time_type newest_time = fs::file_time_type::min();
  std::error_code absent;
  for (const fs::path& folder : fs::directory_iterator(out, absent)) {
    const fs::file_time_type time = fs::last_write_time(folder / model::manifest_file_name, absent);
    if (absent || time < newest_time) continue;
    newest = folder;
    newest_time = time;
  }
  return newest.empty() ? std::nullopt : model::manifest_in(newest);
}

}  // namespace tebuild::publish
