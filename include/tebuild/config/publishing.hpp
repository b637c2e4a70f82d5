#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/config/document.hpp"

/// The sections of a release file that say how its wheels are published.
namespace tebuild::config {

struct PypiSection {
  std::string upload_url;  // "" for twine's default
  std::string index_url;
  std::optional<std::uint64_t> file_limit;  // where the index has raised it
};

/// Whether uploads go to PyPI's own software, as on TestPyPI.
inline bool is_warehouse_upload_url(const std::string& url) {
  return url.ends_with("/legacy/") || url.ends_with("/legacy");
}

struct IndexSection {
  std::string url;
  std::string folder;  // templates over a row; "" for the default names
  std::string page;
  bool find_links = false;
  bool link_assets = false;
};

/// A job that calls one of the project's own reusable workflows.
struct ProjectJob {
  std::string name;
  std::vector<Node::Field> call;  // uses, with, secrets and permissions, as they are written
  std::string artifacts;          // a pattern for the names of those that contain wheels; "" for none
  Strings needs;                  // the wheels whose build jobs it waits for
};

struct WorkflowSection {
  std::vector<const Node*> before_build;  // GitHub Actions steps, as they are written
  std::vector<const Node*> after_build;
  const Node* permissions = nullptr;  // that those steps need
  bool free_disk = false;
  std::uint64_t swap = 0;  // bytes
  std::vector<ProjectJob> jobs;
  bool deploy_index = false;
  int max_jobs = 20;  // that the account runs at once; this many on GitHub's free plan
  int backfill = 0;   // how many of the newest releases get their missing wheels
};

}  // namespace tebuild::config
