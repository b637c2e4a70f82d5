#include "tebuild/model/test_records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "tebuild/sys/files.hpp"

namespace tebuild::model {
namespace {

bool is_named_like_test_record(const fs::path& file) {
  return matches_pattern("test-*-????????.json", file.filename().string());
}

}  // namespace

std::string test_record_stem(const std::string& machine) {
  std::string name = lowercase(machine.substr(0, 60));
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return fmt::format("test-{}-{}", name, short_digest_of(machine).substr(0, 8));
}

bool is_test_record(const fs::path& file) {
  try {
    return is_named_like_test_record(file) && !parse_test_record(sys::read_file(file), "").sha256.empty();
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::vector<TestRecord> test_records_in(const fs::path& folder) {
  std::error_code absent;
  const fs::directory_iterator entries(folder, absent);
  std::vector<TestRecord> records;
  for (const fs::path& file : std::set<fs::path>(begin(entries), end(entries))) {
    if (is_named_like_test_record(file))
      records.push_back(parse_test_record(sys::read_file(file), file.string()));
  }
  return records;
}

std::string test_settings_digest(const Project& project, const Target& target) {
  std::string text;
  const Record record = record_of(project, target);
  for (const auto& [name, digest] : record.at(Input::checks)) {
    if (name.starts_with("test.")) text += fmt::format("{}={}\n", name, digest);
  }
  return short_digest_of(text);
}

std::string describe(const TestedGpu& gpu) {
  if (gpu.stand_in) return fmt::format("a stand-in for the driver (sm_{}, no GPU)", gpu.sm);
  if (gpu.sm == 0) return gpu.name;
  return fmt::format("{} (sm_{}) with driver {}", gpu.name, gpu.sm, gpu.driver);
}

}  // namespace tebuild::model
