#include "tebuild/verify/verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/verify/pypi_rules.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/sdist.hpp"

namespace tebuild::cli {
namespace {

struct VerifyOptions {
  Strings wheels;
  Strings sm;
  Strings waived;
  std::string file;
  std::string profile;
  std::string manylinux;
  FindingsFormat format = FindingsFormat::text;
  bool json = false;
  bool strict = false;
  bool pypi = false;
};

model::SmList requested_sm(const Strings& lists) {
  const std::optional<model::SmList> targets = model::parse_sm_list(join(lists, ";"));
  if (targets && (!targets->native.empty() || lists.empty())) return *targets;
  throw Error(ExitCode::usage,
              targets ? "--sm is empty, which would check nothing"
                      : fmt::format("--sm: \"{}\" is not a list of GPU targets", printable(join(lists, ";"))),
              "write a list such as \"90;100;100a\"");
}

std::vector<verify::Candidate> candidates_of(const VerifyOptions& options, Diagnostics& findings) {
  model::Waivers waived = model::waivers_from_options(options.waived);
  const model::SmList sm = requested_sm(options.sm);
  const std::string ceiling = options.manylinux.empty() ? "" : wheel::parse_manylinux(options.manylinux);
  matrix::ReleaseMatrix release;
  if (!options.file.empty()) {
    release = matrix::load_release(options.file, {.profile = options.profile});
    const model::Waivers& of_the_file = release.expansion->file->wheel_waivers;
    waived.insert(waived.end(), of_the_file.begin(), of_the_file.end());
  }

  std::vector<verify::Candidate> candidates;
  for (const std::string& file : options.wheels) {
    verify::Expectation expected;
    const bool is_sdist = options.pypi && wheel::is_sdist_name(file) && fs::exists(file);
    if (!options.file.empty())
      expected = verify::expectation_in(release.project, release.universe, file, findings);
    expected.sm.insert(sm.native.begin(), sm.native.end());
    expected.ptx.insert(sm.ptx.begin(), sm.ptx.end());
    expected.waived.insert(expected.waived.end(), waived.begin(), waived.end());
    if (options.pypi) {
      const auto limit = release.expansion ? release.expansion->file->pypi.file_limit : std::nullopt;
      Diagnostics refusals = verify::check_pypi_rules(file, limit, expected.waived);
      if (!has_errors(refusals) && fs::is_regular_file(file))
        append(refusals, verify::check_with_twine(file, expected.waived));
      append(findings, refusals);
    }
    if (!ceiling.empty()) expected.manylinux = ceiling;
    if (!is_sdist) candidates.push_back({file, std::move(expected)});
  }
  return candidates;
}

void print_verdicts(const Strings& wheels, const Diagnostics& findings) {
  for (const std::string& file : wheels) {
    std::set<Severity> severities;
    Strings waived;
    for (const Diagnostic& finding : findings) {
      if (finding.where.file != file) continue;
      severities.insert(finding.severity);
      if (model::is_waived(finding) && !contains(waived, finding.rule)) waived.push_back(finding.rule);
    }
    log::info("{}: {}{}", printable(file),
              severities.contains(Severity::error)        ? "failed"
              : severities.contains(Severity::unverified) ? "no fault found, but partly unverified"
              : severities.contains(Severity::warning)    ? "passed with warnings"
                                                          : "passed",
              waived.empty() ? "" : " (waived: " + join(waived, ", ") + ")");
  }
}

std::string verification_json(const Diagnostics& findings) {
  using Json = nlohmann::ordered_json;
  const auto count = [&](Severity severity) {
    return std::ranges::count(findings, severity, &Diagnostic::severity);
  };
  Json report = {{"errors", count(Severity::error)},
                 {"warnings", count(Severity::warning)},
                 {"unverified", count(Severity::unverified)},
                 {"findings", Json::array()},
                 {"waived", Json::array()}};
  for (const Diagnostic& finding : findings)
    report[finding.severity == Severity::note ? "waived" : "findings"].push_back(as_json(finding));
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

/// A fix that several findings in a row share is printed after the last of them.
void print_verification(const Diagnostics& findings) {
  for (std::size_t i = 0; i < findings.size(); ++i) {
    Diagnostic finding = findings[i];
    if (i + 1 < findings.size() && findings[i + 1].rule == finding.rule && findings[i + 1].fix == finding.fix)
      finding.fix.clear();
    fmt::print("{}", as_text(finding));
  }
}

ExitCode run_verify(const VerifyOptions& options) {
  sys::catch_interrupts();
  Diagnostics findings;
  const std::vector<verify::Candidate> candidates = candidates_of(options, findings);
  for (Diagnostic& finding : verify::verify(candidates)) findings.push_back(std::move(finding));
  if (options.json || options.format == FindingsFormat::json) {
    fmt::print("{}\n", verification_json(findings));
  } else if (options.format == FindingsFormat::github) {
    for (const Diagnostic& finding : findings) fmt::print("{}", as_annotation(finding));
  } else {
    print_verification(findings);
  }
  std::fflush(stdout);
  print_verdicts(options.wheels, findings);
  const auto fails = [&](const Diagnostic& finding) {
    return options.strict ? finding.severity != Severity::note : finding.severity == Severity::error;
  };
  return std::ranges::any_of(findings, fails) ? ExitCode::failed : ExitCode::ok;
}

}  // namespace

void add_verify(Command& root) {
  const auto options = std::make_shared<VerifyOptions>();
  Command command =
      root.subcommand("verify", "Check that wheels install, load and match their names and targets",
                      "tebuild verify dist/*/*.whl --sm \"90;100\"");
  command.option("wheels WHEEL", options->wheels, "The wheels, which are also checked as a set").required();
  command.option("--sm LIST", options->sm, "GPU targets that must be there as native code");
  command.option("--file FILE", options->file, "A release file, whose targets the wheels must meet");
  command.option("--profile NAME", options->profile, "A profile of that file");
  command.option("--manylinux GLIBC", options->manylinux,
                 "A ceiling for symbol versions, such as 2_28, whatever the tag");
  command.flag("--pypi", options->pypi, "Also apply PyPI's upload rules");
  add_waive_option(command, options->waived);
  const Option format = command.option("--format", options->format, "How to print the findings");
  command.flag("--json", options->json, "The same as --format json").excludes(format);
  command.flag("--strict", options->strict, "Fail on warnings and on what is unverified, too");
  command.on_run([options] { return run_verify(*options); });
}

}  // namespace tebuild::cli
