#pragma once

#include <map>
#include <string>

#include "tebuild/base/text.hpp"

namespace tebuild {

/// The lines of each value, by "section.key". Dashes in a key become underscores.
using Ini = std::map<std::string, Strings>;

/// Reads the dialect of Python's configparser. Lines that are not valid are skipped.
Ini parse_ini(const std::string& text);

}  // namespace tebuild
