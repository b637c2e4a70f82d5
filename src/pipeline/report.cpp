#include "tebuild/pipeline/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/agent/json.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/base/table.hpp"
#include "tebuild/pipeline/console.hpp"
#include "tebuild/pipeline/output.hpp"

namespace tebuild::pipeline {
namespace {

Table closing_table(const std::vector<Outcome>& outcomes) {
  Table table{{"wheel", "size", "time", "result"}};
  for (const Outcome& outcome : outcomes) {
    std::error_code gone;
    const bool ready = outcome.has_own_file();
    const std::string why = outcome.result == Result::failed ? outcome.cause : outcome.message;
    table.rows.push_back(
        {ready ? outcome.file_in_out().filename().string() : outcome.target.id,
         ready && outcome.rehearsed_file.empty() ? human_size(fs::file_size(outcome.file, gone)) : "-",
         outcome.result == Result::not_started ? "-" : human_duration(outcome.seconds),
         name_of(outcome.result) + (why.empty() ? "" : ": " + why)});
  }
  return table;
}

const char* rehearsal_note(const std::vector<Outcome>& outcomes) {
  if (std::ranges::count(outcomes, Result::rehearsed, &Outcome::result) == 0) return "";
  return "\nA rehearsal checks all but the generation of GPU code and the size. Its files cannot be "
         "published.\n";
}

/// (label, text) for the files of a wheel and each check.
std::vector<std::pair<std::string, std::string>> details_of(const Outcome& outcome) {
  if (outcome.result == Result::failed) return {{"failed", outcome.message}};
  if (outcome.result == Result::prebuilt)
    return {{"proven", "the contents match the name; it is installed for the others, and never published"}};
  if (!outcome.manifest) return {};
  std::vector<std::pair<std::string, std::string>> details = {{"file", outcome.file_in_out().string()}};
  if (outcome.manifest->asset != outcome.file.filename())
    details.emplace_back("asset", outcome.manifest->asset);
  if (const std::string& symbols = outcome.manifest->debug_symbols.file; !symbols.empty())
    details.emplace_back("symbols", (outcome.file.parent_path() / symbols).string());
  if (const auto page = outcome.file_in_out().parent_path() / model::timings_file_name; fs::exists(page))
    details.emplace_back("timings", page.string());
  if (!outcome.rebuilt_because.empty()) details.emplace_back("rebuilt", outcome.rebuilt_because);
  for (const Diagnostic& finding : outcome.manifest->findings)
    details.emplace_back("warning", fmt::format("{} [{}]", finding.message, finding.rule));
  for (const model::Check& check : outcome.manifest->checks) {
    if (check.result == model::CheckResult::passed) {
      details.emplace_back("proven", check.detail);
    } else {
      details.emplace_back("not proven", fmt::format("{} {}: {}", check.name, check.result, check.detail));
    }
  }
  return details;
}

}  // namespace

void report_failure(const Outcome& outcome, const Strings& rerun) {
  if (outcome.code == ExitCode::interrupted) return;
  std::string text = fmt::format("error: {}: {}: {}{}\n", outcome.target.id, outcome.cause,
                                 printable(outcome.message), quoted_lines(outcome.excerpt));
  if (!outcome.remedy.empty()) text += "  fix:   " + outcome.remedy + "\n";
  if (!outcome.log.empty()) text += "  log:   " + printable(outcome.log.string()) + "\n";
  text += "  rerun: " + printable(redact(shell_words(rerun))) + "\n";
  if (!outcome.shell.empty()) text += "  shell: " + printable(shell_words(outcome.shell)) + "\n";
  if (on_github_actions()) {
    text += as_annotation({.rule = outcome.target.id + ": " + outcome.cause,
                           .message = outcome.message,
                           .fix = outcome.remedy});
  }
  console().print(text);
}

std::string report_text(const std::vector<Outcome>& outcomes) {
  std::string text;
  for (const Outcome& outcome : outcomes) {
    const auto details = details_of(outcome);
    if (!details.empty()) text += outcome.target.id + "\n";
    for (const auto& [label, detail] : details) text += fmt::format("  {:<12}{}\n", label, printable(detail));
  }
  return text + (text.empty() ? "" : "\n") + as_text(closing_table(outcomes)) + rehearsal_note(outcomes);
}

std::string report_markdown(const std::vector<Outcome>& outcomes, std::string_view command) {
  std::string text = fmt::format("### tebuild {}\n\n", command) + as_markdown(closing_table(outcomes)) +
                     rehearsal_note(outcomes) + "\n";
  for (const Outcome& outcome : outcomes) {
    const auto details = details_of(outcome);
    if (!details.empty()) text += "- " + markdown_escape(outcome.target.id) + "\n";
    for (const auto& [label, detail] : details)
      text += fmt::format("  - {}: {}\n", label, markdown_escape(detail));
  }
  return text;
}

std::string report_json(const std::vector<Outcome>& outcomes) {
  agent::Json targets = agent::Json::array();
  for (const Outcome& outcome : outcomes) {
    targets.push_back({{"id", outcome.target.id},
                       {"result", name_of(outcome.result)},
                       {"file", outcome.has_own_file() ? outcome.file_in_out().string() : ""},
                       {"seconds", outcome.seconds},
                       {"cause", outcome.cause},
                       {"message", outcome.message},
                       {"rebuilt_because", outcome.rebuilt_because},
                       {"log", outcome.log.string()},
                       {"shell", outcome.shell},
                       {"manifest", outcome.manifest ? agent::Json::parse(model::to_text(*outcome.manifest))
                                                     : agent::Json()}});
  }
  return agent::json_text({{"targets", targets}});
}

}  // namespace tebuild::pipeline
