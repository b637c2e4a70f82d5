#include "tebuild/sys/http.hpp"

#include <array>
#include <fstream>
#include <memory>
#include <sstream>

#include "tebuild/base/error.hpp"
#include "tebuild/base/version.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/libcurl.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::sys {
namespace {

constexpr long connect_seconds = 30;
constexpr long most_redirects = 10;
constexpr long stall_seconds = 300;
constexpr std::size_t largest_body = 32 << 20;

/// A libcurl that travels with tebuild does not know where this system keeps its certificates.
std::string certificate_bundle() {
  for (const char* variable : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (std::string path = environment(variable); !path.empty()) return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (fs::exists(path)) return path;
  }
  return {};
}

struct Exchange {
  const HttpRequest& request;
  std::unique_ptr<std::istream> input;
  HttpResponse response;
};

int status_so_far() {
  long status = 0;
  libcurl().get(libcurl().handle, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

std::size_t give_bytes(char* buffer, std::size_t, std::size_t size, Exchange* exchange) {
  exchange->input->read(buffer, static_cast<std::streamsize>(size));
  return exchange->input->bad() ? CURL_READFUNC_ABORT : static_cast<std::size_t>(exchange->input->gcount());
}

int rewind_input(Exchange* exchange, curl_off_t offset, int) {
  exchange->input->clear();
  return exchange->input->seekg(offset) ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

std::size_t take_header(char* bytes, std::size_t, std::size_t size, Exchange* exchange) {
  const std::string_view line(bytes, size);
  if (line.starts_with("HTTP/")) exchange->response.headers.clear();
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    exchange->response.headers[lowercase(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return size;
}

std::size_t take_body(char* bytes, std::size_t, std::size_t size, Exchange* exchange) {
  if (exchange->request.on_body && status_so_far() / 100 == 2) {
    exchange->request.on_body({bytes, size});
    return size;
  }
  exchange->response.body.append(bytes, size);
  return exchange->response.body.size() > largest_body ? 0 : size;
}

int note_progress(Exchange* exchange, curl_off_t, curl_off_t, curl_off_t, curl_off_t sent) {
  if (exchange->request.on_progress) exchange->request.on_progress(static_cast<std::uint64_t>(sent));
  return interrupted() ? 1 : 0;
}

template <typename Value>
void set_option(CURLoption option, Value value) {
  libcurl().set(libcurl().handle, option, value);
}

void attach_payload(Exchange& exchange) {
  const HttpBody& payload = exchange.request.payload;
  if (payload.file.empty()) {
    exchange.input = std::make_unique<std::istringstream>(payload.text);
  } else {
    exchange.input = std::make_unique<std::ifstream>(payload.file, std::ios::binary);
    if (!*exchange.input) throw_file_error("read", payload.file);
  }
  const auto size = payload.file.empty() ? payload.text.size() : fs::file_size(payload.file);
  set_option(CURLOPT_UPLOAD, 1L);
  set_option(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(size));
  set_option(CURLOPT_UPLOAD_BUFFERSIZE, 1L << 20);
  set_option(CURLOPT_READFUNCTION, give_bytes);
  set_option(CURLOPT_READDATA, &exchange);
  set_option(CURLOPT_SEEKFUNCTION, rewind_input);
  set_option(CURLOPT_SEEKDATA, &exchange);
}

void prepare(Exchange& exchange) {
  const HttpRequest& request = exchange.request;
  libcurl().reset(libcurl().handle);
  set_option(CURLOPT_URL, request.url.c_str());
  set_option(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set_option(CURLOPT_NOBODY, request.method == "HEAD" ? 1L : 0L);
  set_option(CURLOPT_USERAGENT, (std::string("tebuild/") + tebuild_version()).c_str());
  set_option(CURLOPT_CONNECTTIMEOUT, connect_seconds);
  set_option(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set_option(CURLOPT_LOW_SPEED_TIME, stall_seconds);
  set_option(CURLOPT_HEADERFUNCTION, take_header);
  set_option(CURLOPT_HEADERDATA, &exchange);
  set_option(CURLOPT_WRITEFUNCTION, take_body);
  set_option(CURLOPT_WRITEDATA, &exchange);
  set_option(CURLOPT_XFERINFOFUNCTION, note_progress);
  set_option(CURLOPT_XFERINFODATA, &exchange);
  set_option(CURLOPT_NOPROGRESS, 0L);
  set_option(CURLOPT_FOLLOWLOCATION, request.follow_redirects ? 1L : 0L);
  set_option(CURLOPT_MAXREDIRS, most_redirects);
  if (!request.password.empty()) {
    set_option(CURLOPT_USERNAME, request.user.c_str());
    set_option(CURLOPT_PASSWORD, request.password.c_str());
  }
  if (const std::string bundle = certificate_bundle(); !bundle.empty()) {
    set_option(CURLOPT_CAINFO, bundle.c_str());
  }
  if (request.method == "POST" || request.method == "PATCH" || request.method == "PUT")
    attach_payload(exchange);
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpResponse send(const HttpRequest& request) {
  if (!request.url.starts_with("https://") && !request.url.starts_with("http://")) {
    throw Error(ExitCode::environment, "not an http or https address: " + printable(request.url));
  }
  const Libcurl& curl = libcurl();
  Exchange exchange{request};
  prepare(exchange);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl.free_list);
  for (const std::string& header : request.headers) {
    headers.reset(curl.append(headers.release(), header.c_str()));
  }
  std::array<char, CURL_ERROR_SIZE> detail{};
  set_option(CURLOPT_HTTPHEADER, headers.get());
  set_option(CURLOPT_ERRORBUFFER, detail.data());

  const CURLcode result = curl.perform(curl.handle);
  // A server may refuse an upload and hang up before all of it is sent; its answer still counts.
  if (result == CURLE_OK || status_so_far() >= 400) {
    exchange.response.status = status_so_far();
  } else {
    exchange.response.failure = detail[0] != '\0' ? detail.data() : curl.describe(result);
  }
  char* url = nullptr;
  curl.get(curl.handle, CURLINFO_EFFECTIVE_URL, &url);
  exchange.response.url = url != nullptr ? url : request.url;
  curl.reset(curl.handle);
  throw_if_interrupted();
  return std::move(exchange.response);
}

}  // namespace tebuild::sys
