#include "tebuild/environment/download_settings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "tebuild/base/secrets.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/record.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::environment {
namespace {

void take_variables(model::Variables& taken, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = sys::environment(name); !value.empty()) taken[name] = std::move(value);
  }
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

std::map<std::string, fs::path> download_files() {
  using fs::path;
  std::map<std::string, path> files;
  const auto offer = [&](const std::string& name, const path& file) {
    if (access(file.c_str(), R_OK) == 0 && fs::is_regular_file(file)) files.emplace(name, fs::absolute(file));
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

std::string index_identity() {
  std::string text;
  for (const auto& [name, value] : download_variables()) {
    if (contains(name, "INDEX") || name == "CONDA_CHANNEL_ALIAS") text += fmt::format("{}={}\n", name, value);
  }
  for (const auto& [name, file] : download_files()) {
    if (name.starts_with("pip-")) text += sys::read_file(file) + "\n";
  }
  return model::short_digest_of(hide_passwords(text));
}

}  // namespace tebuild::environment
