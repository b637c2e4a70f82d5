#include "tebuild/github/api.hpp"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "tebuild/base/log.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::github {
namespace {

constexpr int most_redirects = 5;
constexpr int most_rate_limits_in_a_row = 8;

bool is_rate_limit(const sys::HttpResponse& response) {
  if (response.status != 403) return response.status == 429;
  return !response.header("retry-after").empty() || response.header("x-ratelimit-remaining") == "0" ||
         contains(lowercase(response.body), "rate limit");
}

bool is_redirect(const sys::HttpResponse& response, const sys::HttpRequest& request) {
  const bool reads = request.method == "GET" || request.method == "HEAD";
  return !response.header("location").empty() &&
         (response.status == 307 || response.status == 308 || (reads && response.status / 100 == 3));
}

double number_in(const std::string& text) { return std::strtod(text.c_str(), nullptr); }

/// GitHub's own words for a fault: the answer's `message`, and each of its `errors`.
std::string explanation(const std::string& body) {
  const auto json = nlohmann::json::parse(body, nullptr, false);
  Strings parts;
  const auto take = [&](const nlohmann::json& object, const char* key) {
    if (object.contains(key) && object[key].is_string()) parts.push_back(object[key]);
  };
  take(json, "message");
  if (json.contains("errors")) {
    for (const auto& error : json["errors"]) {
      for (const char* key : {"field", "code", "message"}) take(error, key);
    }
  }
  return join(parts, ", ");
}

std::string remedy_for(const sys::HttpResponse& response, bool has_token) {
  if (response.status == 0) return "check the network and GITHUB_API_URL, then run the same command again";
  if (response.status >= 500) return "run the same command again: what is on the release is kept";
  if (contains(response.body, "immutable")) {
    return "a published immutable release takes no assets: release a new version with `publish --create`";
  }
  if (response.status == 422) return {};
  if (!has_token) return "set GITHUB_TOKEN or GH_TOKEN";
  if (response.status == 401) return "the token is wrong or has expired: set GITHUB_TOKEN or GH_TOKEN again";
  return "check the repository's name, and that the token has the permission `contents: write` on it";
}

}  // namespace

ApiSettings settings_from_environment() {
  ApiSettings settings;
  if (const std::string url = sys::environment("GITHUB_API_URL"); !url.empty()) {
    settings.api_url = url.substr(0, url.find_last_not_of('/') + 1);
    if (!url.starts_with("https://") && !url.starts_with("http://")) {
      throw Error(ExitCode::environment, "not an http or https address: " + printable(url),
                  "check GITHUB_API_URL");
    }
  }
  for (const char* variable : {"GH_TOKEN", "GITHUB_TOKEN"}) {
    settings.token = trim(sys::environment(variable));
    if (printable(settings.token) != settings.token) {
      throw Error(ExitCode::environment,
                  fmt::format("{} contains a line break or a control character", variable),
                  "set it to the token alone");
    }
    if (!settings.token.empty()) break;
  }
  if (const std::string pause = sys::environment("TEBUILD_GITHUB_PAUSE"); !pause.empty()) {
    char* end = nullptr;
    settings.pause_seconds = std::strtod(pause.c_str(), &end);
    if (*end != '\0' || !(settings.pause_seconds >= 0 && settings.pause_seconds <= 600)) {
      throw Error(ExitCode::usage, "TEBUILD_GITHUB_PAUSE is " + printable(pause), "give 0 to 600 seconds");
    }
  }
  return settings;
}

bool is_transient(const sys::HttpResponse& response) {
  return response.status == 0 || response.status >= 500;
}

sys::HttpResponse Api::send_paced(const sys::HttpRequest& request) {
  const bool writes = request.method != "GET" && request.method != "HEAD";
  if (writes) {
    const std::chrono::duration<double> since = std::chrono::steady_clock::now() - last_write_;
    sys::pause_for(settings_.pause_seconds - since.count());
  }
  sys::HttpResponse response = sys::send(request);
  if (writes) last_write_ = std::chrono::steady_clock::now();
  // A redirect's query contains a signature, which is as secret as the token.
  log::debug("{} {}: {}", request.method, printable(request.url.substr(0, request.url.find('?'))),
             response.status);
  return response;
}

sys::HttpResponse Api::call_once(sys::HttpRequest request, const std::string& purpose, bool with_token) {
  const std::string home = sys::origin_of(request.url);
  const Strings headers = request.headers;
  for (int redirects = 0, times_limited = 0;;) {
    request.headers = headers;
    if (with_token && has_token() && sys::origin_of(request.url) == home) {
      request.headers.push_back("Authorization: Bearer " + settings_.token);
    }
    sys::HttpResponse response = send_paced(request);
    if (is_rate_limit(response)) {
      wait_for_rate_limit(response, purpose, times_limited++);
    } else if (is_redirect(response, request) && redirects++ < most_redirects) {
      request.url = sys::resolve_url(request.url, response.header("location"));
    } else {
      return response;
    }
  }
}

sys::HttpResponse Api::call(const sys::HttpRequest& request, const std::string& purpose, bool with_token) {
  for (int attempt = 1;; ++attempt) {
    sys::HttpResponse response = call_once(request, purpose, with_token);
    if (!is_transient(response)) return response;
    back_off(response, purpose, attempt);
  }
}

void Api::wait_for_rate_limit(const sys::HttpResponse& response, const std::string& purpose,
                              int times_limited) {
  double seconds = std::ldexp(60 * settings_.pause_seconds, times_limited);
  if (const std::string after = response.header("retry-after"); number_in(after) > 0) {
    seconds = number_in(after);
  } else if (response.header("x-ratelimit-remaining") == "0") {
    const double reset = number_in(response.header("x-ratelimit-reset"));
    seconds = std::max(reset - static_cast<double>(std::time(nullptr)), 1.0);
  }
  seconds_limited_ += seconds;
  if (seconds_limited_ > 60.0 * settings_.max_wait_minutes || times_limited >= most_rate_limits_in_a_row) {
    throw Error(ExitCode::environment,
                fmt::format("cannot {}: GitHub's rate limit holds for another {} ({})", purpose,
                            human_duration(seconds), describe(response)),
                has_token() ? "run the same command again later, or raise --max-wait"
                            : "set GITHUB_TOKEN or GH_TOKEN, which raises the limit");
  }
  log::warning("GitHub's rate limit is reached ({}); waiting {}", describe(response),
               human_duration(seconds));
  sys::pause_for(seconds);
}

void Api::back_off(const sys::HttpResponse& response, const std::string& purpose, int attempt) const {
  if (attempt >= attempts) fail(response, fmt::format("{} in {} attempts", purpose, attempts));
  const double seconds = std::ldexp(settings_.pause_seconds, attempt);
  log::warning("could not {}: {}; trying again in {}", purpose, describe(response), human_duration(seconds));
  sys::pause_for(seconds);
}

void Api::fail(const sys::HttpResponse& response, const std::string& purpose) const {
  throw Error(response.status == 422 ? ExitCode::failed : ExitCode::environment,
              fmt::format("cannot {}: {}", purpose, describe(response)), remedy_for(response, has_token()));
}

std::string Api::describe(const sys::HttpResponse& response) const {
  const std::string words = explanation(response.body);
  const std::string text = response.problem() + (words.empty() ? "" : ": " + words);
  return printable(replace_all(text, settings_.token, "***"));
}

}  // namespace tebuild::github
