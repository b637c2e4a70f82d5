#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/sys/process.hpp"
#include "tebuild/verify/pypi_rules.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/sdist.hpp"

namespace tebuild::verify {
namespace {

constexpr std::ptrdiff_t longest_summary = 512;
constexpr std::ptrdiff_t longest_url_label = 32;

std::ptrdiff_t characters_in(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

bool is_web_address(const std::string& url) { return matches_any({"http:*", "https:*"}, lowercase(url)); }

/// PyPI looks at the first address of the field.
bool is_email_field(const std::string& field) {
  const std::size_t bracket = field.find('<');
  const bool has_name = bracket != std::string::npos && field.find('@') > bracket;
  const std::string address(trim(has_name ? field.substr(bracket + 1, field.find('>', bracket) - bracket - 1)
                                          : field.substr(0, field.find_first_of(",("))));
  return address.empty() || (matches_pattern("?*@?*.?*", address) && !matches_any({"*@*@*", "* *"}, address));
}

class FieldChecker {
 public:
  FieldChecker(std::string_view metadata, Report& report) : metadata_(metadata), report_(report) {}

  void check_summary() {
    for (const std::string& summary : values("Summary")) {
      if (characters_in(summary) > longest_summary) {
        refuse(
            fmt::format("a summary of {} characters; it allows {}", characters_in(summary), longest_summary),
            "shorten the project's `description`", "Summary");
      }
      if (contains(summary, "\n"))
        refuse("a summary of several lines", "keep `description` to one", "Summary");
    }
  }

  void check_classifiers() {
    static const Strings known = embedded_list("data/classifiers.json", "classifiers");
    for (const std::string& classifier : values("Classifier")) {
      if (contains(known, classifier)) continue;
      Strings same_topic = known;
      std::erase_if(same_topic,
                    [&](const std::string& other) { return !other.starts_with(classifier.substr(0, 2)); });
      const std::string likely = closest(classifier, same_topic);
      refuse("the classifier " + classifier,
             classifier.starts_with("Private ::")
                 ? "remove it, or do not publish to PyPI"
                 : (likely.empty() ? "" : fmt::format("did you mean \"{}\"? ", likely)) +
                       "If PyPI has added it since this tebuild, waive pypi-metadata with it as the `match`",
             classifier);
    }
  }

  void check_requirements() {
    for (const char* field : {"Requires-Dist", "Provides-Dist", "Obsoletes-Dist"}) {
      for (const std::string& text : values(field)) {
        const auto requirement = packaging::parse_requirement(text);
        if (requirement && !requirement->url.empty())
          refuse("a requirement with a URL: " + requirement->name, "replace it with a version in `requires`",
                 text);
      }
    }
    for (const std::string& range : values("Requires-Python")) {
      if (!packaging::parse_specifiers(range))
        refuse("the Requires-Python " + range, "write it like >=3.10", "Requires-Python");
    }
  }

  void check_addresses() {
    for (const std::string& entry : values("Project-URL")) {
      const std::size_t comma = std::min(entry.find(','), entry.size());
      const std::string_view label = trim(std::string_view(entry).substr(0, comma));
      const std::string url(trim(entry.substr(std::min(comma + 1, entry.size()))));
      if (label.empty() || characters_in(label) > longest_url_label || !is_web_address(url)) {
        refuse("the Project-URL " + entry,
               fmt::format("give it a label of up to {} characters, and an http or https address",
                           longest_url_label),
               "Project-URL");
      }
    }
    for (const char* field : {"Home-page", "Download-URL"}) {
      for (const std::string& url : values(field)) {
        if (!is_web_address(url))
          refuse(fmt::format("the {} {}", field, url), "start it with https://", field);
      }
    }
    for (const char* field : {"Author-email", "Maintainer-email"}) {
      for (const std::string& address : values(field)) {
        if (!is_email_field(address))
          refuse(fmt::format("the {} {}", field, address), "give an email address, or leave it out", field);
      }
    }
  }

  void check_description_and_licence() {
    for (const std::string& type : values("Description-Content-Type")) {
      if (!contains(Strings{"text/plain", "text/x-rst", "text/markdown"},
                    lowercase(trim(type.substr(0, type.find(';')))))) {
        refuse("the Description-Content-Type " + type, "use text/markdown, text/x-rst or text/plain",
               "Description-Content-Type");
      }
    }
    if (!values("License").empty() && !values("License-Expression").empty())
      refuse("a License beside a License-Expression", "keep only the expression", "License");
  }

 private:
  /// Old setuptools writes UNKNOWN for a field that was not given.
  Strings values(std::string_view field) const {
    Strings all = header_values(metadata_, field);
    std::erase_if(all, [](const std::string& value) { return value.empty() || value == "UNKNOWN"; });
    return all;
  }

  void refuse(const std::string& what, std::string fix, std::string subject) {
    report_.add("pypi-metadata", "PyPI refuses " + what, std::move(fix), {.detail = std::move(subject)});
  }

  std::string_view metadata_;
  Report& report_;
};

/// Before version 2.1 of the metadata, the description was a header, with each further line indented.
std::string description_in(const std::string& metadata) {
  const std::string text = replace_all(metadata, "\r\n", "\n");
  if (const std::size_t end = text.find("\n\n"); end != std::string::npos && !trim(text.substr(end)).empty())
    return text.substr(end + 2);
  return replace_all(replace_all(header_value(text, "Description"), "\n       |", "\n"), "\n        ", "\n");
}

std::string on_one_line(const std::string& text) {
  Strings words = split(replace_all(text, "\n", " "), ' ');
  std::erase(words, "");
  return join(words, " ");
}

}  // namespace

void check_pypi_fields(std::string_view metadata, Report& report) {
  FieldChecker fields(metadata, report);
  fields.check_summary();
  fields.check_classifiers();
  fields.check_requirements();
  fields.check_addresses();
  fields.check_description_and_licence();
}

std::string rst_description(const fs::path& file) {
  try {
    const std::string metadata = is_sdist_name(file) ? read_sdist(file).metadata : read_metadata(file).text;
    const std::string type = lowercase(header_value(metadata, "Description-Content-Type"));
    const std::string description = description_in(metadata);
    const bool is_rst = type.empty() || type == "unknown" || type.starts_with("text/x-rst");
    return is_rst && !trim(description).empty() && trim(description) != "UNKNOWN" ? description : "";
  } catch (const Error& error) {
    if (error.code() != ExitCode::failed) throw;
    return "";  // the other rules report a file that cannot be read
  }
}

Diagnostics description_findings(const fs::path& file, const std::string& problem,
                                 const model::Waivers& waivers) {
  Report report(file, waivers);
  report.add("pypi-metadata", "PyPI refuses a description that does not render: " + on_one_line(problem),
             "correct the README's reStructuredText; if it is Markdown, state the content type text/markdown",
             {.detail = "Description"});
  return report.findings();
}

bool has_twine() { return static_cast<bool>(sys::find_program("twine")); }

Diagnostics check_with_twine(const fs::path& file, const model::Waivers& waivers) {
  Report report(file, waivers);
  if (!has_twine()) {
    if (!rst_description(file).empty()) {
      report.add(
          Severity::unverified, "pypi-metadata",
          "its description is reStructuredText, which PyPI refuses unless it renders, and twine is not on "
          "PATH to try that",
          "run `pipx install twine`", {.detail = "Description"});
    }
    return report.findings();
  }
  // twine wraps its output at the terminal's width.
  const sys::ProcessResult result =
      sys::run({.argv = {"env", "COLUMNS=2000", "twine", "--no-color", "check", fs::absolute(file)}});
  if (result.ok()) return {};
  const std::string output = result.out + result.err;
  const std::string problem(
      without_prefix(output.substr(contains(output, "ERROR") ? output.find("ERROR") : 0), {"ERROR"}));
  if (contains(problem, "long_description"))
    return description_findings(file, "`twine check`: " + problem, waivers);
  report.add("pypi-metadata", "`twine check` refuses it: " + on_one_line(problem));
  return report.findings();
}

}  // namespace tebuild::verify
