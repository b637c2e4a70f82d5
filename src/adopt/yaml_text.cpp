#include "tebuild/adopt/yaml_text.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tebuild::adopt {

std::string yaml_scalar(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '/';
  };
  if (!text.empty() && text.front() != '-' && lowercase(text) != "null" &&
      std::all_of(text.begin(), text.end(), is_plain))
    return std::string(text);
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string yaml_list(const Strings& items) {
  Strings written;
  for (const std::string& item : items) written.push_back(yaml_scalar(item));
  return "[" + join(written, ", ") + "]";
}

}  // namespace tebuild::adopt
