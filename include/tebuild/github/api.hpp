#pragma once

#include <chrono>
#include <string>

#include "tebuild/base/error.hpp"
#include "tebuild/github/http.hpp"

namespace tebuild::github {

struct Settings {
  std::string api_url = "https://api.github.com";
  std::string token;
  double pause_seconds = 1;   // between writes, as GitHub asks; retries wait multiples of it
  int max_wait_minutes = 65;  // for rate limits, in all; the hourly one must fit
};

/// From GITHUB_API_URL, GH_TOKEN or GITHUB_TOKEN, and TEBUILD_GITHUB_PAUSE.
Settings settings_from_environment();

/// The manners of GitHub's REST API: the token, redirects, pacing, rate limits and retries.
/// `purpose` completes "cannot …" in messages.
class Api {
 public:
  static constexpr int attempts = 5;

  explicit Api(Settings settings) : settings_(std::move(settings)) {}
  const std::string& url() const { return settings_.api_url; }
  bool has_token() const { return !settings_.token.empty(); }

  /// Waits out rate limits and follows redirects. The token goes to the origin of `request.url` only.
  Response call_once(Request request, const std::string& purpose, bool with_token = true);
  /// Also retries passing faults, so only for requests that are safe to repeat.
  Response call(const Request& request, const std::string& purpose, bool with_token = true);

  /// Says that attempt number `attempt` failed, and waits; throws if that was the last one.
  void back_off(const Response& response, const std::string& purpose, int attempt) const;
  [[noreturn]] void fail(const Response& response, const std::string& purpose) const;

 private:
  Response send_paced(const Request& request);
  void wait_for_rate_limit(const Response& response, const std::string& purpose, int times_limited);
  std::string describe(const Response& response) const;

  Settings settings_;
  std::chrono::steady_clock::time_point last_write_;
  double seconds_limited_ = 0;
};

/// A 5xx or a broken connection.
bool is_passing_fault(const Response& response);

}  // namespace tebuild::github
