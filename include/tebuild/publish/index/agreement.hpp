#pragma once

#include <map>
#include <string>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/publish/index/catalog.hpp"

namespace tebuild::publish {

/// Compares what installers assume to be the same for all wheels of one version in one index: the
/// requirements, and the meaning of a label. Only the versions that gain one of `additions`, by key, are
/// judged.
Diagnostics check_agreement(const Catalog& catalog, const std::map<std::string, IndexEntry>& additions);

}  // namespace tebuild::publish
