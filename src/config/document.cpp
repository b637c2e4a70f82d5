#include "tebuild/config/document.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

namespace tebuild::config {

const Node* Node::find(std::string_view key) const {
  for (const Field& field : fields) {
    if (field.key->text == key) return field.value;
  }
  return nullptr;
}

Document::Document(std::string name, const std::string& bytes) : name_(std::move(name)), text_(bytes) {
  Findings findings(*this);
  if (bytes.size() > limits::file_bytes) {
    findings.refuse({}, "limit", "the file is larger than the limit of 1 MiB",
                    "name a release file, and write its rows as axes rather than one by one");
  }
  // yaml-cpp decodes the file but does not show its lines. Without zero bytes and a byte order mark, the
  // ASCII of any encoding can be read, which is all that waivers and hints need.
  std::erase(text_, '\0');
  text_.erase(0, text_.find_first_not_of("\xEF\xBB\xBF\xFF\xFE"));
  if (contains(text_, "\r")) text_ = replace_all(replace_all(text_, "\r\n", "\n"), "\r", "\n");
  line_starts_.push_back(0);
  for (std::size_t end = text_.find('\n'); end != std::string::npos; end = text_.find('\n', end + 1)) {
    line_starts_.push_back(end + 1);
  }
  parse(bytes, findings);
  findings_ = findings.all();
}

std::string_view Document::line(int number) const {
  if (number < 1 || static_cast<std::size_t>(number) > line_starts_.size()) return {};
  const std::string_view rest = std::string_view(text_).substr(line_starts_[number - 1]);
  return rest.substr(0, rest.find('\n'));
}

Diagnostic Document::finding(Severity severity, const Location& where, std::string rule, std::string message,
                             std::string fix) const {
  constexpr std::size_t longest_shown = 400;
  const std::string_view source = line(where.line);
  return {severity,           where,          std::move(rule),
          std::move(message), std::move(fix), std::string(source.size() <= longest_shown ? source : "")};
}

Findings::Findings(const Document& document, const Diagnostics& earlier) : document_(&document) {
  for (const Diagnostic& finding : earlier) keep(finding);
}

void Findings::keep(Diagnostic finding) {
  const Location& where = finding.where;
  if (seen_.insert(fmt::format("{}:{}:{}", where.line, where.column, finding.message)).second)
    all_.push_back(std::move(finding));
}

void Findings::add(Severity severity, const Location& where, std::string rule, std::string message,
                   std::string fix) {
  keep(document_->finding(severity, where, std::move(rule), std::move(message), std::move(fix)));
}

void Findings::error(const Node& at, std::string rule, std::string message, std::string fix) {
  add(Severity::error, document_->locate(at), std::move(rule), std::move(message), std::move(fix));
}

void Findings::warning(const Node& at, std::string rule, std::string message, std::string fix) {
  add(Severity::warning, document_->locate(at), std::move(rule), std::move(message), std::move(fix));
}

void Findings::refuse(const Node& at, std::string rule, std::string message, std::string fix) const {
  const Location where = at.line > 0 ? document_->locate(at) : Location{document_->name(), 1, 1};
  Diagnostics all = all_;
  all.push_back(
      document_->finding(Severity::error, where, std::move(rule), std::move(message), std::move(fix)));
  throw FindingsError(std::move(all));
}

std::string read_release_bytes(const fs::path& file) {
  const auto close = [](std::FILE* opened) { std::fclose(opened); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(file.c_str(), "rb"), close);
  std::string bytes;
  char block[16384];
  while (stream && bytes.size() <= limits::file_bytes) {
    const std::size_t count = std::fread(block, 1, sizeof block, stream.get());
    bytes.append(block, count);
    if (count < sizeof block) break;
  }
  if (!stream || std::ferror(stream.get()) != 0) {
    const int cause = errno;
    throw FindingsError({{Severity::error,
                          {file.string()},
                          "unreadable",
                          fmt::format("cannot read the release file: {}", std::strerror(cause)),
                          "give the path of a release file, or write a first one with `tebuild init`"}});
  }
  return bytes;
}

}  // namespace tebuild::config
