#include "tebuild/model/patches.hpp"

#include "tebuild/model/placeholders.hpp"
#include "tebuild/model/record.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::model {
namespace {

/// A patch of a file with CRLF has CRs too, but none in its own headers.
std::string as_diff_wrote_it(std::string_view saved) {
  std::string text(without_prefix(saved, {"\xEF\xBB\xBF"}));
  const std::size_t header_end = text.find('\n', text.find("+++ "));
  if (header_end != std::string::npos && text[header_end - 1] == '\r') text = replace_all(text, "\r\n", "\n");
  return text.empty() || text.ends_with('\n') ? text : text + "\n";
}

}  // namespace

Patches read_patches(const Project& project, const Target& target) {
  Patches patches;
  for (const Template& written : target.recipe->patches) {
    Patch& patch = patches.emplace_back(Patch{expand_loosely(written, project, target)});
    if (const fs::path file = project.folder / patch.name; fs::is_regular_file(file))
      patch.text = as_diff_wrote_it(sys::read_file(file));
  }
  return patches;
}

std::string patches_digest(const Patches& patches) {
  std::string digest;
  for (const Patch& patch : patches) digest = short_digest_of(digest + '\0' + patch.text);
  return digest;
}

}  // namespace tebuild::model
