#include "tebuild/base/embedded.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

namespace tebuild {

std::string_view embedded_file(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path) return file.text;
  }
  throw std::logic_error("no embedded file " + std::string(path));
}

Strings embedded_list(std::string_view path, const char* key) {
  return nlohmann::json::parse(embedded_file(path)).at(key);
}

}  // namespace tebuild
