#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/github/api.hpp"

namespace tebuild::github {

inline constexpr std::uint64_t asset_size_limit = std::uint64_t{1} << 31;  // an asset must be smaller
inline constexpr std::size_t most_assets = 1000;

struct Release {
  std::uint64_t id = 0;
  std::string tag;
  std::string page_url;
  std::string upload_url;
  bool draft = false;
  bool prerelease = false;
  bool immutable = false;
};

struct Asset {
  std::uint64_t id = 0;
  std::string name;
  std::uint64_t size = 0;
  std::string sha256;  // GitHub has none for older assets
  std::string download_url;
  bool whole = false;  // false for the stub that a failed upload leaves
};
using Assets = std::vector<Asset>;

struct Upload {
  std::string name;
  sys::HttpBody payload;
  std::uint64_t size = 0;
  std::string sha256;
};

const Asset* find_asset(const Assets& assets, std::string_view name);
/// Whether GitHub keeps an asset's name as it is, as far as its rules are known.
bool keeps_asset_name(std::string_view name);

/// The releases of one repository. Every method retries transient faults, and throws on the others.
class Repository {
 public:
  /// `name` is OWNER/NAME.
  Repository(const std::string& name, ApiSettings settings);
  const std::string& name() const { return name_; }
  bool has_token() const { return api_.has_token(); }

  /// Throws if there is no such repository, or the token cannot see it.
  bool is_private();
  /// The tag's commit. It is nothing if there is no such tag, and "" if the answer names no commit.
  std::optional<std::string> commit_of_tag(const std::string& tag);
  /// The published release of this tag, else its draft, which only a token that may write can see.
  std::optional<Release> find_release(const std::string& tag);
  std::vector<Release> releases();
  Release create_draft(const std::string& tag, bool prerelease);
  Release publish(const Release& draft, bool as_latest);

  Assets assets(const Release& release);
  /// Clears the stub of each failed attempt, and makes sure that the name and the bytes arrived.
  Asset upload(const Release& release, const Upload& file, const sys::UploadProgress& on_progress);
  void rename(const Asset& asset, const std::string& name);
  void remove(const Asset& asset);
  std::string read(const Asset& asset);
  void download(const Asset& asset, const fs::path& path);
  /// The digest that GitHub has for the asset. If it has none, the asset is downloaded and hashed.
  std::string sha256_of(const Asset& asset);
  bool matches(const Asset& asset, const Upload& file);
  /// The HTTP status that someone without a token gets for the asset's public address.
  int public_status(const Asset& asset);

 private:
  sys::HttpRequest request(const std::string& method, const std::string& path,
                           const std::string& body = {}) const;
  sys::HttpRequest download_request(const Asset& asset) const;
  /// Downloads the asset into a new `Sink` for each attempt, and returns the one that got all of it.
  template <typename Sink, typename... Arguments>
  std::unique_ptr<Sink> stream(const Asset& asset, void (Sink::*take)(std::string_view),
                               const Arguments&... arguments);
  std::string expect_ok(const sys::HttpRequest& request, const std::string& purpose);
  /// Gives each page to `take`. With `may_give_up`, a transient fault returns false and is not retried.
  bool each_page(const std::string& path, int page_size, const std::string& purpose,
                 const std::function<void(const std::string&)>& take, bool may_give_up = false);
  Asset accept_upload(const Asset& asset, const Upload& file);

  std::string name_;
  Api api_;
  int releases_per_page_ = 10;
};

}  // namespace tebuild::github
