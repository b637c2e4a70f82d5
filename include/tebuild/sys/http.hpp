#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "tebuild/base/text.hpp"

namespace tebuild::sys {

/// What a request sends: a file, which is streamed, or else `text`.
struct HttpBody {
  fs::path file;
  std::string text;
};

using UploadProgress = std::function<void(std::uint64_t bytes_sent)>;

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  Strings headers;
  HttpBody payload;
  UploadProgress on_progress;
  /// Receives the body of a 2xx answer, instead of `HttpResponse::body`.
  std::function<void(std::string_view)> on_body;
  bool follow_redirects = false;
  std::string user;  // for basic authentication; it is not sent on after a redirect to another host
  std::string password;
};

struct HttpResponse {
  int status = 0;                              // 0 when no whole answer came
  std::string failure;                         // why no answer came
  std::map<std::string, std::string> headers;  // by lowercase name
  std::string body;
  std::string url;  // the address that answered, after any redirects

  bool ok() const { return status >= 200 && status < 300; }
  /// "HTTP 404", or why no answer came.
  std::string problem() const {
    return status == 0 ? "the connection failed: " + failure : "HTTP " + std::to_string(status);
  }
  /// The value of the header with this lowercase name, or "".
  std::string header(const std::string& name) const;
};

/// Sends the request once, with no retry. Throws only on an interrupt or a local fault.
HttpResponse send(const HttpRequest& request);

}  // namespace tebuild::sys
