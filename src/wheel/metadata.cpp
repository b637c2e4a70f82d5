#include "tebuild/wheel/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/wheel/archive.hpp"

namespace tebuild::wheel {
namespace {

/// The headers, each with its continuation lines and its line ending.
std::vector<std::string_view> header_fields(std::string_view text) {
  std::vector<std::string_view> fields;
  while (!text.empty() && !text.starts_with('\n') && !text.starts_with("\r\n")) {
    std::size_t end = 0;
    do {
      end = std::min(text.find('\n', end), text.size() - 1) + 1;
    } while (end < text.size() && (text[end] == ' ' || text[end] == '\t'));
    fields.push_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return fields;
}

bool has_key(std::string_view field, std::string_view key) {
  return lowercase(field.substr(0, key.size() + 1)) == lowercase(key) + ":";
}

}  // namespace

Strings header_values(std::string_view text, std::string_view key) {
  Strings values;
  for (const std::string_view field : header_fields(text)) {
    if (has_key(field, key)) values.emplace_back(trim(field.substr(key.size() + 1)));
  }
  return values;
}

std::string header_value(std::string_view text, std::string_view key) {
  const Strings values = header_values(text, key);
  return values.empty() ? "" : values.front();
}

std::string with_header(std::string_view text, std::string_view key, const Strings& values) {
  const std::vector<std::string_view> fields = header_fields(text);
  const char* line_end = !fields.empty() && fields[0].ends_with("\r\n") ? "\r\n" : "\n";
  Strings old = header_values(text, key);
  auto next = values.begin();
  std::string result;
  const auto add_up_to = [&](Strings::const_iterator end) {
    for (; next < end; ++next) {
      if (!result.empty() && !result.ends_with('\n')) result += line_end;
      result += std::string(key) + ": " + *next + line_end;
    }
  };
  for (const std::string_view field : fields) {
    text.remove_prefix(field.size());
    if (!has_key(field, key)) {
      result += field;
      continue;
    }
    const auto kept = std::find(next, values.end(), old.front());
    old.erase(old.begin());
    if (kept != values.end()) {
      add_up_to(kept);
      result += field;
      ++next;
    } else if (next != values.end() && !contains(old, *next)) {
      add_up_to(next + 1);
    }
    if (old.empty()) add_up_to(values.end());
  }
  add_up_to(values.end());
  return result + std::string(text);
}

Metadata parse_metadata(std::string text) {
  Metadata metadata{header_value(text, "Name"), header_value(text, "Version"), "",
                    header_values(text, "Requires-Dist"), header_value(text, "Requires-Python")};
  metadata.text = std::move(text);
  return metadata;
}

bool is_same_version(std::string_view one, std::string_view other) {
  return packaging::normalize_version(one).value_or(lowercase(one)) ==
         packaging::normalize_version(other).value_or(lowercase(other));
}

Strings expand_tags(const packaging::WheelName& name) {
  Strings tags;
  for (const std::string& python : split(name.python_tag, '.')) {
    for (const std::string& abi : split(name.abi_tag, '.')) {
      for (const std::string& platform : split(name.platform_tag, '.')) {
        tags.push_back(fmt::format("{}-{}-{}", python, abi, platform));
      }
    }
  }
  return tags;
}

std::string framework_series_in(const packaging::WheelName& name, const std::string& framework) {
  const std::string local = packaging::local_version(name.version);
  const std::size_t at = local.find(framework);
  if (at == std::string::npos) return "";
  // NGC's releases, such as torch25.06, are not versions of the framework.
  const std::string series = packaging::minor_version(local.substr(at + framework.size()));
  return series.find('.') == 1 ? series : "";
}

Metadata read_metadata(const fs::path& wheel) { return parse_metadata(Archive(wheel).read_info("METADATA")); }

}  // namespace tebuild::wheel
