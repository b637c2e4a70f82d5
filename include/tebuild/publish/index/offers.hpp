#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/index/catalog.hpp"
#include "tebuild/wheel/variant.hpp"

namespace tebuild::publish {

/// An entry of a catalog, with what its name says.
struct OfferedWheel {
  const IndexEntry* entry = nullptr;
  const Choice* choice = nullptr;  // that it answers; null for a wheel that comes with another
  packaging::WheelName name;
  std::vector<unsigned> pythons;  // the minor versions that its tags and Requires-Python allow
  wheel::Properties properties;
};

struct OfferedPackage {
  std::string name;
  std::string version;  // with its local part
  std::vector<OfferedWheel> wheels;
  bool has_namesakes = false;  // whether its pin also names variants, or the wheels of other offers

  std::string pin() const { return name + "==" + version; }
  bool is_asked_for() const;
  bool has_variants() const;
};

/// What one install command stands for: one version of each package, for one choice. An offer is served as an
/// index of its own, so no wheel that the site gains later can change what the command installs.
struct Offer {
  std::string folder;
  std::string path;     // of that index, in the folder
  std::string version;  // the release's
  /// That of a wheel whose framework needs its own index, if there is one, since that index has every arch.
  const Choice* choice = nullptr;
  std::vector<OfferedPackage> packages;  // those that users ask for come first
  Strings elsewhere;                     // the pins of the needed packages that the site leaves to PyPI

  Entries entries() const;
  bool has_variants() const;
};
using Offers = std::vector<Offer>;

/// They point into the catalog, and are in its order.
Offers offers_of(const Catalog& catalog);
/// Without those whose wheels a later offer has too, for the same framework and CUDA, as after a folder was
/// split. The newest version, framework and CUDA come first.
Offers current_offers(const Catalog& catalog);

/// The lines of a requirements file for all that the offer's plain wheels need, but for themselves.
Strings requirements_of(const Offer& offer);

}  // namespace tebuild::publish
