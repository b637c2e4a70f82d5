#include "tebuild/builder/host_settings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "tebuild/sys/files.hpp"

namespace tebuild::builder {
namespace {

/// Shorter values, such as "1" or "true", would match all over a log.
constexpr std::size_t shortest_secret = 8;

void take_variables(model::Variables& taken, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = sys::environment(name); !value.empty()) taken[name] = std::move(value);
  }
}

Strings secret_values() {
  Strings secrets;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string name = uppercase(text.substr(0, text.find('=')));
    const std::string_view value = text.substr(std::min(name.size() + 1, text.size()));
    for (const std::string_view ending : {"TOKEN", "SECRET", "PASSWORD", "_KEY", "CREDENTIALS"}) {
      if (name.ends_with(ending) && value.size() >= shortest_secret) secrets.emplace_back(value);
    }
  }
  return secrets;
}

}  // namespace

model::Variables proxy_variables() {
  model::Variables variables;
  take_variables(variables, {"http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTP_PROXY",
                             "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"});
  return variables;
}

model::Variables download_variables() {
  model::Variables variables = proxy_variables();
  take_variables(variables, {"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_PROXY",
                             "PIP_DEFAULT_TIMEOUT", "PIP_RETRIES", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL",
                             "UV_HTTP_RETRIES", "CONDA_CHANNEL_ALIAS"});
  return variables;
}

std::map<std::string, std::filesystem::path> download_files() {
  using std::filesystem::path;
  std::map<std::string, path> files;
  const auto offer = [&](const std::string& name, const path& file) {
    if (access(file.c_str(), R_OK) == 0 && std::filesystem::is_regular_file(file))
      files.emplace(name, std::filesystem::absolute(file));
  };
  for (const char* variable : {"PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    offer("ca.crt", sys::environment(variable));
  }
  offer("ca.crt", "/etc/ssl/certs/ca-certificates.crt");
  offer("ca.crt", "/etc/pki/tls/certs/ca-bundle.crt");
  const path home = sys::environment("HOME");
  offer("netrc", sys::environment("NETRC"));
  offer("netrc", home / ".netrc");
  const path config = sys::environment("XDG_CONFIG_HOME");
  int precedence = 0;
  for (const path& file : {path("/etc/xdg/pip/pip.conf"), path("/etc/pip.conf"), home / ".pip/pip.conf",
                           (config.empty() ? home / ".config" : config) / "pip/pip.conf",
                           path(sys::environment("PIP_CONFIG_FILE"))}) {
    offer(fmt::format("pip-{}.conf", precedence++), file);
  }
  return files;
}

std::string redact(std::string_view text) {
  static const Strings secrets = secret_values();
  std::string result(text);
  for (const std::string& secret : secrets) result = replace_all(result, secret, "***");
  for (std::size_t at = 0; (at = result.find("://", at)) != std::string::npos;) {
    at += 3;
    const std::size_t user_end = result.rfind('@', result.find_first_of("/ \t\n\"'", at));
    if (user_end != std::string::npos && user_end > at) result.replace(at, user_end - at, "***");
  }
  return result;
}

}  // namespace tebuild::builder
