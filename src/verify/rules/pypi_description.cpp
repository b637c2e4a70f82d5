#include "tebuild/sys/process.hpp"
#include "tebuild/verify/pypi_rules.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/sdist.hpp"

namespace tebuild::verify {
namespace {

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

std::string rst_description(const std::filesystem::path& file) {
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

Diagnostics description_findings(const std::filesystem::path& file, const std::string& problem,
                                 const model::Waivers& waivers) {
  Report report(file, waivers);
  report.add("pypi-metadata", "PyPI refuses a description that does not render: " + on_one_line(problem),
             "correct the README's reStructuredText; if it is Markdown, state the content type text/markdown",
             {.detail = "Description"});
  return report.findings();
}

bool has_twine() { return static_cast<bool>(sys::find_program("twine")); }

Diagnostics check_with_twine(const std::filesystem::path& file, const model::Waivers& waivers) {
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
  const sys::ProcessResult result = sys::run(
      {.argv = {"env", "COLUMNS=2000", "twine", "--no-color", "check", std::filesystem::absolute(file)}});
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
