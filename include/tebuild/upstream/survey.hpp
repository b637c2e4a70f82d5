#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/upstream/file_edits.hpp"
#include "tebuild/upstream/indexes.hpp"

namespace tebuild::upstream {

struct IndexChoice {
  std::string index_url;    // instead of pip's
  std::string torch_index;  // instead of the file's, or PyTorch's
};

/// What the indexes have of the frameworks, CUDA and Python that a release file uses. Only final releases
/// count.
class Survey {
 public:
  /// Asks the indexes. One that does not answer becomes an entry of `unanswered`.
  Survey(const matrix::Expansion& file, const IndexChoice& choice);

  Diagnostics unanswered;

  /// The versions of `python`, `cuda` or a framework, in rising order.
  Strings versions_of(const std::string& key) const;
  /// Whether a build could install what the row asks for. `table` speaks for an index that did not answer.
  /// Nothing where the indexes do not tell.
  std::optional<bool> has(const model::Tuple& row, const config::Compatibility& table) const;

  /// The lists that `compatibility:` needs beside `table`, for the torches from the file's oldest on.
  Addition lists_beyond(const config::Compatibility& table) const;
  /// The `except` entries for what those lists allow in `extended`, and was not published.
  Addition gaps_beyond(const config::Compatibility& table, const config::Compatibility& extended) const;

 private:
  /// Does nothing but note the failure if `read` throws, and returns whether it did not.
  bool attempt(const std::string& subject, const std::function<void()>& read);
  const Builds* ask_pip(const std::string& package, bool is_essential);
  void ask_for_binaries(const std::string& framework);
  void ask_pypi_for_torch();
  void ask_torchs_index(const std::string& index, const std::string& oldest_cuda);
  std::optional<bool> has_torch(const model::Tuple& row) const;

  std::shared_ptr<const config::ReleaseFile> file_;
  Strings indexes_;
  std::map<std::string, Builds> packages_;  // those that pip's indexes have
  std::string oldest_torch_;                // of the file, as a series
  Builds torches_;                          // each with its variant, from the index that a build would use
  std::map<std::string, model::Variables> on_pypi_;  // the variant, by series and arch
  bool has_read_variants_ = false;
};

/// The framework of which the row has a version, or "".
std::string framework_of(const config::ReleaseFile& file, const model::Tuple& row);

}  // namespace tebuild::upstream
