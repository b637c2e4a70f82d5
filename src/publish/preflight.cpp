#include "tebuild/publish/commands.hpp"

#include "tebuild/base/log.hpp"
#include "tebuild/lint/validate.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/publish/wheel_set.hpp"

namespace tebuild::publish {

std::string preflight(const matrix::ReleaseMatrix& release, const std::string& tag,
                      const std::string& stated) {
  stop_on_errors(lint::check_buildable(release, promised_targets(release)));
  stop_on_errors(lint::check_one_version(release, promised_targets(release)));
  const model::Project& project = release.project;
  const std::string dev = model::dev_number(project, promised_targets(release).front());
  if (!stated.empty()) {
    require_tag(project, tag, model::with_dev_number(stated, dev), "--project-version");
    return model::with_dev_number(stated, dev);
  }
  auto source = source::source_version(project);
  if (source) source->version = model::with_dev_number(source->version, dev);
  if (source && source->certain) require_tag(project, tag, source->version, source->origin);
  std::string version = version_in_tag(project, tag);
  if (version.empty()) return source && source->certain ? source->version : "";
  if (!source) {
    log::info("the source does not state its version; each build will check it before compiling");
  } else if (is_same_version(source->version, version)) {
    require_tag(project, tag, source->version, source->origin);
  } else {
    log::warning("the tag says {}, but {} says {}; each build will check the version before compiling",
                 version, printable(source->origin), printable(source->version));
  }
  return version;
}

}  // namespace tebuild::publish
