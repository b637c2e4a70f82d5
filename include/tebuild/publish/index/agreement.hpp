#pragma once

#include <map>
#include <set>
#include <string>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/publish/index/catalog.hpp"

namespace tebuild::publish {

/// Compares what installers assume to be the same for all wheels of one version in one index: the
/// requirements, the meaning of a label, and the GPUs of wheels that only their tags tell apart. Only the
/// versions that gain one of `additions`, by key, are judged.
Diagnostics check_agreement(const Catalog& catalog, const std::map<std::string, IndexEntry>& additions);

/// Leaves no command for the offers that require one of `own_packages` and lack it, since an installer would
/// look for that name on PyPI.
void withdraw_incomplete_offers(Catalog& catalog, const std::set<std::string>& own_packages);

}  // namespace tebuild::publish
