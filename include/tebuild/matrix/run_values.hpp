#pragma once

#include <string>
#include <vector>

#include "tebuild/matrix/expansion.hpp"

/// What a run settles once, so that all of its commands agree: {date}, {commit} and `torch: nightly`.
namespace tebuild::matrix {

/// Finds the values that --settled does not give. An expansion without one stays offline: its `torch` stays
/// `nightly`, and its {commit} is an example.
class Settler {
 public:
  virtual ~Settler() = default;

  /// The value that this run has for a name already, or "".
  virtual std::string known(const std::string& name) = 0;
  virtual std::string commit(const model::Project& project) = 0;
  /// The newest nightly that has a file for each of these rows, which share their CUDA.
  virtual std::string newest_nightly(const std::vector<model::Target>& rows) = 0;
};

/// The text of --settled, "NAME=VALUE NAME=VALUE", and back. Parsing throws a usage error.
std::string settled_text(const model::Variables& values);
model::Variables parse_settled(const std::string& text);

/// The profile that --profile names. Without that option, --nightly takes the one named `nightly`, if any.
std::string profile_name(const config::ReleaseFile& file, const Selection& selection);
/// `project.tag` for this selection, which a profile or --nightly may replace.
std::string tag_template(const config::ReleaseFile& file, const Selection& selection);

/// The steps of `expand`.
/// Replaces `torch: nightly` in the tuples, before any key is derived from it.
void settle_nightlies(Expansion& expansion, const Selection& selection, const config::Profile* profile);
/// Gives the recipes the settings of the profile and of --nightly, and the run's values.
void settle_recipes(Expansion& expansion, const Selection& selection, const config::Profile* profile);
/// Unselects the sdists of a set that has a dev version: pip would build the project's own version from one.
void leave_out_sdists(Expansion& expansion);

}  // namespace tebuild::matrix
