#include "tebuild/environment/part.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/agent/tasks.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/environment/lock_file.hpp"
#include "tebuild/environment/toolkit.hpp"

namespace tebuild::environment {
namespace {

/// Raise this when the agent lays a part out differently, so that old ones are not used.
constexpr int part_layout = 2;

}  // namespace

const Part* Packages::find(PartRole role) const {
  const auto found = std::ranges::find_if(parts, [&](const Part& part) { return part.role == role; });
  return found == parts.end() ? nullptr : &*found;
}

std::string Packages::path_of(PartRole role) const {
  const Part* part = find(role);
  return part == nullptr ? "" : part->path;
}

Strings Packages::paths_of(std::initializer_list<PartRole> roles) const {
  Strings paths;
  for (const PartRole role : roles) {
    if (const Part* part = find(role)) paths.push_back(part->path);
  }
  return paths;
}

bool has_own_version(const std::string& spec) {
  return !contains(spec, "[") && spec.find_first_of("<>=") != std::string::npos;
}

// Released lock files contain these keys, so what is hashed here must not change.
std::string lock_key(const Part& part, const std::string& row_python, const std::string& under_key,
                     const std::string& build_system_text) {
  const std::string python = part.python.empty() ? row_python : part.python;
  const agent::Json definition = {
      name_of(part.source), part.specs,   part.requirements,  build_system_text,
      part.unless_present,  part.exclude, redact(part.index), part.source == PartSource::pypi ? python : ""};
  return fmt::format("{}-{}-{}", part.name(), part.arch, agent::short_digest({definition, under_key}));
}

Part locate(Part part, const std::string& key, const LockFile* lock) {
  part.key = key;
  if (part.key_in_lock.empty() || lock->packages.contains(key)) part.key_in_lock = key;
  if (lock != nullptr) part.pins = lock->pins_of(part.key_in_lock);
  if (!part.pins.empty()) part.fit.clear();
  agent::Json request = {part_layout, key,        part.pins,      part.over,   part.beside,
                         part.prefer, part.glibc, part.overrides, part.indexes};
  for (const agent::FrameworkBuild& build : part.fit)
    request.push_back({build.specs, redact(build.index), build.python});
  part.path = fmt::format("/opt/tebuild/{}/{}-{}-{}", part.has_compiler ? "compilers" : "packages",
                          part.name(), part.arch, agent::short_digest(request));
  return part;
}

agent::PartRequest request_for(const Part& part) {
  agent::PartRequest request{.name = part.name(),
                             .source = name_of(part.source),
                             .arch = part.arch,
                             .path = part.path,
                             .specs = part.specs,
                             .pins = part.pins,
                             .estimated_size = static_cast<std::uint64_t>(part.estimated_gb * 1e9),
                             .conda_platform = toolkit().facts_of(part.arch).at("conda"),
                             .emulates = part.emulates,
                             .index = part.index,
                             .python = part.python,
                             .exclude = part.exclude,
                             .unless_present = part.unless_present,
                             .beside = part.beside,
                             .over = part.over,
                             .fixed_prefixes = toolkit().exact_under_framework,
                             .overrides = part.overrides,
                             .prefer = part.prefer,
                             .fit = part.fit,
                             .fitted = toolkit().fitted_to_framework,
                             .glibc = part.glibc,
                             .indexes = part.indexes};
  request.specs.insert(request.specs.end(), part.project_specs.begin(), part.project_specs.end());
  if (part.framework != nullptr) request.probe = {part.framework->module, part.framework->probe};
  return request;
}

}  // namespace tebuild::environment
