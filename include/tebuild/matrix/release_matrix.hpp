#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tebuild/model/target.hpp"

namespace tebuild::matrix {

class Settler;

/// What the command line narrows or changes.
struct Selection {
  Strings wheels;  // --wheel
  Strings only;    // --only K=V
  Strings set;     // --set K=V[,V]
  Strings ids;     // --id
  std::string profile;
  bool allow_empty = false;
  Strings prebuilt;        // --prebuilt NAME[=FILE|REQUIREMENT]
  Strings waived;          // --waive RULE, which is added to every recipe
  std::string images;      // --images: the monthly images to keep; "" for all
  std::string published;   // --published "ID=URL ID=URL": never selected, and prebuilt where they are needed
  std::string missing;     // --missing TAG, which is turned into `present` before the file is expanded
  std::string repository;  // that has that release, instead of the project's
  model::Variables present;    // as `published`, by id. The value is a URL or a path, or "" if none is needed
  model::FindVersion version;  // for the conditions that test it
  bool nightly = false;        // --nightly
  std::string settled;         // --settled "NAME=VALUE NAME=VALUE"
  std::shared_ptr<Settler> settler;
};

/// By id. Throws a usage error for a malformed one.
model::Variables published_urls(const Selection& selection);

/// The `images` that asks their registry.
inline constexpr const char* available_images = "available";

struct Expansion;

/// A release file, expanded.
struct ReleaseMatrix {
  fs::path file;
  model::Project project;
  std::vector<model::Target> targets;          // the selected ones; whatever is needed comes before its user
  std::vector<model::Target> universe;         // all of them, whatever is selected, to look `needs` up in
  Strings profiles;                            // the names under `profiles:`
  std::shared_ptr<const Expansion> expansion;  // for checks and rows
  bool is_narrowed = false;                    // by --wheel, --id, --only or --set
};

/// Throws FindingsError for a malformed file, an unmet `require` or an empty result, and Error for
/// a wrong selection.
ReleaseMatrix load_release(const fs::path& file, const Selection& selection = {});

/// These ids, and those of all that they need, directly or not.
std::set<std::string> with_needs(const ReleaseMatrix& release, std::set<std::string> ids);

/// The CUDA ("13.0", or "cpu") of the row's framework on PyPI, or "" when the table does not say.
std::string cuda_on_pypi(const ReleaseMatrix& release, const model::Target& row, const std::string& arch);

/// The row to rehearse from an sdist, or null if the file has no wheel of its package. Of several, it is the
/// easiest to build on an engine of `arch`, and a selected one if there is any.
const model::Target* row_to_prove(const ReleaseMatrix& release, const model::Target& sdist, model::Arch arch);

/// Why the tuples that match `question` (KEY=VALUE words) are or are not in the matrix, with the
/// lines that decide it.
std::string explain(const fs::path& file, const Selection& selection, const Strings& question);

}  // namespace tebuild::matrix
