#include "tebuild/wheel/record.hpp"

#include "tebuild/base/text.hpp"
#include "tebuild/binary/zip.hpp"

namespace tebuild::wheel {
namespace {

/// Takes one row of CSV as Python's csv module writes it.
Strings take_csv_row(std::string_view& text) {
  Strings fields(1);
  bool quoted = false;
  while (!text.empty() && fields.size() <= 3) {
    const char c = text.front();
    text.remove_prefix(1);
    if (quoted && c == '"' && text.starts_with('"')) {
      text.remove_prefix(1);
      fields.back() += c;
    } else if (c == '"' && (quoted || fields.back().empty())) {
      quoted = !quoted;
    } else if (!quoted && c == ',') {
      fields.emplace_back();
    } else if (!quoted && (c == '\n' || c == '\r')) {
      if (c == '\r' && text.starts_with('\n')) text.remove_prefix(1);
      break;
    } else {
      fields.back() += c;
    }
  }
  return fields;
}

std::string csv_field(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

}  // namespace

Record parse_record(std::string_view csv) {
  Record record;
  while (!csv.empty()) {
    Strings fields = take_csv_row(csv);
    if (fields.size() != 3) {
      throw binary::FormatError("row " + std::to_string(record.size() + 1) + " is not PATH,HASH,SIZE");
    }
    if (record.size() == binary::most_members) throw binary::FormatError("it has more rows than a wheel may");
    record.push_back({std::move(fields[0]), std::move(fields[1]), std::move(fields[2])});
  }
  return record;
}

std::string to_csv(const Record& record) {
  std::string csv;
  for (const RecordRow& row : record) {
    csv += csv_field(row.path) + ',' + csv_field(row.hash) + ',' + csv_field(row.size) + '\n';
  }
  return csv;
}

std::string record_hash(const Sha256::Digest& digest) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string text = "sha256=";
  unsigned bits = 0;
  unsigned count = 0;
  for (const std::uint8_t byte : digest) {
    bits = bits << 8 | byte;
    for (count += 8; count >= 6; count -= 6) text += letters[bits >> (count - 6) & 63];
  }
  return text + letters[bits << (6 - count) & 63];
}

RecordRow record_row(std::string path, std::string_view contents) {
  Sha256 hash;
  hash.update(contents);
  return {std::move(path), record_hash(hash.finish()), std::to_string(contents.size())};
}

}  // namespace tebuild::wheel
