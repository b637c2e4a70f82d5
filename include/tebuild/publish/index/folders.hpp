#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/publish/index/catalog.hpp"
#include "tebuild/publish/wheel_set.hpp"

namespace tebuild::publish {

/// One index of the site. An installer cannot choose by torch or CUDA, nor pip by GPU, so each has its own.
struct IndexFolder {
  std::string name;
  std::string title;
  std::string page;                       // the name of its flat page
  std::vector<const BuiltWheel*> wheels;  // with the cores that they need, and the pure wheels
  /// Of each wheel that users ask for, the tuples that belong here. A shared wheel has others elsewhere.
  std::map<const BuiltWheel*, std::vector<const model::Target*>> tuples;
  /// Of the same wheels, unless the folder only gathers those of other folders.
  std::map<const BuiltWheel*, std::vector<Choice>> choices;
};

/// The folders are named by the `index` section's templates, or else by torch, CUDA and what else tells rows
/// apart. Throws if two wheels of a folder would have one file name.
std::vector<IndexFolder> folders_of(const matrix::ReleaseMatrix& release, const std::vector<BuiltWheel>& all);

/// The folders of `site` in which an installer might choose wrongly among today's wheels, and which no
/// command names any more. Each goes on getting the kinds of wheel that it has, for those who use its
/// address.
std::vector<IndexFolder> former_folders(const matrix::ReleaseMatrix& release,
                                        const std::vector<BuiltWheel>& all, const Catalog& site);

/// The framework and the CUDA that a row is for, and how to get them. Only the `build` has seen which
/// framework a row's own image has.
Choice choice_of(const matrix::ReleaseMatrix& release, const model::Target& tuple,
                 const model::Manifest& build = {});

}  // namespace tebuild::publish
