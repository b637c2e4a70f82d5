#include "tebuild/publish/pypi/pypi_destination.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tebuild/base/log.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/plan.hpp"
#include "tebuild/publish/pypi/checks.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/verify/pypi_rules.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::publish {
namespace {

/// PyPI's pages come from a cache, which takes a moment to learn of an upload.
constexpr int warehouse_reads = 12;
constexpr double seconds_between_reads = 10;

std::vector<UploadGroup> groups_of(const Placements& placements) {
  std::vector<UploadGroup> groups;
  for (const auto& [name, built] : placements) {
    const model::Recipe& recipe = *built->target.recipe;
    auto group = std::ranges::find(groups, recipe.name, &UploadGroup::name);
    if (group == groups.end())
      group = groups.insert(groups.end(), {.name = recipe.name, .kind = recipe.kind, .needs = recipe.needs});
    group->packages.push_back(packaging::normalize_name(built->manifest.package));
    if (recipe.kind == model::WheelKind::sdist) continue;
    for (std::string& text : wheel::read_metadata(built->file).requires_dist)
      group->requirements.push_back(std::move(text));
  }
  return groups;
}

PublishPlan sent_in(PublishPlan plan) {
  std::erase_if(plan, [](const Transfer& transfer) { return transfer.disposition != Disposition::upload; });
  return plan;
}

/// The descriptions that a build has rendered.
std::set<std::string> rendered_descriptions(const WheelSet& set) {
  std::set<std::string> texts;
  for (const BuiltWheel& built : set.wheels) {
    if (std::ranges::any_of(built.manifest.checks, [](const model::Check& check) {
          return check.name == model::pypi_check && check.result == model::CheckResult::passed;
        }))
      texts.insert(verify::rst_description(built.file));
  }
  return texts;
}

/// A job that only stages the files may have no twine. A description must then have rendered in a build.
Diagnostics check_as_twine_would(const PublishPlan& sent, const WheelSet& set) {
  Diagnostics findings;
  const std::set<std::string> rendered =
      verify::has_twine() ? std::set<std::string>() : rendered_descriptions(set);
  for (const Transfer& transfer : sent) {
    const BuiltWheel& built = *transfer.wheel;
    if (!rendered.empty() && rendered.contains(verify::rst_description(built.file))) continue;
    for (Diagnostic& each : verify::check_with_twine(built.file, built.target.recipe->waive)) {
      if (each.severity == Severity::unverified) {
        each.severity = Severity::error;
        each.fix += ", or build it again: the build's report says whether it renders";
      }
      findings.push_back(std::move(each));
    }
  }
  return findings;
}

Table pypi_table(const PublishPlan& plan, bool done) {
  Table table{{"file on PyPI", "size", done ? "result" : "plan"}};
  for (const Transfer& each : plan)
    table.rows.push_back(transfer_row(each.name, each.wheel->manifest.size, each.disposition, done));
  return table;
}

}  // namespace

std::string PypiDestination::describe_conflict(const std::string& name) const {
  return name + " is already on the index, with different contents, and its name can never be used again";
}

std::string PypiDestination::conflict_fix() const {
  return "pass --skip-existing to keep it, or release a new version";
}

Placements PypiDestination::place(const WheelSet& set) {
  set_ = &set;
  Placements placements;
  Diagnostics findings;
  std::map<std::string, std::string> owners;
  for (const BuiltWheel& built : set.wheels) {
    if (!built.goes_to(model::PublishTo::pypi)) continue;
    placements.push_back({built.manifest.file, &built});
    const Diagnostics refusals =
        verify::check_pypi_rules(built.file, options_.file_limit, built.target.recipe->waive);
    findings.insert(findings.end(), refusals.begin(), refusals.end());
    if (const auto [owner, is_new] = owners.emplace(built.manifest.file, built.target.id); !is_new) {
      findings.push_back(
          finding(Severity::error, built.file.string(), "pypi-name",
                  fmt::format("{} and {} have one file name on PyPI", owner->second, built.target.id),
                  "tell them apart in `package`"));
    }
  }
  stop_on_errors(findings);
  const Strings order = upload_order(groups_of(placements));
  std::ranges::stable_sort(placements, {}, [&](const Placement& each) {
    return std::ranges::find(order, each.wheel->target.recipe->name) - order.begin();
  });
  return placements;
}

Inventory PypiDestination::read(const Placements& placements) {
  Inventory inventory;
  for (const auto& [name, built] : placements) {
    if (const ListedFile* file = index_.find(built->manifest.package, name))
      inventory.sha256[name] = index_.sha256_of(*file);
  }
  return inventory;
}

Diagnostics PypiDestination::check_whole_set() {
  if (set_->is_backfill) return {};
  std::set<std::string> absent(set_->missing.begin(), set_->missing.end());
  for (const model::Target& target : options_.promised) {
    if (index_.find_for(target, package_of(project_, target), set_->version()) == nullptr) {
      absent.insert(target.id);
    } else {
      absent.erase(target.id);
    }
  }
  for (const BuiltWheel& built : set_->wheels) absent.erase(built.target.id);
  if (absent.empty()) return {};
  return {finding(Severity::error, label(), "partial-set",
                  "an upload cannot be undone, so it needs the whole set; missing: " +
                      join({absent.begin(), absent.end()}, ", "),
                  "build and select every wheel, or pass --to github")};
}

Table PypiDestination::prepare(const PublishPlan& plan) {
  if (!options_.stage.empty() && fs::exists(options_.stage) && !fs::is_empty(options_.stage))
    throw Error(options_.stage.string() + " is not empty", "give --stage a new folder");
  const PublishPlan sent = sent_in(plan);
  if (sent.empty()) return pypi_table(plan, false);
  Diagnostics findings = check_whole_set();
  std::set<std::string> packages;
  for (const Transfer& transfer : sent) {
    const std::string& package = transfer.wheel->manifest.package;
    if (!transfer.wheel->is_external)
      append(findings, check_all_gpus(options_.as_written, transfer.wheel->target));
    if (packages.insert(package).second)
      append(findings, check_open_for_uploads(index_, package, set_->version()));
  }
  if (!options_.stage.empty()) append(findings, check_new_packages(index_, packages));
  stop_on_errors(findings);
  if (options_.stage.empty()) require_twine();
  stop_on_errors(check_as_twine_would(sent, *set_));
  return pypi_table(plan, false);
}

void PypiDestination::stage(const PublishPlan& sent) {
  std::string group;
  for (const Transfer& transfer : sent) {
    if (std::exchange(group, transfer.wheel->target.recipe->name) != transfer.wheel->target.recipe->name)
      ++stages_;
    const fs::path folder = options_.stage / std::to_string(stages_);
    fs::create_directories(folder);
    sys::link_or_copy(transfer.wheel->file, folder / transfer.name);
  }
  log::info("{} has {}, in {}", options_.stage.string(), counted(sent.size(), "file") + " to upload",
            counted(static_cast<std::size_t>(stages_), "folder"));
}

bool PypiDestination::has_arrived(const BuiltWheel& wheel) {
  const ListedFile* file = index_.find(wheel.manifest.package, wheel.manifest.file);
  return file != nullptr && index_.sha256_of(*file) == wheel.manifest.sha256;
}

void PypiDestination::upload(const BuiltWheel& wheel) {
  log::info("uploading {} ({}) to {}", wheel.manifest.file, human_size(wheel.manifest.size), label());
  try {
    twine_upload(wheel.file, index_.upload_url());
  } catch (const Error& failure) {
    sys::throw_if_interrupted();
    index_.forget_pages();
    try {
      if (has_arrived(wheel)) return;  // only the answer was lost
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
    throw Error(failure);
  }
}

void PypiDestination::read_back(const PublishPlan& sent) {
  for (int reads = 1;; ++reads) {
    index_.forget_pages();
    const auto lost =
        std::ranges::find_if(sent, [&](const Transfer& each) { return !has_arrived(*each.wheel); });
    if (lost == sent.end()) return;
    if (!index_.is_warehouse() || reads == warehouse_reads) {
      throw FindingsError(
          {finding(Severity::error, label(), "read-back",
                   lost->name + " was uploaded, but this index does not list it with those bytes",
                   "if this is a mirror, name the index itself with --index-url")});
    }
    log::info("waiting for {} to list {}", label(), lost->name);
    sys::pause_for(seconds_between_reads);
  }
}

Table PypiDestination::write(const PublishPlan& plan) {
  const PublishPlan sent = sent_in(plan);
  for (const Transfer& transfer : sent) {
    if (transfer.wheel->target.recipe->kind == model::WheelKind::sdist)
      options_.require_assets(*transfer.wheel);
  }
  if (!options_.stage.empty()) {
    stage(sent);
    return pypi_table(plan, false);
  }
  for (const Transfer& transfer : sent) upload(*transfer.wheel);
  read_back(sent);
  return pypi_table(plan, true);
}

}  // namespace tebuild::publish
