#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tebuild/model/framework.hpp"
#include "tebuild/model/recipe.hpp"
#include "tebuild/model/sm.hpp"
#include "tebuild/model/tuple.hpp"

namespace tebuild::model {

/// The `project:` section.
struct Project {
  std::string name;
  std::string source = ".";        // a folder, an sdist, or pypi:NAME==VERSION
  std::string repository;          // OWNER/NAME on GitHub
  std::string tag = "v{version}";  // the release tag under which installers look
  Strings exclude;                 // patterns of paths in the source that no build gets
  fs::path folder;                 // of the release file; relative paths start here
};

/// Tells the version of a project before it is built, or "" where only a build can.
using FindVersion = std::function<std::string(const Project&)>;

/// One thing to build. A file without `wheels:` has one for each tuple, with no recipe.
struct Target {
  std::string id;
  std::shared_ptr<const Recipe> recipe;  // with the overrides that match this row applied
  Tuple values;
  Strings needs;       // ids, those of companions too
  std::string runner;  // several labels are joined with commas
  /// The row's `cxx11_abi`, or else that of its torch. Nothing where neither is known.
  std::optional<bool> cxx11_abi;
  /// With `shared_by`: every tuple that its wheel is for, as the row that it would be without that key.
  std::vector<Target> served;
  Strings test_runners;  // where it must pass a GPU test; each is spelt as `runner` is

  bool is_companion() const { return recipe && recipe->is_companion(); }
  bool is_core() const { return recipe && recipe->kind == WheelKind::core; }

  /// Nothing for a row without `arch`, which is built for the engine's.
  std::optional<Arch> arch() const;
  /// The row's CUDA version; "" for `cpu` or none.
  std::string cuda() const;
  /// The CUDA version that compiles it: its recipe's `nvcc`, or else `cuda()`.
  std::string nvcc() const;
  /// The GPU targets to compile for: none for `cuda: cpu`.
  SmSet sm() const;
  /// Those of them that also get PTX.
  SmSet ptx() const;
  /// The row's Python, or else the one that its recipe builds with.
  const std::string& python() const;
  const Framework& framework() const;
  /// "" for a row that is built without its framework.
  const std::string& framework_version() const { return values.get(framework().name); }

  /// Whether its wheel serves later Pythons too. A free-threaded Python has no stable ABI.
  bool shares_python() const;
  bool shares_framework() const { return recipe && contains(recipe->shared_by, framework().name); }
  /// The tuples that its wheel is for: `served`, or else only itself.
  std::span<const Target> tuples() const { return served.empty() ? std::span(this, 1) : std::span(served); }
};

/// What tells a served tuple from the others of its wheel: "python=3.12 torch=2.11.0".
std::string shared_values(const Target& tuple);
/// That, for each of `served`.
Strings served_tuples(const Target& target);

}  // namespace tebuild::model
