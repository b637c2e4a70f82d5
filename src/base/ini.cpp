#include "tebuild/base/ini.hpp"

#include <ini.h>

namespace tebuild {

Ini parse_ini(const std::string& text) {
  [[maybe_unused]] static const bool is_set_up = [] {
    ini_max_line = 1 << 16;
    ini_allow_inline_comments = false;  // a requirement's marker follows a semicolon
    return true;
  }();
  const auto keep = [](void* into, const char* section, const char* key, const char* line) {
    Strings& lines = (*static_cast<Ini*>(into))[section + ("." + replace_all(key, "-", "_"))];
    if (*line != '\0') lines.emplace_back(line);
    return 1;
  };
  Ini values;
  ini_parse_string(text.c_str(), keep, &values);
  return values;
}

}  // namespace tebuild
