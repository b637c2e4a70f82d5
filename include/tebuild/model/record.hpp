#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/model/target.hpp"

/// What a wheel is made from, and the one comparison that says whether a wheel is the one that is asked for.
/// A command only chooses which differences it accepts.
namespace tebuild::model {

/// The kinds of input. The values that may be secret are recorded as digests, since manifests are published.
enum class Input {
  source,      // the `digest` of its files and commit, and of git's other `history`
  row,         // the row's keys
  serves,      // the tuples of a shared wheel
  recipe,      // the digest of the settings as they are written
  settings,    // those that can change the wheel, expanded for the row
  checks,      // the other settings, likewise
  indexes,     // where packages come from
  packages,    // the exact ones, by their key in the lock file; "" where they were not listed
  cores,       // the hashes of the needed cores, by id
  companions,  // and of the needed companions
  builder,     // tebuild itself, the base image and the command's options
  requests,    // what each part was asked to contain, which mostly follows from the inputs above
  downloads,   // the names of the files of `downloads`, by their hashes; `settings` are what is compared
};
constexpr auto enum_names(Input) {
  return std::array{"source",   "row",   "serves",     "recipe",  "settings", "checks",   "indexes",
                    "packages", "cores", "companions", "builder", "requests", "downloads"};
}

/// The name among `Input::indexes`.
inline constexpr const char* package_index_input = "the package index";
/// This name is among `Input::builder` if the source was not the one that the release file names.
inline constexpr const char* source_option_input = "--source";
/// This one has the tag of the release that the wheel was missing from.
inline constexpr const char* missing_option_input = "--missing";

/// The values of each kind of input, by name. A kind that is absent is not known.
using Record = std::map<Input, Variables>;

/// The inputs that the release file alone gives a target, on any machine.
Record record_of(const Project& project, const Target& target);
/// The inputs that a row's values give.
Record record_of_row(const Variables& row, const Strings& serves);
/// The entry among `Input::cores` for the `prebuilt` that the release file gives a needed wheel, if any.
Variables prebuilt_input(const Project& project, const Target& need);
std::string short_digest_of(std::string_view text);
/// A value of `Input::packages`.
std::string packages_text(Strings packages);

struct Difference {
  Input input = Input::source;
  std::string name;
  std::optional<std::string> was;  // nothing where the build did not record it, and "" where it was not set
  std::string now;

  /// Whether the wheel is known to be made from something else than the release file and its lock file say.
  bool contradicts_the_file() const;
};
using Differences = std::vector<Difference>;

/// Compares the inputs that `asked` knows. What `built` did not record is listed only if nothing else
/// differs.
Differences compare(const Record& built, const Record& asked);

/// Such as "`env.MAX_JOBS` has changed".
std::string describe(const Difference& difference);
std::string describe(const Differences& differences);

}  // namespace tebuild::model
