#include <algorithm>

#include "tebuild/adopt/first_file.hpp"
#include "tebuild/adopt/readers.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/templates.hpp"

namespace tebuild::adopt {
namespace {

/// Takes the longest value at each place. A number is not found inside another.
std::string with_placeholders(const std::string& text, const Strings& placeholders,
                              const model::Variables& names) {
  const auto is_digit = [&](std::size_t at) {
    return at < text.size() && text[at] >= '0' && text[at] <= '9';
  };
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    std::pair<std::string, std::size_t> longest = {text.substr(at, 1), 0};
    for (const std::string& placeholder : placeholders) {
      const std::string value = model::Template(placeholder).try_expand(model::lookup_in(names)).value_or("");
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

Strings placeholders_of_assets() {
  Strings placeholders = split(
      "-{python_tag}-{abi_tag}- {python_tag} {python} {python|nodots} {arch} {cuda_tag} {cuda_minor} "
      "{cuda_minor|nodots} cu{cuda_major} cuda{cuda_major} cu{cuda_minor} cuda{cuda_minor} {CXX11_ABI} "
      "{CXX11_ABI|lower}",
      ' ');
  for (const model::Framework& framework : model::frameworks()) {
    for (const std::string& name :
         {framework.name, framework.placeholders.at("minor"), framework.placeholders.at("full")})
      placeholders.insert(placeholders.end(), {"{" + name + "}", "{" + name + "|nodots}"});
  }
  return placeholders;
}

}  // namespace

void note_installer_address(const std::string& address, const model::Variables& row, ProjectSurvey& survey) {
  const Strings path = split(replace_all(replace_all(address, "%2B", "+"), "%2b", "+"), '/');
  const std::string& file = path.back();
  const std::size_t start = contains(file, "-") ? file.find('-') + 1 : file.size();
  const std::string version = file.substr(start, file.find_first_of("+-", start) - start);
  survey.asset = file.substr(0, start) + (version.empty() ? "" : "{version}") +
                 with_placeholders(file.substr(start + version.size()), placeholders_of_assets(), row);
  if (repository_in(address).empty() || !contains(address, "/releases/download/")) return;
  survey.repository = repository_in(address);
  survey.repository_origin = "setup.py downloads from there";
  survey.tag = with_placeholders(path[path.size() - 2], {"{version}"}, {{"version", version}});
  if (survey.tag == "v{version}") survey.tag.clear();
}

}  // namespace tebuild::adopt
