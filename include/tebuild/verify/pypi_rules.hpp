#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tebuild/verify/verify.hpp"

namespace tebuild::verify {

/// What PyPI would refuse of this wheel or sdist, but for a description that does not render. `file_limit` is
/// the project's, where PyPI has raised it.
Diagnostics check_pypi_rules(const fs::path& file, std::optional<std::uint64_t> file_limit,
                             const model::Waivers& waivers = {});
/// The part of those rules that is about the fields of METADATA or PKG-INFO.
void check_pypi_fields(std::string_view metadata, Report& report);

/// The file's description if it is reStructuredText, or else "". No other kind can fail to render.
std::string rst_description(const fs::path& file);
/// The finding for a description that PyPI's renderer refuses with this message.
Diagnostics description_findings(const fs::path& file, const std::string& problem,
                                 const model::Waivers& waivers);

bool has_twine();
/// Runs `twine check`, which also renders the description. Without twine, one that could fail is unverified.
Diagnostics check_with_twine(const fs::path& file, const model::Waivers& waivers);

}  // namespace tebuild::verify
