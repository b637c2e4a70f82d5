#include <algorithm>
#include <iterator>
#include <utility>

#include "tebuild/adopt/readers.hpp"
#include "tebuild/agent/setting_names.hpp"
#include "tebuild/base/ini.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/source/git.hpp"
#include "tebuild/sys/url.hpp"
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
    const Tokens given = setup.argument(call, "options");
    const bool is_certain = std::ranges::none_of(given, [](const Token& token) { return token.is("if"); });
    const Strings options = is_certain ? strings_in(given) : Strings();
    const auto limited = std::ranges::find(options, "py_limited_api");
    if (options.end() - limited > 1) declared.python_api = limited[1];
  }
  if (declared.requirements.empty() && contains(files.text_of("setup.py"), "requirements.txt"))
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
  Strings command = {"config", "--get", "remote.origin.url"};
  // git reads a file that it is given even in another user's checkout.
  if (files.has(".git/config")) command.insert(command.begin() + 1, "--file=.git/config");
  if (!files.has(".git/config") && checkout_of(files.folder()).empty()) return {};
  return {.urls = {source::run_git(files.folder(), command).out}};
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
  const Strings words = agent::words_of(package);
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

}  // namespace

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

void note_python_api(const std::string& api, ProjectSurvey& survey) {
  if (api.starts_with("py")) survey.python_abi = PythonAbi::none;
  if (!api.starts_with("cp3")) return;
  survey.python_abi = PythonAbi::stable;
  if (api != "cp3") note_range(survey.python, ">=" + model::canonical("python", api).text);
}

void read_metadata(const ProjectFiles& files, ProjectSurvey& survey) {
  for (const auto& [read, origin] :
       std::initializer_list<std::pair<Declared (*)(const ProjectFiles&), const char*>>{
           {&from_git, "git's origin"},
           {&from_pkg_info, "PKG-INFO"},
           {&from_pyproject, "pyproject.toml"},
           {&from_setup_cfg, "setup.cfg"},
           {&from_setup_call, "setup.py"},
           {&from_meson, "meson.build"}}) {
    const Declared declared = read(files);
    if (survey.name.empty() && packaging::is_distribution_name(declared.name)) {
      survey.name = declared.name;
      survey.name_origin = std::string("from ") + origin;
    }
    for (const std::string& url : declared.urls) {
      if (!survey.repository.empty()) break;
      survey.repository = repository_in(url);
      survey.repository_origin = std::string("from ") + origin;
    }
    note_range(survey.python, declared.requires_python);
    note_classifiers(declared.classifiers, survey);
    for (const std::string& requirement : declared.requirements) note_requirement(requirement, survey);
    note_python_api(declared.python_api, survey);
  }
  survey.declared_requirements = texts_of(files.pyproject("/build-system/requires"));
  for (const std::string& requirement : survey.declared_requirements) {
    note_requirement(requirement, survey);
    note_framework(survey, packaging::requirement_name(requirement));
  }
  if (!survey.name.empty()) return;
  survey.name = name_of_folder(survey.layout.top);
  survey.name_origin = "guess: the folder's name";
}

void read_packages(const ProjectFiles& files, ProjectSurvey& survey) {
  const std::string namesake = packaging::normalize_name(survey.name);
  Strings packages;
  for (const std::string& folder : texts_of(files.pyproject("/tool/scikit-build/wheel/packages")))
    packages.push_back(fs::path(folder).filename().string());
  // The smoke test finds the extension modules by itself, so they count only where there is no package.
  for (Strings modules : {packages, top_packages(files, namesake), survey.imports, Strings{namesake}}) {
    std::erase_if(modules, [](const std::string& module) {
      return module.empty() || contains(module, "-") || !sys::is_plain_name(module);
    });
    survey.imports = modules;
    if (!modules.empty()) return;
  }
}

}  // namespace tebuild::adopt
