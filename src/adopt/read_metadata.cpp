#include <algorithm>
#include <iterator>
#include <utility>

#include "tebuild/adopt/cuda_names.hpp"
#include "tebuild/adopt/readers.hpp"
#include "tebuild/base/ini.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::adopt {
namespace {

/// The fields of the core metadata that matter here, from one file.
struct Declared {
  std::string name;
  std::string requires_python;
  Strings classifiers;
  Strings requirements;
  Strings urls;
  std::string python_api;  // py3, cp310 or none
};

Declared from_pkg_info(const ProjectFiles& files) {
  const std::string text = files.text_of("PKG-INFO");
  Strings urls = wheel::header_values(text, "Home-page");
  for (std::string& url : wheel::header_values(text, "Project-URL")) urls.push_back(std::move(url));
  return {wheel::header_value(text, "Name"), wheel::header_value(text, "Requires-Python"),
          wheel::header_values(text, "Classifier"), wheel::header_values(text, "Requires-Dist"), urls};
}

Declared from_pyproject(const ProjectFiles& files) {
  const auto project = [&](const std::string& key) { return files.pyproject("/project/" + key); };
  Declared declared{
      text_in(project("name")),         text_in(project("requires-python")),
      texts_of(project("classifiers")), texts_of(project("dependencies")),
      texts_of(project("urls")),        text_in(files.pyproject("/tool/scikit-build/wheel/py-api"))};
  if (declared.name.empty()) declared.name = text_in(files.pyproject("/tool/poetry/name"));
  if (files.pyproject("/tool/meson-python/limited-api") == true) declared.python_api = "cp3";
  return declared;
}

Declared from_setup_cfg(const ProjectFiles& files) {
  Ini values = parse_ini(files.text_of("setup.cfg"));
  return {join(values["metadata.name"], ""),
          join(values["options.python_requires"], ""),
          values["metadata.classifiers"],
          values["options.install_requires"],
          values["metadata.url"],
          join(values["bdist_wheel.py_limited_api"], "")};
}

Declared from_setup_call(const ProjectFiles& files) {
  const Script setup = files.script("setup.py");
  Declared declared;
  for (const Call& call : setup.calls()) {
    if (call.name != "setup" || !declared.name.empty()) continue;
    declared = {literal(setup.argument(call, "name")), literal(setup.argument(call, "python_requires")),
                strings_in(setup.argument(call, "classifiers")),
                strings_in(setup.argument(call, "install_requires")),
                strings_in(setup.argument(call, "url"))};
    const Strings options = strings_in(setup.argument(call, "options"));
    const auto limited = std::ranges::find(options, "py_limited_api");
    if (options.end() - limited > 1) declared.python_api = limited[1];
  }
  if (declared.requirements.empty() && setup.mention_of("requirements.txt") != nullptr)
    declared.requirements = split(files.text_of("requirements.txt"), '\n');
  return declared;
}

Declared from_meson(const ProjectFiles& files) {
  const Script script = files.script("meson.build");
  for (const Call& call : script.calls()) {
    if (call.name == "project") return {literal(script.argument(call, "", 0))};
  }
  return {};
}

Declared from_git(const ProjectFiles& files) {
  // git indents its keys, which in INI would continue the value above.
  return {.urls =
              parse_ini(replace_all(files.text_of(".git/config"), "\n\t", "\n"))["remote \"origin\".url"]};
}

/// OWNER/NAME of an address on GitHub, or "".
std::string repository_in(std::string_view url) {
  constexpr std::string_view host = "github.com";
  const std::size_t start = url.find(host);
  if (start == std::string_view::npos || url.size() < start + host.size() + 1) return {};
  url.remove_prefix(start + host.size() + 1);
  Strings path = split(trim(url.substr(0, url.find_first_of("#?"))), '/');
  if (path.size() < 2 || path[0] == "sponsors") return {};
  if (path[1].ends_with(".git")) path[1].resize(path[1].size() - 4);
  return packaging::is_distribution_name(path[0]) && packaging::is_distribution_name(path[1])
             ? path[0] + "/" + path[1]
             : "";
}

void note_classifiers(const Strings& classifiers, ProjectSurvey& survey) {
  Strings pythons;
  Strings cudas;
  for (const std::string& classifier : classifiers) {
    const std::string last(trim(classifier.substr(classifier.rfind(':') + 1)));
    if (!packaging::is_dotted_number(last)) continue;
    if (classifier.starts_with("Programming Language :: Python") && last.starts_with("3."))
      pythons.push_back(last);
    if (contains(classifier, "NVIDIA CUDA")) cudas.push_back(last);
  }
  for (auto [supported, named] : {std::pair{&survey.python, &pythons}, std::pair{&survey.cuda, &cudas}}) {
    if (!supported->named.empty() || named->empty()) continue;
    supported->named = *named;
    supported->origin = "the project's classifiers";
  }
}

/// 12 of nvidia-cublas-cu12 or cupy-cuda12x, or "".
std::string cuda_major_in(const std::string& package) {
  const Strings words = words_of(package);
  if (words.size() < 2) return {};
  const std::string_view digits = without_prefix(words.back(), {"cuda", "cu"});
  const bool is_tag = digits.size() >= 2 && digits.size() < words.back().size();
  return is_tag && packaging::is_number(digits.substr(0, 2)) ? std::string(digits.substr(0, 2)) : "";
}

void note_requirement(const std::string& text, ProjectSurvey& survey) {
  const auto requirement = packaging::parse_requirement(trim(text.substr(0, text.find('#'))));
  if (!requirement || requirement->marker.mentions("extra")) return;
  if (const std::string major = cuda_major_in(requirement->name);
      !major.empty() && !contains(survey.cuda.named, major)) {
    survey.cuda.named.push_back(major);
    survey.cuda.origin = "the project's requirements";
  }
  if (!requirement->marker.empty()) return;
  for (const packaging::Specifier& specifier : requirement->specifiers) {
    // A local version such as +cu121 is another build of the same release.
    const std::string clause = specifier.op + packaging::public_version(specifier.version);
    if (requirement->name == model::default_framework().name) note_range(survey.framework, clause);
    if (requirement->name == "cuda_toolkit") note_range(survey.cuda, clause);
  }
}

void note_python_api(const std::string& api, ProjectSurvey& survey) {
  if (api.starts_with("py")) survey.python_abi = PythonAbi::none;
  if (!api.starts_with("cp3")) return;
  survey.python_abi = PythonAbi::stable;
  if (api != "cp3") note_range(survey.python, ">=" + model::canonical("python", api).text);
}

/// "demo" of a folder "demo-1.2".
std::string name_of_folder(const fs::path& folder) {
  Strings pieces = split(fs::canonical(folder).filename().string(), '-');
  if (pieces.size() > 1 && packaging::parse_version(pieces.back())) pieces.pop_back();
  const std::string name = join(pieces, "-");
  return packaging::is_distribution_name(name) ? name : "project";
}

/// The packages that are not inside another: the one with the project's name, or those nearest to the top.
Strings top_packages(const ProjectFiles& files, const std::string& namesake) {
  static const Strings not_shipped = {"build_tools", "ci", "csrc", "setup_helpers", "tools", "utils"};
  Strings packages;
  fs::path parent;
  for (const fs::path& file : files.all()) {
    const fs::path folder = file.parent_path();
    const std::string name = folder.filename().string();
    if (file.filename() != "__init__.py" || name.empty() || is_vendored(file) ||
        contains(not_shipped, name) ||
        (folder.has_parent_path() && files.has(folder.parent_path() / "__init__.py")))
      continue;
    if (packaging::normalize_name(name) == namesake) return {name};
    if (packages.empty()) parent = folder.parent_path();
    if (folder.parent_path() == parent && std::distance(folder.begin(), folder.end()) <= 2)
      packages.push_back(name);
  }
  return packages;
}

Strings cmake_modules(const ProjectFiles& files) {
  const Script script = files.script("CMakeLists.txt", Script::Syntax::cmake);
  Strings modules;
  for (const Call& call : script.calls()) {
    const bool adds_module = call.name.ends_with("_add_module") ||
                             (call.name.starts_with("python") && call.name.ends_with("_add_library"));
    if (adds_module && !call.arguments.empty()) modules.push_back(call.arguments[0].text);
  }
  return modules;
}

}  // namespace

void read_metadata(const ProjectFiles& files, ProjectSurvey& survey) {
  for (const auto read :
       {from_git, from_pkg_info, from_pyproject, from_setup_cfg, from_setup_call, from_meson}) {
    const Declared declared = read(files);
    if (survey.name.empty() && packaging::is_distribution_name(declared.name)) survey.name = declared.name;
    for (const std::string& url : declared.urls) {
      if (survey.repository.empty()) survey.repository = repository_in(url);
    }
    note_range(survey.python, declared.requires_python);
    note_classifiers(declared.classifiers, survey);
    for (const std::string& requirement : declared.requirements) note_requirement(requirement, survey);
    note_python_api(declared.python_api, survey);
  }
  for (const std::string& requirement : texts_of(files.pyproject("/build-system/requires"))) {
    note_requirement(requirement, survey);
    note_framework(survey, packaging::requirement_name(requirement));
  }
  survey.name_is_guess = survey.name.empty();
  if (survey.name_is_guess) survey.name = name_of_folder(files.folder());
}

void read_packages(const ProjectFiles& files, ProjectSurvey& survey) {
  const std::string namesake = packaging::normalize_name(survey.name);
  // A package may load its binary late or never, so the smoke test imports the binaries by name too.
  const Strings extension_modules = std::exchange(survey.imports, {});
  for (const std::string& folder : texts_of(files.pyproject("/tool/scikit-build/wheel/packages")))
    note_import(survey, fs::path(folder).filename().string());
  if (survey.imports.empty()) {
    for (const std::string& package : top_packages(files, namesake)) note_import(survey, package);
  }
  for (const std::string& module : extension_modules) note_import(survey, module);
  if (survey.imports.empty()) {
    for (const std::string& module : cmake_modules(files)) note_import(survey, module);
  }
  if (survey.imports.empty()) note_import(survey, namesake);
}

}  // namespace tebuild::adopt
