#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/arch.hpp"
#include "tebuild/model/shipping.hpp"
#include "tebuild/model/templates.hpp"
#include "tebuild/model/waiver.hpp"

namespace tebuild::model {

/// `core` and `extension` stand under `wheels:` and are rows of the matrix.
/// `pure` and `sdist` stand under `companions:`, are built once, and are not rows.
enum class WheelKind { core, extension, pure, sdist };
constexpr auto enum_names(WheelKind) { return std::array{"core", "extension", "pure-Python wheel", "sdist"}; }

/// The values of `publish_to`.
enum class PublishTo { github, pypi };
constexpr auto enum_names(PublishTo) { return std::array{"github", "pypi"}; }

/// Each is a program and its arguments.
using Commands = std::vector<Templates>;

/// As many as one matrix of GitHub Actions has jobs.
inline constexpr int most_slices = 256;

/// One case of `test.runners`.
struct RunnerCase {
  Template labels;
  std::size_t position = 0;  // in the release file's `test_runners`, which has its condition

  bool operator==(const RunnerCase&) const = default;
};
using RunnerCases = std::vector<RunnerCase>;

/// A wheel's `test:`.
struct SmokeTest {
  Templates imports;
  Templates requirements;
  TemplateMap env;
  Strings optional;
  Commands commands;
  Templates gpu_command;
  RunnerCases runners;
};

/// One entry of `downloads`.
struct Download {
  Template url;
  Template sha256;
  Template to;  // in the source; empty if the build itself asks for the address

  bool operator==(const Download&) const = default;
};
using Downloads = std::vector<Download>;

/// `downloader: true`, or `downloader: {unset: […]}`.
struct Downloader {
  bool enabled = false;
  Strings unset;  // the variables that make the project compile instead
};

/// One entry of `wheels:` or `companions:`. Each setting has a row in src/model/recipe_keys.cpp, which
/// describes it.
struct Recipe {
  std::string name;
  WheelKind kind = WheelKind::extension;
  Location where;
  std::map<std::string_view, Location> places;  // of the values of its keys
  Strings needs;                                // names of cores and companions
  Variables settled;                            // by its run: `date`, `commit` and torch's nightlies

  Template package;
  Template asset;
  Template local_version;
  Template dev_version;
  Template variant;
  std::string manylinux;  // such as "2_28"

  Template source;
  Template directory;
  Template prebuilt;
  Templates patches;

  std::string build_python;
  std::string framework;  // "" for the default
  std::string nvcc;
  Templates cuda_components;
  Templates build_requirements;
  Templates system_packages;
  TemplateMap env;
  TemplateMap checkout_env;
  TemplateMap config_settings;
  Templates precompile;
  Commands before_build;
  Commands after_build;
  Downloads downloads;
  Downloader downloader;
  Quantity slices;  // `auto` has the value 0
  bool force_gencode = false;
  bool assume_gpu = false;
  bool network = false;
  std::optional<Method> method;
  Template torch_index;
  Waivers waive;  // its own, and those of the whole file

  Strings publish_to = {name_of(PublishTo::github)};
  Strings shared_by;

  Shipping shipping;
  SmokeTest test;

  /// Where a key's value was written, or else the wheel's name.
  const Location& place_of(std::string_view key) const {
    return places.contains(key) ? places.at(key) : where;
  }
  bool goes_to(PublishTo place) const { return contains(publish_to, name_of(place)); }
  bool is_companion() const { return kind == WheelKind::pure || kind == WheelKind::sdist; }
};

/// Whether a recipe's `prebuilt` is a path, and not a requirement or a URL.
bool is_wheel_path(const std::string& prebuilt);

}  // namespace tebuild::model
