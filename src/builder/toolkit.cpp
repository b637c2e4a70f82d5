#include "tebuild/builder/toolkit.hpp"

#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/model/names.hpp"

namespace tebuild::builder {

const Json& toolkit() {
  static const Json data = Json::parse(embedded_file("data/toolkit.json"));
  return data;
}

model::Variables arch_names(const std::string& arch) {
  if (!toolkit().at("arches").contains(arch)) {
    throw Error(ExitCode::failed, "tebuild cannot build for or on " + printable(arch),
                "use x86_64 or aarch64");
  }
  return toolkit().at("arches").at(arch);
}

Strings expand_all(const Strings& texts, const model::Variables& values) {
  Strings expanded;
  for (const std::string& text : texts) expanded.push_back(model::expand(text, values));
  return expanded;
}

std::string json_text(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string short_digest(const Json& value) { return sha256_hex(json_text(value)).substr(0, 12); }

}  // namespace tebuild::builder
