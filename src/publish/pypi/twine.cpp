#include "tebuild/publish/pypi/pypi_destination.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/process.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/verify/pypi_rules.hpp"

namespace tebuild::publish {
namespace {

struct UploadFault {
  Strings signs;  // in twine's output, in lowercase
  ExitCode code;
  const char* cause;
  const char* fix;
};

const UploadFault& classify_upload(const std::string& output) {
  static const std::vector<UploadFault> faults = {
      {{"httperror: 413", "too large"},
       ExitCode::failed,
       "it is over the index's size limit",
       "set `strip: true` or `compress: size`, or ask the index for a higher limit"},
      {{"httperror: 409", "already exists", "already been used", "previously used"},
       ExitCode::failed,
       "its file name is taken, and can never be used again",
       "release a new version"},
      {{"allowed to upload", "name isn't allowed", "too similar"},
       ExitCode::failed,
       "the package's name is taken, or belongs to another account",
       "change `package`, or set TWINE_PASSWORD to a token of its owner"},
      {{"noninteractive"},
       ExitCode::environment,
       "twine has no credentials",
       "set TWINE_USERNAME and TWINE_PASSWORD"},
      {{"httperror: 401", "httperror: 403"},
       ExitCode::environment,
       "the token or password is wrong, or may not upload this package",
       "check TWINE_USERNAME and TWINE_PASSWORD"},
      {{"httperror: 404", "httperror: 405", "redirectdetected"},
       ExitCode::environment,
       "that address takes no uploads",
       "check `pypi.upload_url` or TWINE_REPOSITORY_URL"},
      {{"httperror: 400", "httperror: 422"}, ExitCode::failed, "the index refused it", ""},
      {{"connectionerror", "connection aborted", "timed out", "chunkedencodingerror"},
       ExitCode::environment,
       "the connection failed",
       "run the same command again: it skips what has arrived"},
      {{""}, ExitCode::environment, "twine failed", "run the same command again: it skips what has arrived"}};
  const std::string text = lowercase(output);
  return *std::ranges::find_if(faults, [&](const UploadFault& fault) {
    return std::ranges::any_of(fault.signs, [&](const std::string& sign) { return contains(text, sign); });
  });
}

/// A server may repeat in its answer what it was sent.
std::string safe_excerpt(std::string output) {
  constexpr std::ptrdiff_t most_lines = 8;
  const std::string url = sys::environment("TWINE_REPOSITORY_URL");
  output = replace_all(output, url, sys::without_credentials(url));
  output = replace_all(output, sys::environment("TWINE_PASSWORD"), "***");
  Strings lines;
  for (const std::string& line : split(output, '\n')) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return join({lines.end() - std::min(most_lines, std::ssize(lines)), lines.end()}, "\n");
}

}  // namespace

void require_twine() {
  if (verify::has_twine()) return;
  throw Error(ExitCode::environment, "publishing to PyPI needs twine, which is not on PATH",
              "run `pipx install twine`, or pass --to github");
}

void twine_upload(const fs::path& file, const std::string& upload_url) {
  // Only with --verbose does twine show the index's own reason.
  sys::Process twine{.argv = {"twine", "--no-color", "upload", "--non-interactive", "--disable-progress-bar",
                              "--verbose", fs::absolute(file)}};
  // twine wraps its output at the terminal's width, which would cut messages and secrets in two.
  twine.variables = {"COLUMNS=2000"};
  if (!upload_url.empty()) twine.variables.push_back("TWINE_REPOSITORY_URL=" + upload_url);
  const sys::ProcessResult result = sys::run(twine);
  if (result.ok()) return;
  const std::string output = result.out + result.err;
  const UploadFault& fault = classify_upload(output);
  Error error(fault.code,
              fmt::format("cannot upload {}: {}", printable(file.filename().string()), fault.cause),
              fault.fix);
  error.excerpt = safe_excerpt(output);
  throw Error(error);
}

}  // namespace tebuild::publish
