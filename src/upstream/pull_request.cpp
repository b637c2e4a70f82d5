#include "tebuild/upstream/pull_request.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include "tebuild/base/log.hpp"
#include "tebuild/base/table.hpp"
#include "tebuild/environment/lock_file.hpp"
#include "tebuild/model/record.hpp"
#include "tebuild/publish/github/release_state.hpp"
#include "tebuild/source/git.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/upstream/update.hpp"

namespace tebuild::upstream {
namespace {

constexpr std::size_t longest_description = 60'000;  // GitHub takes 65,536 characters

struct Proposal {
  std::string title;
  std::string branch;
  std::string body;
};

std::string in_base64(const std::string& bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

/// The result and its reason. A row passed only if its own report says so.
Strings rehearsal_of(const std::string& id, const fs::path& results) {
  const fs::path file = results / (id + ".json");
  if (!fs::exists(file)) return {"not rehearsed", "its job left no report"};
  const Addition report = Addition::parse(sys::read_file(file), nullptr, false);
  for (const Addition& target : report.contains("targets") ? report["targets"] : Addition::array()) {
    const std::string result = target.value("result", "");
    const std::string whose = target.value("id", "") == id ? "" : target.value("id", "") + ": ";
    if (result == "failed") return {"failed", whose + target.value("message", "").substr(0, 300)};
    if (whose.empty() && (result == "rehearsed" || result == "unchanged")) return {"passed", ""};
  }
  return {"failed", "see its job's log"};
}

std::string rehearsals_text(const std::vector<const model::Target*>& rows, const fs::path& results) {
  Table table{{"row", "rehearsal", "why"}};
  for (const model::Target* row : rows) {
    const Strings outcome = rehearsal_of(row->id, results);
    table.rows.push_back({row->id, outcome[0], outcome[1]});
  }
  const auto passed = std::stable_partition(table.rows.begin(), table.rows.end(),
                                            [](const Strings& row) { return row[1] != "passed"; });
  const std::string run = sys::environment("GITHUB_RUN_ID");
  const std::string logs = run.empty() ? ""
                                       : fmt::format(" See [the logs]({}/{}/actions/runs/{}).",
                                                     sys::environment("GITHUB_SERVER_URL"),
                                                     sys::environment("GITHUB_REPOSITORY"), run);
  return fmt::format(
      "**{} of {} rows passed their rehearsal**, which runs every step but the generation of GPU "
      "code.{}\n\n{}",
      table.rows.end() - passed, rows.size(), logs, as_markdown(table));
}

Proposal proposal_for(const fs::path& file, const std::string& bytes, const fs::path& results) {
  const std::optional<std::string> committed = source::file_at_revision(file, "HEAD");
  if (!committed)
    throw Error(file.string() + " is not committed", "commit it, and run `tebuild outdated --write`");
  const matrix::Expansion before = matrix::expand_leniently(file, *committed, {});
  const matrix::Expansion after = matrix::expand_leniently(file, bytes, {});
  const matrix::Comparison wheels = matrix::compare(before, after);
  if (wheels.differences.empty())
    throw Error(file.string() + " has the wheels of its last commit", "run `tebuild outdated --write` first");
  Strings versions;
  for (const std::string& key : versioned_keys(*after.file)) {
    if (const Strings gained = gained_values(before, after, key); !gained.empty())
      versions.push_back(key + " " + join(gained, ", "));
  }
  std::string ids = file.filename();
  for (const matrix::Difference& wheel : wheels.differences) ids += " " + model::describe(wheel.values);
  Proposal proposal{
      versions.empty() ? "Add the wheels that have become possible" : "Add wheels for " + listed(versions),
      "tebuild/new-versions-" + model::short_digest_of(ids).substr(0, 8),
      rehearsals_text(changed_rows(after, wheels), results)};
  if (fs::exists(environment::lock_path(file)))
    proposal.body += "\nThe lock file does not pin the new rows until you run `tebuild lock`.\n";
  if (fs::exists(results / "summary.md")) proposal.body += "\n" + sys::read_file(results / "summary.md");
  if (proposal.body.size() > longest_description)
    proposal.body =
        proposal.body.substr(0, proposal.body.rfind('\n', longest_description)) + "\n\nThe rest is cut.\n";
  return proposal;
}

class PullRequests {
 public:
  explicit PullRequests(std::string repository) : repository_(std::move(repository)) {}

  /// The newest one from this branch, open or not, or null.
  Addition find(const std::string& branch) {
    const std::string head = repository_.substr(0, repository_.find('/')) + ":" + branch;
    const Addition all =
        call("GET", "/pulls?state=all&head=" + sys::percent_encode(head), {}, "list the pull requests");
    return all.is_array() && !all.empty() ? all.front() : Addition();
  }

  /// An answer with the status `repeated` means that an earlier run has done this.
  Addition call(const char* method, const std::string& path, const Addition& body, const std::string& purpose,
                int repeated = 0) {
    const sys::HttpResponse response =
        api_.call({.method = method,
                   .url = fmt::format("{}/repos/{}{}", api_.url(), repository_, path),
                   .headers = {"Accept: application/vnd.github+json", "Content-Type: application/json"},
                   .payload = {.text = body.dump(-1, ' ', false, Addition::error_handler_t::replace)}},
                  purpose);
    if (response.status == 403 && contains(response.body, "not permitted to create")) {
      throw Error(ExitCode::environment, "this repository does not let a workflow open a pull request",
                  "in Settings, Actions, General, turn on \"Allow GitHub Actions to create and approve pull "
                  "requests\"");
    }
    if (!response.ok() && (response.status != repeated || repeated == 0)) api_.fail(response, purpose);
    return Addition::parse(response.body, nullptr, false);
  }

 private:
  std::string repository_;
  github::Api api_{github::settings_from_environment()};
};

}  // namespace

std::string open_pull_request(const fs::path& file, const fs::path& results) {
  const std::string bytes = config::read_release_bytes(file);
  const Proposal proposal = proposal_for(file, bytes, results);
  // The file is proposed where it was checked out, which need not be the project's own repository.
  PullRequests github(publish::repository_name(config::ReleaseFile(file, bytes).project,
                                               sys::environment("GITHUB_REPOSITORY")));
  Addition request = github.find(proposal.branch);
  if (request.is_object() && request.value("state", "") != "open") {
    log::info("the pull request for these versions was closed, so no other is opened");
  } else if (request.is_object()) {
    github.call("PATCH", fmt::format("/pulls/{}", request.value("number", 0)), {{"body", proposal.body}},
                "update the pull request");
  } else {
    const fs::path real = fs::canonical(file);
    const auto git = [&](const Strings& arguments) {
      return std::string(trim(source::git_output(real.parent_path(), arguments)));
    };
    const std::string path = git({"rev-parse", "--show-prefix"}) + real.filename().string();
    const std::string base = sys::environment("GITHUB_REF_NAME");
    github.call("POST", "/git/refs",
                {{"ref", "refs/heads/" + proposal.branch}, {"sha", git({"rev-parse", "HEAD"})}},
                "create the branch " + proposal.branch, 422);
    github.call("PUT", "/contents/" + sys::percent_encode_path(path),
                {{"message", proposal.title},
                 {"content", in_base64(bytes)},
                 {"sha", git({"rev-parse", "HEAD:" + path})},
                 {"branch", proposal.branch}},
                "commit " + printable(path), 409);
    request = github.call("POST", "/pulls",
                          {{"title", proposal.title},
                           {"head", proposal.branch},
                           {"base", base.empty() ? git({"branch", "--show-current"}) : base},
                           {"body", proposal.body}},
                          "open the pull request");
  }
  return request.is_object() ? request.value("html_url", "") : "";
}

}  // namespace tebuild::upstream
