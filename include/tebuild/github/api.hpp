#pragma once

#include <chrono>
#include <string>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/http.hpp"

namespace tebuild::github {

struct ApiSettings {
  std::string api_url = "https://api.github.com";
  std::string token;
  double pause_seconds = 1;   // the pause between writes, as GitHub asks; retries wait multiples of it
  int max_wait_minutes = 65;  // the total wait for rate limits, in which the hourly one must fit
};

/// Reads GITHUB_API_URL, GH_TOKEN or GITHUB_TOKEN, and TEBUILD_GITHUB_PAUSE.
ApiSettings settings_from_environment();

/// The conventions of GitHub's REST API: the token, redirects, pacing, rate limits and retries.
/// `purpose` completes "cannot …" in messages.
class Api {
 public:
  static constexpr int attempts = 5;

  explicit Api(ApiSettings settings) : settings_(std::move(settings)) {}
  const std::string& url() const { return settings_.api_url; }
  bool has_token() const { return !settings_.token.empty(); }

  /// Waits out rate limits and follows redirects. The token goes to the origin of `request.url` only.
  sys::HttpResponse call_once(sys::HttpRequest request, const std::string& purpose, bool with_token = true);
  /// Also retries transient faults, so the request must be safe to repeat.
  sys::HttpResponse call(const sys::HttpRequest& request, const std::string& purpose, bool with_token = true);

  /// Says that attempt number `attempt` failed, and waits; throws if that was the last one.
  void back_off(const sys::HttpResponse& response, const std::string& purpose, int attempt) const;
  [[noreturn]] void fail(const sys::HttpResponse& response, const std::string& purpose) const;

 private:
  sys::HttpResponse send_paced(const sys::HttpRequest& request);
  void wait_for_rate_limit(const sys::HttpResponse& response, const std::string& purpose, int times_limited);
  std::string describe(const sys::HttpResponse& response) const;

  ApiSettings settings_;
  std::chrono::steady_clock::time_point last_write_;
  double seconds_limited_ = 0;
};

/// Whether the fault may pass by itself: a 5xx status or a broken connection.
bool is_transient(const sys::HttpResponse& response);

}  // namespace tebuild::github
