#pragma once

#include <map>
#include <set>
#include <string>

#include "tebuild/config/publishing.hpp"
#include "tebuild/model/target.hpp"
#include "tebuild/publish/pypi/simple_page.hpp"
#include "tebuild/sys/http.hpp"

namespace tebuild::publish {

/// PyPI, or any index with its upload API, as read through its simple API. Each page is fetched once.
class PackageIndex {
 public:
  /// twine's variables go before the section, and `index_url` before all. Throws if they leave it unclear
  /// where the uploads can be read back.
  PackageIndex(const config::PypiSection& section, const std::string& index_url);

  /// The address of its pages, without credentials.
  std::string label() const;
  /// Whether it runs PyPI's own software, and so has its limits in time and its cache.
  bool is_warehouse() const { return is_warehouse_; }
  /// What twine must be told; "" where its own settings decide.
  const std::string& upload_url() const { return upload_url_; }

  const ListedFiles& files(const std::string& package);
  /// Whether it has a page for the package, even one without files.
  bool knows(const std::string& package);
  const ListedFile* find(const std::string& package, const std::string& file_name);
  /// The file that an installer on the target's platform would take, or null.
  const ListedFile* find_for(const model::Target& target, const std::string& package,
                             const std::string& version);
  void forget_pages() { pages_.clear(); }

  /// The index's digest, or else that of a download.
  std::string sha256_of(const ListedFile& file) const;
  /// The HTTP status of its download.
  int status_of(const ListedFile& file) const;

 private:
  sys::HttpResponse fetch(sys::HttpRequest request) const;
  void require_ok(const sys::HttpResponse& response, const std::string& url) const;
  std::string pages_beside(const std::string& upload_url) const;

  std::string upload_url_;
  std::string trusted_origin_;  // which gets twine's credentials anyway
  std::string url_;
  bool is_warehouse_ = true;
  std::map<std::string, ListedFiles> pages_;
  std::set<std::string> unknown_;  // the packages that have no page
};

}  // namespace tebuild::publish
