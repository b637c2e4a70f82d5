#pragma once

#include <array>

#include "tebuild/cli/command.hpp"

namespace tebuild::cli {

/// `--format` of the commands that report findings.
enum class FindingsFormat { text, json, github };
constexpr auto enum_names(FindingsFormat) { return std::array{"text", "json", "github"}; }

// Release files
void add_matrix(Command& root);
void add_validate(Command& root);
void add_diff(Command& root);
void add_outdated(Command& root);

// Building
void add_wheel(Command& root);
void add_test(Command& root);
void add_shell(Command& root);
void add_lock(Command& root);
void add_image(Command& root);
void add_cache(Command& root);

// Wheels
void add_tag(Command& root);
void add_inspect(Command& root);
void add_verify(Command& root);

// Releasing
void add_workflow(Command& root);
void add_publish(Command& root);
void add_index(Command& root);
void add_which(Command& root);

// Setting up
void add_init(Command& root);
void add_doctor(Command& root);

/// The whole program: returns its exit code, and throws nothing.
int run(int argc, const char* const* argv);

}  // namespace tebuild::cli
