#include "tebuild/publish/published_files.hpp"

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/index/catalog.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

constexpr std::string_view digest_fragment = "#sha256=";

/// An extension is what such a run is for. A row cannot install an sdist, so one that it needs is built.
bool can_be_taken(const matrix::ReleaseMatrix& release, const model::Target& target) {
  const auto needs_it = [&](const model::Target& other) { return contains(other.needs, target.id); };
  if (target.recipe->kind == model::WheelKind::sdist) return std::ranges::none_of(release.universe, needs_it);
  return target.recipe->kind != model::WheelKind::extension;
}

}  // namespace

void PublishedFiles::note(const std::string& id, model::PublishTo place, const std::string& url,
                          const std::string& sha256) {
  const std::string address = sys::without_credentials(url.substr(0, url.find('#')));
  urls_[id][place] =
      replace_all(address, " ", "%20") + (sha256.empty() ? "" : std::string(digest_fragment) + sha256);
}

std::string PublishedFiles::argument(const matrix::ReleaseMatrix& release) const {
  const std::vector<model::Target> promised = promised_targets(release);
  Strings ids;
  Strings assignments;
  for (const model::Target& target : promised) {
    const auto found = urls_.find(target.id);
    const auto has_it = [&](const std::string& place) {
      return found != urls_.end() && found->second.contains(parse_enum<model::PublishTo>(place).value());
    };
    if (!can_be_taken(release, target) || !std::ranges::all_of(target.recipe->publish_to, has_it)) continue;
    ids.push_back(target.id);
    assignments.push_back(target.id + "=" + found->second.begin()->second);
  }
  if (ids.empty() || ids.size() == promised.size()) return "";
  log::info("already published, and so not built again: {}", join(ids, ", "));
  return join(assignments, " ");
}

void add_published_wheels(const matrix::ReleaseMatrix& release, const matrix::Selection& selection,
                          const fs::path& folder, WheelSet& set) {
  const model::Variables urls = matrix::published_urls(selection);
  for (const model::Target& target : release.universe) {
    if (!urls.contains(target.id) || target.recipe->kind == model::WheelKind::sdist) continue;
    const std::string& url = urls.at(target.id);
    const std::size_t mark = std::min(url.find(digest_fragment), url.size());
    const std::string address = url.substr(0, mark);
    const std::string name = replace_all(address.substr(address.rfind('/') + 1), "%2B", "+");
    const fs::path file = folder / target.id / name;
    const packaging::WheelName parsed = packaging::parse_wheel_name(name);
    download_file(address, file, url.substr(std::min(mark + digest_fragment.size(), url.size())));
    set.wheels.push_back({.target = target,
                          .manifest = {.id = target.id,
                                       .package = parsed.name,
                                       .version = set.version(),
                                       .file = name,
                                       .asset = name,
                                       .sha256 = sys::sha256_of_file(file),
                                       .size = fs::file_size(file)},
                          .file = file,
                          .is_published = true});
  }
}

}  // namespace tebuild::publish
