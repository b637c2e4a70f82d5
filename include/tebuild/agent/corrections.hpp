#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/agent/failure.hpp"
#include "tebuild/model/sm.hpp"

/// The changes to a release file that a failed build asks for. `wheel` prints the first as its fix, and
/// `init --rehearse` makes them.
namespace tebuild::agent {

/// What one of the project's own settings is for, where `init` has to know.
enum class Purpose : std::uint8_t { other, turns_cuda_on, names_gpus, forces_a_build };

struct Correction {
  std::string key;        // a wheel's, or `cuda`, `sm` or a framework for the row; "" if there is only advice
  std::string name;       // of the item in that key's list or mapping
  std::string value;      // a template
  std::string option;     // of CMake or meson, where `value` is one of several arguments under that name
  std::string reason;     // for a comment in the file
  std::string advice;     // for the `fix:` line; "" where the failure's own says as much
  std::string missing;    // the file or module that it provides
  std::string group;      // those of one group are made together
  bool is_guess = false;  // nothing that the build printed points to it
  Purpose purpose = Purpose::other;

  bool changes_same_as(const Correction& other) const {
    return key == other.key && name == other.name && option == other.option;
  }
};
using Corrections = std::vector<Correction>;

/// What decides which keys can help a build.
struct BuilderFacts {
  model::WheelKind kind = model::WheelKind::extension;
  bool has_old_glibc = false;  // because of its `manylinux`
  model::SmSet sm;
};

struct Symptoms {
  Cause cause = Cause::build;
  std::string headline;
  /// Only the lines around the error, since the rest of a log has probes that were free to fail.
  std::string excerpt;
  ExtrasByModule left_to_extras;
};

/// From what the build printed alone, the likeliest first. The key `switches` stands for whichever of the
/// project's settings turns its kernels on.
Corrections corrections_in_log(const Symptoms& symptoms, const BuilderFacts& builder);
/// From that and from what the build was seen to do, the likeliest first.
Corrections corrections_for(const Symptoms& symptoms, const Observations& observed,
                            const BuilderFacts& builder);
/// The changes that a wheel needs though nothing has failed: it is not to be made for the builder's CPU,
/// or be downloaded.
Corrections precautions_for(const Observations& observed);

/// The first advice that is no guess, or "".
std::string advice_among(const Corrections& corrections);

}  // namespace tebuild::agent
