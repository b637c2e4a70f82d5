#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/model/own_files.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/publish/backfill.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/gpu_tests.hpp"
#include "tebuild/publish/published_wheels.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

Strings destinations_but(const Strings& kept) {
  Strings others = names_of<model::PublishTo>();
  std::erase_if(others, [&](const std::string& name) { return contains(kept, name); });
  return others;
}

/// An index offers an extension with every variant of its core.
bool are_cores_of_one_kind(const model::Target& one, const model::Target& other) {
  const auto kind = [](const model::Target& core) {
    return Strings{core.recipe->name, core.values.get("arch"), packaging::major_version(core.cuda())};
  };
  return one.is_core() && kind(one) == kind(other);
}

}  // namespace

WheelSet Backfill::read_built(const matrix::ReleaseMatrix& release,
                              const std::function<bool(const Row&)>& is_expected) {
  matrix::ReleaseMatrix built = release;
  Strings missing;
  std::erase_if(built.targets, [&](const model::Target& target) {
    if (target.recipe->publish_to.empty() || !is_expected(*find(target.id))) return true;
    const fs::path folder = fs::path(request_.set.folder) / target.id;
    const std::optional<model::Manifest> manifest = model::manifest_in(folder);
    if (manifest && is_same_version(manifest->version, version_)) return false;
    Diagnostic& found = left_out_.emplace_back(missing_target(target, folder, /*allowed=*/false));
    if (manifest)
      found.message =
          fmt::format("{} was built for version {}, not {}", target.id, manifest->version, version_);
    found.fix = "run `" + shell_words({"tebuild", "wheel", "--missing", request_.policy.tag}) + "` again";
    missing.push_back(target.id);
    return true;
  });
  // The workflow skips the project's own jobs in a backfill, so their folders are absent.
  WheelSetOptions options = request_.set;
  std::erase_if(options.extra, [](const std::string& folder) { return !fs::exists(folder); });
  if (built.targets.empty() && !options.extra.empty())
    log::warning("--extra is not used, since no row is added; `publish` without --missing takes it");
  WheelSet set = built.targets.empty() ? WheelSet() : read_wheel_set(built, options);
  set.missing = missing;
  set.is_backfill = true;
  return set;
}

void Backfill::add_published(const Row& row, const fs::path& downloads, WheelSet& set) const {
  const PublishedCopy& copy = *row.copy;
  fs::path file = fs::path(request_.set.folder) / row.target.id / copy.file;
  if (!fs::exists(file) || sys::sha256_of_file(file) != copy.sha256) file = fetch_copy(copy, downloads);
  set.wheels.push_back({.target = as_published(row),
                        .manifest = manifest_of(copy, file, row.target, asked_.project, version_),
                        .file = file,
                        .is_published = true});
}

/// Whatever can be refused is refused before the first write, so an attempt that names wheels wrote nothing.
Strings Backfill::publish_sound_rows(WheelSet set, const std::function<void(const WheelSet&)>& publish_set) {
  const auto leave_out = [&](const std::function<bool(const BuiltWheel&)>& is_unsound) {
    return std::erase_if(set.wheels, [&](const BuiltWheel& wheel) {
      if (is_unsound(wheel)) set.missing.push_back(wheel.target.id);
      return contains(set.missing, wheel.target.id);
    });
  };
  const auto lacks_a_need = [&](const BuiltWheel& wheel) {
    const auto need = std::ranges::find_first_of(wheel.target.needs, set.missing);
    if (need == wheel.target.needs.end()) return false;
    left_out_.push_back(finding(Severity::error, wheel.file.string(), "missing-wheel",
                                fmt::format("{} is left out, since it needs {}", wheel.target.id, *need)));
    return true;
  };
  while (!set.wheels.empty()) {
    if (leave_out(lacks_a_need) > 0) continue;
    try {
      publish_set(set);
      break;
    } catch (const FindingsError& error) {
      Diagnostics errors = error.findings();
      std::erase_if(errors, [](const Diagnostic& each) { return each.severity != Severity::error; });
      const auto is_named = [&](const BuiltWheel& wheel) {
        return std::ranges::any_of(
            errors, [&](const Diagnostic& each) { return each.where.file == wheel.file.string(); });
      };
      Strings files;
      for (const BuiltWheel& wheel : set.wheels) files.push_back(wheel.file.string());
      if (leave_out(is_named) == 0) throw;
      std::ranges::copy_if(errors, std::back_inserter(left_out_),
                           [&](const Diagnostic& each) { return contains(files, each.where.file); });
    }
  }
  for (Diagnostic& each : left_out_) {
    if (request_.set.allow_incomplete) each.severity = Severity::warning;
  }
  stop_on_errors(left_out_);
  return set.missing;
}

PublishResult Backfill::add_to_release(const ShowTable& show) {
  const auto open_of = [&](const Row& row) {
    Strings open = row.open;
    if (request_.to)
      std::erase_if(open, [&](const std::string& name) { return name != name_of(*request_.to); });
    return open;
  };
  const matrix::ReleaseMatrix release = load();
  WheelSet set = read_built(release, [&](const Row& row) { return !open_of(row).empty(); });
  const sys::TemporaryFolder downloads;
  for (const Row& row : rows_) {
    if (!row.is_asked_for) continue;
    if (row.copy && !open_of(row).empty()) add_published(row, downloads.path(), set);
    if (row.copy || !row.open.empty() || row.closed.empty() || !index_url_.empty()) continue;
    left_out_.push_back(finding(Severity::error, "", "closed-destination",
                                fmt::format("{} cannot be added: {}", row.target.id, row.closed.front()),
                                "serve it from a pip index, with `tebuild index`, or release a new version"));
  }
  for (BuiltWheel& wheel : set.wheels) {
    if (!wheel.is_external) wheel.skipped = destinations_but(open_of(*find(wheel.target.id)));
  }
  if (set.wheels.empty() && left_out_.empty()) log::info("nothing is uploaded");
  PublishResult result;
  result.left_out = publish_sound_rows(std::move(set), [&](const WheelSet& sound) {
    std::vector<std::unique_ptr<Destination>> opened;
    std::vector<Destination*> destinations;
    for (const DestinationKind* kind : destination_kinds) {
      // An open destination takes part even without a new file, since it may record those of the others.
      const bool is_open = std::ranges::any_of(holdings_.at[kind->name],
                                               [](const auto& each) { return each.second.closed.empty(); });
      if (is_open && request_.to.value_or(kind->name) == kind->name)
        destinations.push_back(opened.emplace_back(kind->open({request_, release}, sound)).get());
    }
    publish(release, sound, destinations, request_.policy, show);
    for (const Destination* destination : destinations) destination->report(result);
    result.gpus = gpu_table(sound);
  });
  return result;
}

void Backfill::add_to_index(const IndexOptions& options, const ShowTable& show) {
  const fs::path own = fs::path(options.folder) / model::index_file_name;
  const std::string url = options.base_url.empty() ? index_url_ : sys::as_folder_url(options.base_url);
  catalog_ = fs::exists(own)                         ? parse_catalog(sys::read_file(own), own.string())
             : options.keep_deployed && !url.empty() ? served_catalog(url)
                                                     : Catalog();
  const matrix::ReleaseMatrix release = load();
  WheelSet set = read_built(release, [&](const Row& row) {
    const bool is_built =
        fs::exists(fs::path(request_.set.folder) / row.target.id / model::manifest_file_name);
    return row.target.recipe->kind != model::WheelKind::sdist && (is_built || in_index(row) == nullptr);
  });
  std::set<std::string> wanted;
  for (const Row& row : rows_) {
    if (is_missing_from_index(row)) wanted.insert(row.target.id);
  }
  // With nothing to add, a wheel that the index has makes it write the site as it is.
  for (auto row = rows_.rbegin(); row != rows_.rend() && wanted.empty() && set.wheels.empty(); ++row) {
    if (row->copy && !row->target.is_companion() && in_index(*row) != nullptr) wanted.insert(row->target.id);
  }
  for (const BuiltWheel& wheel : set.wheels) wanted.insert(wheel.target.id);
  if (wanted.empty()) {
    stop_on_errors(left_out_);
    throw Error(printable(request_.policy.tag) + " has no wheel to put in an index");
  }
  const sys::TemporaryFolder downloads;
  for (auto row = rows_.rbegin(); row != rows_.rend(); ++row) {
    if (!wanted.contains(row->target.id) && row->target.recipe->kind != model::WheelKind::pure) continue;
    for (const model::Target& need : needed_by(release, row->target)) {
      for (const Row& other : rows_) {
        if (other.target.id == need.id || are_cores_of_one_kind(other.target, need))
          wanted.insert(other.target.id);
      }
    }
    if (row->copy && row->target.recipe->kind != model::WheelKind::sdist)
      add_published(*row, downloads.path(), set);
  }
  // The index may link only to what a destination has. It gets a copy of the rest.
  for (BuiltWheel& wheel : set.wheels) {
    if (!wheel.is_external) wheel.skipped = destinations_but(find(wheel.target.id)->held);
  }
  bool is_written = false;
  PublishPolicy policy = request_.policy;
  policy.tag.clear();
  publish_sound_rows(std::move(set), [&](const WheelSet& sound) {
    IndexDestination index(release, options);
    publish(release, sound, {&index}, policy, show);
    is_written = true;
  });
  if (!is_written)
    throw Error("no wheel could be put in the index, so " + options.folder + " was not written");
}

}  // namespace tebuild::publish
