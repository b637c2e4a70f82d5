#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tebuild/packaging/wheel_name.hpp"

/// On which Pythons installers accept a wheel's tags. A Python is given by its minor version: 12 is
/// CPython 3.12.
namespace tebuild::packaging {

/// The versions of CPython 3 that take these tags, on some platform, oldest first.
std::vector<unsigned> pythons_for(const WheelName& name);
/// Whether a Requires-Python allows some release of this Python. One that pip cannot read allows all.
bool allows_python(std::string_view requires_python, unsigned minor);
/// Why no installer accepts the tags, as a clause; "" if some Python on some system does.
std::string tag_fault(const WheelName& name);

}  // namespace tebuild::packaging
