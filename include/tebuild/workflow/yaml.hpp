#pragma once

#include <string>

#include "tebuild/config/document.hpp"

/// Pieces of a workflow's text.
namespace tebuild::workflow {

/// A YAML string that GitHub takes as text, whatever it contains.
std::string yaml_text(const std::string& text);
std::string yaml_list(const Strings& texts);
/// The value of `runs-on` for labels that are joined with commas.
std::string yaml_runner(const std::string& labels);

/// The line "NAME: ${{ EXPRESSION }}".
std::string variable_line(std::size_t indent, const std::string& name, const std::string& expression);

/// The key `steps` of job `number`, counted from 1, of `count` jobs that all have these steps.
std::string shared_steps(const std::string& anchor, std::size_t number, std::size_t count,
                         const std::string& steps);

/// A part of the release file that is the user's own workflow code, so its expressions stay expressions.
/// Every line is indented, and the last one ends with a newline.
std::string yaml_of(const config::Node& node, std::size_t indent);

/// An action at its pinned commit, such as "actions/checkout@COMMIT # v1.2.3".
std::string pinned(const std::string& action, const std::string& subfolder = {});

}  // namespace tebuild::workflow
