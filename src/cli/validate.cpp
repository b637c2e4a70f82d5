#include "tebuild/lint/validate.hpp"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/config/release_file.hpp"

namespace tebuild::cli {
namespace {

struct ValidateOptions {
  Strings files;
  FindingsFormat format = FindingsFormat::text;
  bool strict = false;
  bool schema = false;
};

std::string validation_json(const Diagnostics& findings, long errors, long warnings) {
  using Json = nlohmann::ordered_json;
  Json report = {{"errors", errors}, {"warnings", warnings}, {"findings", Json::array()}};
  for (const Diagnostic& finding : findings) {
    Json& entry = report["findings"].emplace_back(as_json(finding));
    entry["source"] = finding.source_line;
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

ExitCode validate_files(const ValidateOptions& options) {
  const Strings files = options.files.empty() ? Strings{default_release_file} : options.files;
  Diagnostics findings;
  for (const std::string& file : files) {
    for (Diagnostic& finding : lint::validate(file)) findings.push_back(std::move(finding));
  }
  const long errors =
      std::ranges::count_if(findings, [](const Diagnostic& one) { return one.severity == Severity::error; });
  const long warnings = static_cast<long>(findings.size()) - errors;
  if (options.format == FindingsFormat::json) {
    std::fputs(validation_json(findings, errors, warnings).c_str(), stdout);
  } else {
    for (const Diagnostic& one : findings)
      std::fputs((options.format == FindingsFormat::github ? as_annotation(one) : as_text(one)).c_str(),
                 stdout);
  }
  std::fflush(stdout);
  const std::string checked = files.size() == 1 ? printable(files[0]) : fmt::format("{} files", files.size());
  if (findings.empty()) {
    log::info("{}: no findings", checked);
  } else {
    log::info("{}: {} error(s), {} warning(s)", checked, errors, warnings);
  }
  return errors > 0 || (options.strict && warnings > 0) ? ExitCode::failed : ExitCode::ok;
}

}  // namespace

void add_validate(Command& root) {
  const auto options = std::make_shared<ValidateOptions>();
  Command command = root.subcommand("validate", "Check release files, offline, and report every finding",
                                    "tebuild validate --strict");
  command.option("FILES PATH", options->files, "The release files; tebuild.yaml by default");
  command.option("--format", options->format, "How to print the findings");
  command.flag("--strict", options->strict, "Fail on warnings too");
  command.flag("--schema", options->schema, "Print the JSON Schema of release files instead");
  command.on_run([options] {
    if (!options->schema) return validate_files(*options);
    std::fputs(config::schema_text().c_str(), stdout);
    return ExitCode::ok;
  });
}

}  // namespace tebuild::cli
