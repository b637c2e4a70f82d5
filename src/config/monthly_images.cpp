#include "tebuild/config/file_reader.hpp"

#include <fmt/core.h>

#include <set>

#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::config {

Strings monthly_images(const std::string& text, const Strings& also, std::chrono::year_month now) {
  constexpr std::string_view mark = "{months:";
  const std::size_t start = text.find(mark);
  const std::size_t end = text.find('}', start);
  if (end == std::string::npos) return {};
  const std::string count = text.substr(start + mark.size(), end - start - mark.size());
  if (!packaging::is_number(count) || count.size() > 2 || std::stoi(count) == 0) return {};
  const std::string before = text.substr(0, start);
  const std::string after = text.substr(end + 1);

  std::set<std::string> images;
  for (int age = 0; age < std::stoi(count); ++age) {
    const std::chrono::year_month month = now - std::chrono::months(age);
    images.insert(fmt::format("{}{:02}.{:02}{}", before, static_cast<int>(month.year()) % 100,
                              static_cast<unsigned>(month.month()), after));
  }
  for (const std::string& image : also) {
    if (image.size() == images.begin()->size() && image.starts_with(before) && image.ends_with(after))
      images.insert(image);
  }
  return {images.begin(), images.end()};
}

std::chrono::year_month current_month() {
  const std::chrono::year_month_day today(
      std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()));
  return today.year() / today.month();
}

}  // namespace tebuild::config
