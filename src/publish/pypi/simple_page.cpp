#include "tebuild/publish/pypi/simple_page.hpp"

#include <gumbo.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "tebuild/base/error.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

ListedFiles from_json_page(const std::string& body, const std::string& url) {
  const auto page = nlohmann::json::parse(body);
  ListedFiles files;
  for (const nlohmann::json& file : page.at("files")) {
    const auto optional = [&](const char* key) { return file.value(key, nlohmann::json()); };
    files.push_back({.name = file.at("filename"),
                     .url = sys::resolve_url(url, file.at("url")),
                     .sha256 = lowercase(file.at("hashes").value("sha256", "")),
                     .upload_time = optional("upload-time").is_string() ? file.value("upload-time", "") : "",
                     .size = optional("size").is_number() ? file.at("size").get<std::uint64_t>() : 0,
                     .yanked = optional("yanked").is_string() || optional("yanked") == true});
  }
  return files;
}

/// PEP 503 fixes the form of these pages: one anchor for each file, with its name as the text.
ListedFiles from_html_page(const std::string& body, const std::string& url) {
  constexpr std::string_view hash_mark = "#sha256=";
  const auto destroy = [](GumboOutput* output) { gumbo_destroy_output(&kGumboDefaultOptions, output); };
  const std::unique_ptr<GumboOutput, decltype(destroy)> page(gumbo_parse(body.c_str()), destroy);
  ListedFiles files;
  for (std::vector<const GumboNode*> waiting = {page->root}; !waiting.empty();) {
    const GumboElement& element = waiting.back()->v.element;
    waiting.pop_back();
    std::string text;
    for (unsigned i = element.children.length; i-- > 0;) {
      const auto* child = static_cast<const GumboNode*>(element.children.data[i]);
      if (child->type == GUMBO_NODE_ELEMENT) waiting.push_back(child);
      if (child->type == GUMBO_NODE_TEXT) text = child->v.text.text;
    }
    const GumboAttribute* href = gumbo_get_attribute(&element.attributes, "href");
    if (element.tag != GUMBO_TAG_A || href == nullptr) continue;
    const std::string link = href->value;
    const std::size_t hash = link.find(hash_mark);
    files.push_back(
        {.name = std::string(trim(text)),
         .url = sys::resolve_url(url, link.substr(0, link.find('#'))),
         .sha256 = hash == std::string::npos ? "" : lowercase(link.substr(hash + hash_mark.size())),
         .yanked = gumbo_get_attribute(&element.attributes, "data-yanked") != nullptr});
  }
  return files;
}

}  // namespace

ListedFiles parse_simple_page(const std::string& body, const std::string& content_type,
                              const std::string& url) {
  try {
    return contains(content_type, "json") ? from_json_page(body, url) : from_html_page(body, url);
  } catch (const nlohmann::json::exception&) {
    throw Error(ExitCode::environment,
                printable(sys::without_credentials(url)) + " is not a page of a package index",
                "check `pypi.index_url` or --index-url");
  }
}

}  // namespace tebuild::publish
