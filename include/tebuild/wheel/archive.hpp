#pragma once

#include <string>

#include "tebuild/binary/zip.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/wheel/record.hpp"
#include "tebuild/wheel/report.hpp"

namespace tebuild::wheel {

inline constexpr const char* fetch_again = "download or build the wheel again";

/// A zip file whose paths are safe and unique, and which has one `.dist-info` folder.
/// Everything here throws FindingsError for a wheel that is not so.
class Archive {
 public:
  explicit Archive(const fs::path& file);

  const fs::path& file() const { return file_; }
  const binary::ZipArchive& zip() const { return zip_; }
  /// "name-version", as the `.dist-info` folder spells it.
  const std::string& stem() const { return stem_; }
  /// The path of a file of the `.dist-info` folder, such as "RECORD".
  std::string info_path(std::string_view name) const;
  bool has(std::string_view path) const;
  /// Whether this is a signature of RECORD, which RECORD cannot list.
  bool is_signature(std::string_view path) const;

  packaging::WheelName name() const;
  std::string read_info(std::string_view name) const;
  Record read_record() const;

 private:
  fs::path file_;
  binary::ZipArchive zip_;
  std::string stem_;
};

}  // namespace tebuild::wheel
