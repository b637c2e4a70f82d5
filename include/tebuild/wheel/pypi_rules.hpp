#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/model/waiver.hpp"

namespace tebuild::wheel {

/// What PyPI would refuse of a wheel or an sdist, beyond the findings of `verify`. `file_limit` is the
/// project's own, where PyPI has raised it.
Diagnostics check_pypi_rules(const std::filesystem::path& file, std::optional<std::uint64_t> file_limit,
                             const model::Waivers& waivers = {});

}  // namespace tebuild::wheel
