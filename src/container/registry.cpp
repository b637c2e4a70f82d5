#include "tebuild/container/registry.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/http.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::container {
namespace {

std::string manifest_url(const std::string& image) {
  const std::size_t slash = image.find('/');
  const std::size_t colon = image.rfind(':');
  const std::string host = image.substr(0, slash);
  const bool is_host = host == "localhost" || host.find_first_of(".:") != std::string::npos;
  if (slash == std::string::npos || colon == std::string::npos || colon < slash || !is_host) {
    throw Error(ExitCode::failed, printable(image) + " does not name its registry and tag",
                "write `image` as HOST/NAME:TAG");
  }
  // As for Docker, a registry on this machine is expected to have no TLS.
  const std::string name = host.substr(0, host.find(':'));
  return fmt::format("{}://{}/v2/{}/manifests/{}",
                     name == "localhost" || name == "127.0.0.1" ? "http" : "https", host,
                     sys::percent_encode_path(image.substr(slash + 1, colon - slash - 1)),
                     sys::percent_encode(image.substr(colon + 1)));
}

/// The value of one key in a challenge such as `Bearer realm="…",scope="…"`, or "".
std::string challenge_value(const std::string& challenge, const std::string& key) {
  const std::size_t at = challenge.find(key + "=\"");
  if (at == std::string::npos) return {};
  const std::size_t start = at + key.size() + 2;
  return challenge.substr(start, challenge.find('"', start) - start);
}

/// Public registries, too, ask for a token, which they give to anyone.
std::string anonymous_token(const std::string& challenge) {
  std::string url = challenge_value(challenge, "realm");
  if (!url.starts_with("http")) return {};
  for (const char* key : {"service", "scope"}) {
    if (const std::string value = challenge_value(challenge, key); !value.empty())
      url += fmt::format("{}{}={}", contains(url, "?") ? "&" : "?", key, sys::percent_encode(value));
  }
  const auto answer =
      nlohmann::json::parse(sys::send({.url = url, .follow_redirects = true}).body, nullptr, false);
  for (const char* key : {"token", "access_token"}) {
    if (answer.contains(key) && answer[key].is_string()) return printable(answer[key].get<std::string>());
  }
  return {};
}

}  // namespace

bool registry_has(const std::string& image) {
  sys::HttpRequest request{.method = "HEAD",
                           .url = manifest_url(image),
                           .headers = {"Accept: application/vnd.oci.image.index.v1+json",
                                       "Accept: application/vnd.oci.image.manifest.v1+json",
                                       "Accept: application/vnd.docker.distribution.manifest.list.v2+json",
                                       "Accept: application/vnd.docker.distribution.manifest.v2+json"},
                           .follow_redirects = true};
  sys::HttpResponse response = sys::send(request);
  if (response.status == 401) {
    request.headers.push_back("Authorization: Bearer " +
                              anonymous_token(response.header("www-authenticate")));
    response = sys::send(request);
  }
  if (response.ok() || response.status == 404) return response.ok();
  throw Error(
      ExitCode::environment,
      printable(fmt::format("cannot tell whether the registry has {}: {}", image, response.problem())),
      "list the images with --images");
}

}  // namespace tebuild::container
