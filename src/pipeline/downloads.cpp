#include "tebuild/pipeline/downloads.hpp"

#include <fmt/core.h>

#include <fstream>

#include "tebuild/agent/logged_process.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/model/value_types.hpp"
#include "tebuild/sys/http.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::pipeline {
namespace {

constexpr int download_tries = 3;

struct WantedFile {
  std::string url;
  std::string sha256;
  std::string to;

  /// The rest of its address may be private.
  std::string name() const {
    return fs::path(hide_passwords(url.substr(0, url.find_first_of("?#")))).filename();
  }
};

/// An sdist has only what is in the recipe's `directory`, so a path in that folder starts at its top.
std::string place_in_source(const std::string& to, const Plan& plan) {
  if (!plan.inputs.from_sdist || to.empty()) return to;
  const fs::path directory = plan.recipe().directory.expand_known(plan.names());
  const std::string inside = fs::path(to).lexically_normal().lexically_relative(directory.lexically_normal());
  return inside.empty() || inside.starts_with("..") ? to : inside;
}

std::vector<WantedFile> wanted_files(const Plan& plan) {
  const auto value_of = [&](const model::Template& text, const model::ValueType& type) {
    const model::Spelling spelt = type.as_written(model::expand(text, plan.names()));
    if (!spelt.problem.empty())
      throw agent::Failure(agent::Cause::input, "in `downloads`, " + hide_passwords(spelt.problem),
                           spelt.fix);
    return spelt.text;
  };
  std::vector<WantedFile> files;
  for (const model::Download& download : plan.recipe().downloads) {
    files.push_back({value_of(download.url, model::types::url),
                     value_of(download.sha256, model::types::sha256),
                     place_in_source(value_of(download.to, model::types::place_in_source), plan)});
  }
  return files;
}

sys::HttpResponse save_answer(const std::string& url, const fs::path& path) {
  std::ofstream file(path, std::ios::binary);
  sys::HttpResponse response = sys::send(
      {.url = url, .on_body = [&](std::string_view bytes) { file << bytes; }, .follow_redirects = true});
  if (!file.flush()) sys::throw_file_error("write", path);
  return response;
}

void fetch_with_retries(const WantedFile& wanted, const fs::path& path, const StepContext& context) {
  const std::string shown = hide_passwords(wanted.url);
  context.log.progress("downloading " + shown);
  for (int tried = 1;; ++tried) {
    agent::throw_if_stopped(context.run.hosts.deadline());
    const sys::HttpResponse response = save_answer(wanted.url, path);
    if (response.ok()) return;
    const std::string message = fmt::format("cannot download {}: {}", shown, response.problem());
    if (response.status != 0 && response.status != 429 && response.status < 500)
      throw agent::Failure(agent::Cause::input, message, "correct its `url` in `downloads`");
    if (tried == download_tries) throw agent::Failure(agent::Cause::network, message);
    context.log.progress(fmt::format("{}; trying again ({} of {})", message, tried + 1, download_tries));
    context.host.runner().pause(2.0 * tried);
  }
}

/// The cache knows a file by its hash alone, so another mirror costs nothing.
fs::path checked_file(const WantedFile& wanted, const StepContext& context) {
  static std::timed_mutex one_at_a_time;  // all requests share one libcurl handle
  const environment::CacheFolder& cache = context.run.hosts.cache();
  fs::path kept = cache.path() / "fetched" / wanted.sha256;
  const auto turn = agent::wait_for(one_at_a_time, "another row's download", context.log);
  if (fs::exists(kept) && sys::sha256_of_file(kept) == wanted.sha256) return kept;
  const fs::path fetched = cache.scratch() / "download";
  fetch_with_retries(wanted, fetched, context);
  if (const std::string found = sys::sha256_of_file(fetched); found != wanted.sha256) {
    throw agent::Failure(agent::Cause::input,
                         fmt::format("{} has the SHA-256 {}, but `downloads` says {}",
                                     hide_passwords(wanted.url), found, wanted.sha256),
                         "find out why the file differs; if it is the right one, change `sha256`");
  }
  fs::create_directories(kept.parent_path());
  fs::rename(fetched, kept);
  return kept;
}

}  // namespace

void give_downloads(const Plan& plan, const StepContext& context, BuildTask& task) {
  for (const WantedFile& wanted : wanted_files(plan)) {
    const std::string file = "downloads/" + wanted.sha256;
    task.sandbox.files[file] = checked_file(wanted, context);
    // Only a build that asks for the address itself has a token that is part of it.
    const std::string url =
        wanted.to.empty() ? sys::without_credentials(wanted.url) : hide_passwords(wanted.url);
    task.request.downloads.push_back({url, file, wanted.to});
  }
}

model::Variables recorded_downloads(const Plan& plan) {
  model::Variables names;
  for (const WantedFile& wanted : wanted_files(plan)) names[wanted.sha256] = wanted.name();
  return names;
}

}  // namespace tebuild::pipeline
