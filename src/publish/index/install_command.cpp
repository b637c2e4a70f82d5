#include "tebuild/publish/index/install_command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/model/nightly.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

/// One shell command, with a line for each group of words.
std::string command_of(std::vector<Strings> lines) {
  std::erase(lines, Strings());
  Strings texts;
  for (const Strings& words : lines) texts.push_back(shell_words(words));
  return join(texts, " \\\n  ");
}

std::string chain(Strings commands) {
  std::erase(commands, "");
  return join(commands, " &&\n");
}

Strings option_if(const char* option, const std::string& value) {
  return value.empty() ? Strings() : Strings{option, value};
}

Strings with_framework(Strings words, const Choice& choice) {
  if (!choice.requirement.empty()) words.push_back(choice.requirement);
  return words;
}

Strings uv_install(bool has_variants) {
  return has_variants ? Strings{"uv", "pip", "install", "--preview-features", "wheel-variants"}
                      : Strings{"uv", "pip", "install"};
}

/// uv takes each package from the first index that has it, and a framework's own index has old copies of
/// many.
std::string uv_framework_first(const Choice& choice) {
  return choice.index.empty()
             ? ""
             : command_of({{"uv", "pip", "install", choice.requirement}, {"--index", choice.index}});
}

std::string toml_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// An explicit index supplies only the packages whose sources name it.
std::string index_table(const std::string& name, const std::string& url, bool is_explicit = true) {
  return fmt::format("\n\n[[tool.uv.index]]\nname = {}\nurl = {}{}", toml_string(name), toml_string(url),
                     is_explicit ? "\nexplicit = true" : "");
}

/// `sources` are lines of `[tool.uv.sources]`. `reinstalled` are the names of packages.
std::string project_file(const Strings& dependencies, Strings sources, const Choice& choice,
                         const Strings& reinstalled = {}) {
  std::string text = "[project]\ndependencies = [\n";
  for (const std::string& dependency : with_framework(dependencies, choice))
    text += "  " + toml_string(dependency) + ",\n";
  text += "]";
  if (!reinstalled.empty()) {
    text += "\n\n[tool.uv]\n# Otherwise uv keeps a build of this version that is for another torch or GPU.\n";
    text += "reinstall-package = " + nlohmann::json(reinstalled).dump();
  }
  if (!choice.index.empty()) sources.push_back(fmt::format("{0} = {{ index = \"{0}\" }}", choice.framework));
  text += "\n\n[tool.uv.sources]\n" + join(sources, "\n");
  if (choice.index.empty()) return text;
  // A nightly requires other nightlies, such as triton's, which only its own index has.
  return text + index_table(choice.framework, choice.index, !model::is_nightly(choice.framework_version));
}

/// pip takes the best wheel of all its indexes, so it must never be asked for our names while it has any.
std::string pip_command(const Offer& offer, const Strings& pins, const Choice& choice,
                        const std::string& index) {
  const std::string requirements = requirements_of(offer).empty() ? "" : index + offer_requirements_file;
  std::string ours = command_of({{"pip", "install", "--force-reinstall", "--no-deps", "--no-index"},
                                 {"--find-links", index + offer_wheels_page},
                                 pins});
  if (requirements.empty() && choice.requirement.empty()) return ours;
  return chain({ours, command_of({with_framework({"pip", "install"}, choice), option_if("-r", requirements),
                                  option_if("--extra-index-url", choice.index)})});
}

}  // namespace

std::string install_command(const Offer& offer, const Choice& choice, Installer installer,
                            const std::string& site) {
  const std::string index = site + sys::percent_encode_path(offer.path) + "/";
  Strings pins, reinstalls, with_namesakes, sources;
  for (const OfferedPackage& package : offer.packages) {
    pins.push_back(package.pin());
    if (package.has_namesakes) with_namesakes.push_back(package.name);
    sources.push_back(
        fmt::format("{} = {{ index = {} }}", package.name, toml_string(offer.packages[0].name)));
    if (package.wheels[0].name.platform_tag != "any")
      reinstalls.insert(reinstalls.end(), {"--reinstall-package", package.name});
  }
  if (installer == Installer::pip) return pip_command(offer, pins, choice, index);
  pins.insert(pins.end(), offer.elsewhere.begin(), offer.elsewhere.end());
  if (installer == Installer::pyproject)
    return project_file(pins, sources, choice, with_namesakes) + index_table(offer.packages[0].name, index);
  Strings start = uv_install(offer.has_variants());
  start.insert(start.end(), {"--index-strategy", "first-index"});
  return chain({uv_framework_first(choice),
                command_of({start, {"--index", index}, reinstalls, with_framework(pins, choice)})});
}

std::string install_command(const Fit& fit, const Choice& choice, Installer installer) {
  Strings steps, names, sources;
  std::vector<Strings> files;
  bool has_variants = false;
  for (const OfferedWheel* offered : fit.wheels) {
    const IndexEntry& entry = *offered->entry;
    std::string place = entry.url;
    const bool is_remote = contains(place, "://");
    // An installer takes a wheel's name from its address, and refuses some names that releases have.
    if (!replace_all(place, "%2B", "+").ends_with("/" + entry.file)) {
      steps.push_back(is_remote
                          ? command_of({{"curl", "--fail", "--location", "--output", entry.file}, {place}})
                          : command_of({{"cp", place, entry.file}}));
      place = "./" + entry.file;
    } else if (is_remote && !entry.sha256.empty() && installer != Installer::pyproject) {
      place += "#sha256=" + entry.sha256;
    }
    files.push_back({place});
    names.push_back(entry.package);
    sources.push_back(fmt::format("{} = {{ {} = {} }}", entry.package,
                                  contains(place, "://") ? "url" : "path", toml_string(place)));
    has_variants = has_variants || !offered->name.label.empty();
  }
  if (installer == Installer::pyproject) {
    const std::string first =
        steps.empty() ? ""
                      : "# First: " + replace_all(replace_all(chain(steps), "\\\n  ", ""), "\n", " ") + "\n";
    return first + project_file(names, sources, choice);
  }
  const auto install = [&](const Strings& start, const Strings& end) {
    std::vector<Strings> lines = {start};
    lines.insert(lines.end(), files.begin(), files.end());
    lines.push_back(end);
    return command_of(lines);
  };
  if (installer == Installer::pip) {
    steps.push_back(install({"pip", "install", "--force-reinstall", "--no-deps"}, {}));
    steps.push_back(
        install(with_framework({"pip", "install"}, choice), option_if("--extra-index-url", choice.index)));
  } else {
    steps.push_back(uv_framework_first(choice));
    steps.push_back(install(with_framework(uv_install(has_variants), choice), {}));
  }
  return chain(steps);
}

}  // namespace tebuild::publish
