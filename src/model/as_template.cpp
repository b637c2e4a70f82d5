#include "tebuild/model/as_template.hpp"

#include <algorithm>

#include "tebuild/model/framework.hpp"
#include "tebuild/model/templates.hpp"

namespace tebuild::model {
namespace {

/// Takes the longest value at each place. A number is not found inside another.
std::string with_placeholders(const std::string& text, const Strings& placeholders, const Variables& names) {
  const auto is_digit = [&](std::size_t at) {
    return at < text.size() && text[at] >= '0' && text[at] <= '9';
  };
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    std::pair<std::string, std::size_t> longest = {text.substr(at, 1), 0};
    for (const std::string& placeholder : placeholders) {
      const std::string value = Template(placeholder).try_expand(lookup_in(names)).value_or("");
      const std::size_t end = at + value.size();
      const bool is_whole = !(is_digit(at) && is_digit(at - 1)) && !(is_digit(end - 1) && is_digit(end));
      if (value.size() > longest.second && text.compare(at, value.size(), value) == 0 && is_whole)
        longest = {placeholder, value.size()};
    }
    result += longest.first;
    at += std::max<std::size_t>(longest.second, 1);
  }
  return result;
}

/// Where a wheel's file name has its public version.
std::pair<std::size_t, std::size_t> span_of_version(const std::string& file) {
  const std::size_t start = contains(file, "-") ? file.find('-') + 1 : file.size();
  return {start, std::min(file.find_first_of("+-", start), file.size())};
}

}  // namespace

std::string as_asset_template(const std::string& file, const Variables& row) {
  Strings placeholders = {"-{python_tag}-{abi_tag}-",
                          "{python_tag}",
                          "{python}",
                          "{python|nodots}",
                          "{arch}",
                          "{cuda_tag}",
                          "{cuda_minor}",
                          "{cuda_minor|nodots}",
                          "cu{cuda_major}",
                          "cuda{cuda_major}",
                          "{CXX11_ABI}",
                          "{CXX11_ABI|lower}"};
  for (const Framework& framework : frameworks()) {
    for (const std::string& name :
         {framework.name, framework.placeholders.at("minor"), framework.placeholders.at("full")})
      placeholders.insert(placeholders.end(), {"{" + name + "}", "{" + name + "|nodots}"});
  }
  const auto [start, end] = span_of_version(file);
  return file.substr(0, start) + (start < end ? "{version}" : "") +
         with_placeholders(file.substr(end), placeholders, row);
}

std::string as_tag_template(const std::string& tag, const std::string& file) {
  const auto [start, end] = span_of_version(file);
  return with_placeholders(tag, {"{version}"}, {{"version", file.substr(start, end - start)}});
}

}  // namespace tebuild::model
