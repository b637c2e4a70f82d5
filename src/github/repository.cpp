#include "tebuild/github/repository.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/log.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::github {
namespace {

using nlohmann::json;

constexpr int most_pages = 1000;
constexpr int most_nested_tags = 8;

/// The `rel="next"` target of a `Link` header, or "".
std::string next_page(std::string_view link_header) {
  for (const std::string& link : split(link_header, '<')) {
    const std::size_t end = link.find('>');
    if (end != std::string::npos && contains(link.substr(end), "rel=\"next\"")) return link.substr(0, end);
  }
  return {};
}

/// The text under a key. It is "" if the key is absent, or has the `null` that GitHub sends for no value.
std::string text_at(const json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

bool is_true(const json& object, const char* key) { return object.contains(key) && object[key] == true; }

Release release_from(const json& object) {
  const std::string upload_template = text_at(object, "upload_url");
  return {.id = object.at("id"),
          .tag = text_at(object, "tag_name"),
          .page_url = text_at(object, "html_url"),
          .upload_url = upload_template.substr(0, upload_template.find('{')),
          .draft = is_true(object, "draft"),
          .prerelease = is_true(object, "prerelease"),
          .immutable = is_true(object, "immutable")};
}

Asset asset_from(const json& object) {
  constexpr std::string_view algorithm = "sha256:";
  const std::string digest = text_at(object, "digest");
  return {.id = object.at("id"),
          .name = object.at("name"),
          .size = object.at("size"),
          .sha256 = digest.starts_with(algorithm) ? digest.substr(algorithm.size()) : "",
          .download_url = text_at(object, "browser_download_url"),
          .whole = text_at(object, "state") == "uploaded"};
}

template <typename Reader>
auto read_answer(const std::string& body, const Reader& reader) {
  try {
    return reader(json::parse(body));
  } catch (const json::exception&) {
    throw Error(ExitCode::environment, "the server's answer is not what GitHub's API sends",
                "check GITHUB_API_URL, and any proxy on the way");
  }
}

std::string json_text(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string asset_path(const Asset& asset) { return fmt::format("/releases/assets/{}", asset.id); }

Strings headers_for(const std::string& accepted, const std::string& sent) {
  Strings headers = {"Accept: " + accepted, "X-GitHub-Api-Version: 2022-11-28"};
  if (!sent.empty()) headers.push_back("Content-Type: " + sent);
  return headers;
}

constexpr const char* github_json = "application/vnd.github+json";
constexpr const char* raw_bytes = "application/octet-stream";

}  // namespace

const Asset* find_asset(const Assets& assets, std::string_view name) {
  const auto found = std::ranges::find(assets, name, &Asset::name);
  return found == assets.end() ? nullptr : &*found;
}

bool keeps_asset_name(std::string_view name) {
  return sys::is_plain_name(name, "+@") && !name.starts_with('.') && !name.ends_with('.');
}

Repository::Repository(const std::string& name, ApiSettings settings)
    : name_(name), api_(std::move(settings)) {
  const Strings parts = split(name, '/');
  const auto is_name = [](const std::string& part) {
    return sys::is_plain_name(part) && part != "." && part != "..";
  };
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_name)) {
    throw Error(ExitCode::usage, fmt::format("\"{}\" is not a repository name", printable(name)),
                "write it as OWNER/NAME");
  }
}

sys::HttpRequest Repository::request(const std::string& method, const std::string& path,
                                     const std::string& body) const {
  return {.method = method,
          .url = fmt::format("{}/repos/{}{}", api_.url(), name_, path),
          .headers = headers_for(github_json, body.empty() ? "" : "application/json"),
          .payload = {.text = body}};
}

std::string Repository::expect_ok(const sys::HttpRequest& request, const std::string& purpose) {
  sys::HttpResponse response = api_.call(request, purpose);
  if (!response.ok()) api_.fail(response, purpose);
  return std::move(response.body);
}

bool Repository::each_page(const std::string& path, int page_size, const std::string& purpose,
                           const std::function<void(const std::string&)>& take, bool may_give_up) {
  sys::HttpRequest page = request("GET", fmt::format("{}?per_page={}", path, page_size));
  for (int count = 0; count < most_pages; ++count) {
    const bool with_token = sys::origin_of(page.url) == sys::origin_of(api_.url());
    const sys::HttpResponse response =
        may_give_up ? api_.call_once(page, purpose, with_token) : api_.call(page, purpose, with_token);
    if (may_give_up && is_transient(response)) return false;
    if (!response.ok()) api_.fail(response, purpose);
    take(response.body);
    page.url = next_page(response.header("link"));
    if (page.url.empty()) return true;
  }
  throw Error(ExitCode::environment, fmt::format("cannot {}: the pages do not end", purpose));
}

bool Repository::is_private() {
  return read_answer(expect_ok(request("GET", ""), "read the repository " + name_),
                     [](const json& object) { return is_true(object, "private"); });
}

std::optional<std::string> Repository::commit_of_tag(const std::string& tag) {
  const std::string purpose = "look for the tag " + printable(tag);
  const sys::HttpResponse response =
      api_.call(request("GET", "/git/ref/tags/" + sys::percent_encode_path(tag)), purpose);
  if (response.status == 404) return std::nullopt;
  if (!response.ok()) api_.fail(response, purpose);
  const auto object_in = [](const json& answer) { return answer.value("object", json::object()); };
  json object = read_answer(response.body, object_in);
  // An annotated tag is an object of its own, which may in turn point at another tag.
  for (int depth = 0; text_at(object, "type") == "tag" && depth < most_nested_tags; ++depth) {
    const std::string path = "/git/tags/" + sys::percent_encode(text_at(object, "sha"));
    object = read_answer(expect_ok(request("GET", path), purpose), object_in);
  }
  return text_at(object, "type") == "commit" ? text_at(object, "sha") : "";
}

/// Each release on a page comes with all of its assets, and GitHub answers 504 when a page takes too long.
std::vector<Release> Repository::releases() {
  std::vector<Release> all;
  const auto take = [&](const std::string& body) {
    read_answer(body, [&](const json& page) {
      for (const json& item : page) all.push_back(release_from(item));
    });
  };
  while (!each_page("/releases", releases_per_page_, "list the releases of " + name_, take,
                    releases_per_page_ > 1)) {
    all.clear();
    releases_per_page_ /= 3;
  }
  return all;
}

std::optional<Release> Repository::find_release(const std::string& tag) {
  const std::string purpose = fmt::format("find the release {} of {}", printable(tag), name_);
  const sys::HttpResponse response =
      api_.call(request("GET", "/releases/tags/" + sys::percent_encode(tag)), purpose);
  if (response.ok()) return read_answer(response.body, release_from);
  if (response.status != 404) api_.fail(response, purpose);

  // Several drafts can share a tag. Runs that race to make one all settle on the oldest.
  std::optional<Release> oldest;
  for (const Release& release : releases()) {
    if (release.tag == tag && (!oldest || release.id < oldest->id)) oldest = release;
  }
  return oldest;
}

Release Repository::create_draft(const std::string& tag, bool prerelease) {
  const std::string purpose = "create a draft of the release " + printable(tag);
  const std::string body =
      json_text({{"tag_name", tag}, {"name", tag}, {"draft", true}, {"prerelease", prerelease}});
  for (int attempt = 1;; ++attempt) {
    const sys::HttpResponse response = api_.call_once(request("POST", "/releases", body), purpose);
    if (response.ok()) return find_release(tag).value_or(read_answer(response.body, release_from));
    if (!is_transient(response)) api_.fail(response, purpose);
    api_.back_off(response, purpose, attempt);
    if (const auto made_after_all = find_release(tag)) return *made_after_all;
  }
}

Release Repository::publish(const Release& draft, bool as_latest) {
  const std::string body =
      json_text({{"tag_name", draft.tag}, {"draft", false}, {"make_latest", as_latest ? "true" : "false"}});
  return read_answer(expect_ok(request("PATCH", fmt::format("/releases/{}", draft.id), body),
                               "publish the release " + printable(draft.tag)),
                     release_from);
}

Assets Repository::assets(const Release& release) {
  Assets all;
  each_page(fmt::format("/releases/{}/assets", release.id), 100,
            "list the assets of " + printable(release.tag), [&](const std::string& body) {
              read_answer(body, [&](const json& page) {
                for (const json& item : page) all.push_back(asset_from(item));
              });
            });
  return all;
}

Asset Repository::upload(const Release& release, const Upload& file, const sys::UploadProgress& on_progress) {
  const std::string purpose = "upload " + file.name;
  if (api_.url().starts_with("https:") && !release.upload_url.starts_with("https:")) {
    throw Error(ExitCode::environment, fmt::format("cannot {}: the upload address is not https", purpose));
  }
  const sys::HttpRequest post{.method = "POST",
                              .url = release.upload_url + "?name=" + sys::percent_encode(file.name),
                              .headers = headers_for(github_json, raw_bytes),
                              .payload = file.payload,
                              .on_progress = on_progress};
  for (int attempt = 1;; ++attempt) {
    const sys::HttpResponse response = api_.call_once(post, purpose);
    if (response.ok()) return accept_upload(read_answer(response.body, asset_from), file);
    const bool name_taken = response.status == 422 && contains(response.body, "already_exists");
    if (!name_taken && !is_transient(response)) api_.fail(response, purpose);
    api_.back_off(response, purpose, attempt);

    const Assets now = assets(release);
    const Asset* left = find_asset(now, file.name);
    if (left == nullptr) continue;
    if (matches(*left, file)) return *left;  // only the answer was lost
    if (left->whole) {
      throw Error(fmt::format("another run has just uploaded a different {}", file.name),
                  "let that run end, then publish again");
    }
    log::info("removing the half-uploaded {}", file.name);
    remove(*left);
  }
}

Asset Repository::accept_upload(const Asset& asset, const Upload& file) {
  if (asset.name != file.name) {
    remove(asset);
    throw Error(fmt::format("GitHub renamed {} to {}, where no installer would look; it is removed again",
                            file.name, printable(asset.name)),
                "change the wheel's `asset` name");
  }
  if (!matches(asset, file)) {
    remove(asset);
    throw Error(ExitCode::environment, fmt::format("{} arrived damaged, and is removed again", file.name),
                "run the same command again");
  }
  Asset accepted = asset;
  accepted.sha256 = file.sha256;
  return accepted;
}

void Repository::rename(const Asset& asset, const std::string& name) {
  expect_ok(request("PATCH", asset_path(asset), json_text({{"name", name}})),
            "rename " + printable(asset.name));
}

void Repository::remove(const Asset& asset) {
  const std::string purpose = "remove " + printable(asset.name);
  const sys::HttpResponse response = api_.call(request("DELETE", asset_path(asset)), purpose);
  if (!response.ok() && response.status != 404) api_.fail(response, purpose);
}

sys::HttpRequest Repository::download_request(const Asset& asset) const {
  sys::HttpRequest get = request("GET", asset_path(asset));
  get.headers = headers_for(raw_bytes, "");
  return get;
}

std::string Repository::read(const Asset& asset) {
  return expect_ok(download_request(asset), "download " + printable(asset.name));
}

template <typename Sink, typename... Arguments>
std::unique_ptr<Sink> Repository::stream(const Asset& asset, void (Sink::*take)(std::string_view),
                                         const Arguments&... arguments) {
  const std::string purpose = "download " + printable(asset.name);
  sys::HttpRequest get = download_request(asset);
  for (int attempt = 1;; ++attempt) {
    auto sink = std::make_unique<Sink>(arguments...);
    get.on_body = std::bind_front(take, sink.get());
    const sys::HttpResponse response = api_.call_once(get, purpose);
    if (response.ok()) return sink;
    if (!is_transient(response)) api_.fail(response, purpose);
    api_.back_off(response, purpose, attempt);
  }
}

void Repository::download(const Asset& asset, const fs::path& path) {
  stream(asset, &sys::AtomicFile::write, path)->commit();
}

std::string Repository::sha256_of(const Asset& asset) {
  return asset.sha256.empty() ? to_hex(stream(asset, &Sha256::update)->finish()) : asset.sha256;
}

bool Repository::matches(const Asset& asset, const Upload& file) {
  return asset.whole && asset.size == file.size && sha256_of(asset) == file.sha256;
}

int Repository::public_status(const Asset& asset) {
  const sys::HttpRequest head{.method = "HEAD", .url = asset.download_url};
  return api_.call(head, "reach " + printable(asset.download_url), /*with_token=*/false).status;
}

}  // namespace tebuild::github
