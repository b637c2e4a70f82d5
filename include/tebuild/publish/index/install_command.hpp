#pragma once

#include <string>

#include "tebuild/publish/index/fit.hpp"

/// The commands that install an offer. None lets another index supply one of its packages, and none keeps an
/// installed build of the same version, which may be for another torch or GPU.
namespace tebuild::publish {

/// In an offer's own index: the page of its plain wheels, and what they require.
inline constexpr const char* offer_wheels_page = "wheels.html";
inline constexpr const char* offer_requirements_file = "requirements.txt";

/// From the site at this address, which ends in a slash. `choice` says how to get the framework. For
/// `pyproject` the result is a part of that file.
std::string install_command(const Offer& offer, const Choice& choice, Installer installer,
                            const std::string& site);

/// From the files themselves, whose entries have their addresses or paths as `url`.
std::string install_command(const Fit& fit, const Choice& choice, Installer installer);

}  // namespace tebuild::publish
