#include "tebuild/verify/verify.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/model/manifest.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::verify {
namespace {

struct Matches {
  std::vector<const model::Target*> targets;
  bool by_asset_name = false;
};

std::optional<model::Manifest> manifest_of(const fs::path& file) {
  const fs::path path = file.parent_path() / model::manifest_file_name;
  if (!fs::is_regular_file(path)) return std::nullopt;
  try {
    model::Manifest manifest = model::parse_manifest(sys::read_file(path), path.string());
    if (manifest.file == file.filename() || manifest.asset == file.filename()) return manifest;
  } catch (const Error& error) {
    log::warning("{}; the wheel's name decides instead", error.what());  // other tools use that file name too
  }
  return std::nullopt;
}

bool is_asset_of(const model::Target& target, model::Variables values, const packaging::WheelName& name) {
  if (!target.recipe || target.recipe->asset.empty()) return false;
  values.try_emplace("version", packaging::public_version(name.version));
  values.try_emplace("platform_tag", name.platform_tag);
  return model::asset_name(target, values) == to_string(name);
}

bool names_another_framework(const packaging::WheelName& name, const model::Target& target) {
  const std::string named = framework_series_in(name, target.framework().name);
  return !named.empty() && !target.framework_version().empty() &&
         named != packaging::minor_version(target.framework_version());
}

/// Whether nothing in the name speaks against the target.
bool fits(const model::Target& target, const model::Variables& values, const packaging::WheelName& name) {
  const auto value = [&](const char* key) { return values.contains(key) ? values.at(key) : ""; };
  const auto differs = [](const std::string& wanted, const std::string& named) {
    return !wanted.empty() && wanted != named;
  };
  const packaging::Platform platform = packaging::platforms_of(name.platform_tag).front();
  const packaging::NameClaims claims = packaging::claims_of(name);
  if (target.recipe) {
    const model::WheelKind kind = target.recipe->kind;
    if (kind == model::WheelKind::sdist || (kind == model::WheelKind::pure) != platform.arch.empty())
      return false;
    if (differs(packaging::normalize_name(value("package")), packaging::normalize_name(name.name)))
      return false;
  }
  return !(!platform.arch.empty() && differs(target.values.get("arch"), platform.arch)) &&
         !(name.abi_tag.starts_with("cp") && differs(value("abi_tag"), name.abi_tag)) &&
         !(name.abi_tag == "abi3" && value("abi_tag").ends_with('t')) &&
         !(!claims.cuda_majors.empty() &&
           differs(value("cuda_major"), std::to_string(claims.cuda_majors[0]))) &&
         !(claims.cxx11_abi &&
           differs(target.values.get("cxx11_abi"), *claims.cxx11_abi ? "true" : "false")) &&
         !names_another_framework(name, target);
}

Matches find_targets(const model::Project& project, const std::vector<model::Target>& targets,
                     const fs::path& file, const packaging::WheelName& name) {
  if (const std::optional<model::Manifest> manifest = manifest_of(file)) {
    const auto target = std::ranges::find(targets, manifest->id, &model::Target::id);
    if (target != targets.end()) {
      model::Variables values = manifest->names;
      values.merge(model::placeholders(project, *target));
      return {{&*target}, is_asset_of(*target, values, name)};
    }
  }
  Matches exact{{}, true};
  Matches loose;
  for (const model::Target& target : targets) {
    const model::Variables values = model::placeholders(project, target);
    if (is_asset_of(target, values, name)) exact.targets.push_back(&target);
    if (name.label == model::variant_label(project, target) && fits(target, values, name))
      loose.targets.push_back(&target);
  }
  return exact.targets.empty() ? loose : exact;
}

bool needs_core(const model::Target& target, const std::vector<model::Target>& targets) {
  return std::ranges::any_of(targets, [&](const model::Target& other) {
    return !other.is_companion() && contains(target.needs, other.id);
  });
}

/// Keeps only what both expect, and returns whether a promise was dropped.
bool keep_shared(Expectation& kept, const Expectation& other) {
  bool dropped = kept.sm != other.sm || kept.ptx != other.ptx;
  std::erase_if(kept.ptx, [&](const model::Sm& sm) { return !other.ptx.contains(sm); });
  std::erase_if(kept.sm, [&](const model::Sm& sm) { return !other.sm.contains(sm); });
  std::erase_if(kept.waived,
                [&](const model::Waiver& each) { return std::ranges::count(other.waived, each) == 0; });
  // These only sharpen other checks, so losing them is not worth a finding.
  if (kept.id != other.id) kept.id.clear();
  if (kept.framework_version != other.framework_version) kept.framework_version.clear();
  std::erase_if(kept.pythons, [&](const std::string& python) { return !contains(other.pythons, python); });
  std::erase_if(kept.framework_versions,
                [&](const std::string& version) { return !contains(other.framework_versions, version); });
  if (!kept.states_cxx11_abi && kept.cxx11_abi != other.cxx11_abi) kept.cxx11_abi.reset();
  const auto keep = [&](auto Expectation::*field) {
    if (kept.*field == other.*field) return;
    kept.*field = {};
    dropped = true;
  };
  keep(&Expectation::arch);
  keep(&Expectation::cuda_major);
  if (kept.states_cxx11_abi) keep(&Expectation::cxx11_abi);
  keep(&Expectation::manylinux);
  return dropped;
}

}  // namespace

Expectation expectation_of(const model::Target& target) {
  Expectation expected{
      .id = target.id, .needs = target.needs, .sm = target.sm(), .ptx = target.ptx(), .arch = target.arch()};
  if (const std::string major = packaging::major_version(target.cuda());
      packaging::is_number(major) && major.size() <= 2)
    expected.cuda_major = static_cast<unsigned>(std::stoi(major));
  expected.cxx11_abi = target.cxx11_abi;
  expected.states_cxx11_abi = target.values.has("cxx11_abi");
  expected.has_image = target.values.has("image");
  if (!expected.has_image) expected.framework_version = target.framework_version();
  for (const model::Target& tuple : target.served) {
    if (tuple.shares_python()) expected.pythons.push_back(tuple.python());
    if (!tuple.shares_framework() || tuple.framework_version().empty()) continue;
    expected.framework = tuple.framework().name;
    expected.framework_versions.push_back(tuple.framework_version());
  }
  if (target.recipe) {
    expected.manylinux = target.recipe->manylinux;
    expected.prebuilt = !target.recipe->prebuilt.empty();
    expected.optional_binaries = target.recipe->test.optional;
    expected.waived = target.recipe->waive;
  }
  return expected;
}

Expectation expectation_in(const model::Project& project, const std::vector<model::Target>& targets,
                           const fs::path& file, Diagnostics& findings) {
  packaging::WheelName name;
  try {
    name = packaging::parse_wheel_name(file.filename().string());
  } catch (const Error&) {
    return {};  // verify() says what is wrong with the name
  }
  const Matches matches = find_targets(project, targets, file, name);
  if (matches.targets.empty()) {
    if (!is_external_distribution(packaging::normalize_name(name.name))) {
      findings.push_back({Severity::error,
                          {file.string()},
                          "target",
                          "the release file asks for no such wheel",
                          "`tebuild matrix --format table` lists what it asks for"});
    }
    return {};
  }
  Expectation expected = expectation_of(*matches.targets.front());
  expected.has_asset_name = matches.by_asset_name;
  expected.is_compiled = matches.targets.front()->recipe && !matches.targets.front()->is_companion();
  bool dropped = false;
  Strings ids;
  for (const model::Target* target : matches.targets) {
    dropped = keep_shared(expected, expectation_of(*target)) || dropped;
    expected.has_core = expected.has_core || needs_core(*target, targets);
    ids.push_back(target->id);
  }
  if (dropped) {
    findings.push_back({Severity::unverified,
                        {file.string()},
                        "target",
                        fmt::format("its name fits {}, so only what they share is checked", join(ids, ", ")),
                        "keep its manifest.json beside it"});
  }
  return expected;
}

}  // namespace tebuild::verify
