#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/sha256.hpp"

namespace tebuild::wheel {

struct RecordRow {
  std::string path;
  std::string hash;  // "sha256=…"
  std::string size;
};
using Record = std::vector<RecordRow>;

/// Throws binary::FormatError unless every row has three fields. pip fails on an empty row too.
Record parse_record(std::string_view csv);
std::string to_csv(const Record& record);

/// "sha256=" and unpadded URL-safe base64.
std::string record_hash(const Sha256::Digest& digest);
RecordRow record_row(std::string path, std::string_view contents);

}  // namespace tebuild::wheel
