#include "tebuild/adopt/project_survey.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tebuild/base/embedded.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::adopt {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t largest_source = 4 << 20;
constexpr std::string_view word_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

std::string text_of(const fs::path& file) {
  return fs::is_regular_file(file) && fs::file_size(file) <= largest_source ? sys::read_file(file) : "";
}

/// The word that starts the text, which may also hold the characters of `more`.
std::string leading_word(std::string_view text, std::string_view more = "") {
  return std::string(text.substr(0, text.find_first_not_of(std::string(word_characters).append(more))));
}

/// What follows `KEY =` or `KEY:`, at each place where it does.
std::vector<std::string_view> assignments(std::string_view text, std::string_view key) {
  std::vector<std::string_view> found;
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view rest = trim(text.substr(at + key.size()));
    const bool whole_word = at == 0 || word_characters.find(text[at - 1]) == std::string_view::npos;
    if (whole_word && (rest.starts_with('=') || rest.starts_with(':'))) found.push_back(trim(rest.substr(1)));
  }
  return found;
}

bool starts_with_quote(std::string_view text) { return text.starts_with('"') || text.starts_with('\''); }

/// Less what stands in brackets, such as the names of authors and of extension modules.
std::string outermost(std::string_view text) {
  std::string kept;
  int depth = 0;
  for (const char c : text) {
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (depth <= 0) kept += c;
    if (c == ')' || c == ']' || c == '}') --depth;
  }
  return kept;
}

/// The first `name` after `start`. In Python it may be a constant that is set elsewhere in the file.
std::string name_after(std::string_view text, std::string_view start) {
  if (text.rfind(start) == std::string_view::npos) return {};
  const std::string rest = outermost(text.substr(text.rfind(start) + start.size()));
  const auto values = assignments(rest, "name");
  if (values.empty()) return {};
  if (starts_with_quote(values.front())) return leading_word(values.front().substr(1), ".-");
  std::string word = leading_word(values.front(), ".-");
  if (start.starts_with('[') || word.empty()) return word;
  for (const std::string_view value : assignments(text, word)) {
    if (starts_with_quote(value)) return leading_word(value.substr(1), ".-");
  }
  return {};
}

std::string name_of(const fs::path& folder, const std::string& setup, const std::string& pyproject) {
  const std::string metadata = text_of(folder / "PKG-INFO");
  const auto in_metadata = assignments(metadata, "Name");
  for (const std::string& name :
       {in_metadata.empty() ? "" : leading_word(in_metadata.front(), ".-"),
        name_after(pyproject, "[project]"), name_after(text_of(folder / "setup.cfg"), "[metadata]"),
        name_after(setup, "setup("), leading_word(fs::canonical(folder).filename().string(), ".-")}) {
    if (!name.empty()) return name;
  }
  return "project";
}

/// Only from where a project states its own address: comments link to other projects too.
std::string repository_of(const std::string& text) {
  for (const char* key : {"url", "Repository", "repository", "Source", "Homepage", "homepage"}) {
    for (const std::string_view value : assignments(text, key)) {
      const std::string_view line = value.substr(0, value.find('\n'));
      const std::size_t host = line.find("github.com");
      if (host == std::string_view::npos) continue;
      Strings path = split(leading_word(line.substr(std::min(host + 11, line.size())), "./-"), '/');
      if (path.size() < 2 || path[1].empty()) continue;
      if (path[1].ends_with(".git")) path[1].resize(path[1].size() - 4);
      return path[0] + "/" + path[1];
    }
  }
  return {};
}

bool is_beside_the_point(const fs::path& folder) {
  static const Strings names = {"bench", "benchmarks", "build",   "build_tools", "csrc",  "dist",  "doc",
                                "docs",  "examples",   "scripts", "test",        "tests", "tools", "utils"};
  const std::string name = folder.filename().string();
  return name.starts_with('.') || contains(names, name) || fs::exists(folder / "pyvenv.cfg");
}

Strings packages_in(const fs::path& folder) {
  Strings packages;
  for (const fs::path& top : {folder, folder / "src", folder / "python"}) {
    if (!fs::is_directory(top) || fs::exists(top / "__init__.py")) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(top)) {
      const std::string name = entry.path().filename().string();
      if (fs::exists(entry.path() / "__init__.py") && !is_beside_the_point(entry) &&
          leading_word(name) == name)
        packages.push_back(name);
    }
  }
  std::sort(packages.begin(), packages.end());
  return packages;
}

/// A package may load its binary late or never, so the smoke test imports the binaries by name too.
void add_extension_modules(std::string_view setup, Strings& imports) {
  constexpr std::string_view call = "Extension(";
  for (std::size_t at = setup.find(call); at != std::string_view::npos; at = setup.find(call, at + 1)) {
    std::string_view first = trim(setup.substr(at + call.size()));
    if (first.starts_with("name") && !assignments(first, "name").empty())
      first = assignments(first, "name").front();
    const std::string name = starts_with_quote(first) ? leading_word(first.substr(1), ".") : "";
    if (!name.empty() && starts_with_quote(first.substr(name.size() + 1)) && !contains(imports, name))
      imports.push_back(name);
  }
}

void read_sources(const fs::path& folder, const nlohmann::json& components, ProjectSurvey& survey) {
  static const Strings suffixes = {".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".h", ".hpp"};
  static const Strings vendored = {"3rdparty", "cutlass", "extern", "external", "third_party", "vendor"};
  std::set<std::string> used;
  auto entry = fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied);
  for (; entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    const std::string name = path.filename().string();
    if ((name != "csrc" && name != "utils" && entry->is_directory() && is_beside_the_point(path)) ||
        contains(vendored, name))
      entry.disable_recursion_pending();
    if (!contains(suffixes, path.extension().string())) continue;
    const std::string text = text_of(path);
    survey.has_kernels = survey.has_kernels || path.extension() == ".cu";
    for (const auto& [component, facts] : components.items()) {
      const std::string header = facts.at("header");
      if (contains(text, "<" + header + ">") || contains(text, "\"" + header + "\"")) used.insert(component);
    }
  }
  survey.cuda_components.assign(used.begin(), used.end());
}

/// Such a setup.py downloads a published wheel unless one of these tells it to compile.
void add_force_build_variables(const std::string& setup, ProjectSurvey& survey) {
  for (const std::string& line : split(setup, '\n')) {
    for (const std::string& piece : split(replace_all(line, "'", "\""), '"')) {
      if (piece.ends_with("FORCE_BUILD") && leading_word(piece) == piece && contains(line, "env"))
        survey.env[piece] = contains(line, "TRUE") ? "TRUE" : "1";
    }
  }
}

}  // namespace

ProjectSurvey survey_project(const fs::path& folder) {
  const std::string setup = text_of(folder / "setup.py");
  const std::string pyproject = text_of(folder / "pyproject.toml");
  const std::string cmake = text_of(folder / "CMakeLists.txt");
  ProjectSurvey survey{
      .has_build_file = fs::exists(folder / "setup.py") || fs::exists(folder / "pyproject.toml"),
      .name = name_of(folder, setup, pyproject),
      .repository = repository_of(text_of(folder / ".git/config") + pyproject + setup),
      .uses_torch = contains(setup, "cpp_extension") || contains(setup, "import torch") ||
                    contains(cmake, "find_package(Torch"),
      .imports = packages_in(folder)};
  read_sources(folder, nlohmann::json::parse(embedded_file("data/toolkit.json")).at("components"), survey);
  survey.uses_cuda = survey.has_kernels || !survey.cuda_components.empty() ||
                     contains(setup, "CUDAExtension") || contains(cmake, "CUDA");
  survey.fixes_gpu_targets = contains(setup + cmake, "gencode") || contains(setup + cmake, "arch=sm_") ||
                             contains(cmake + pyproject, "CUDA_ARCHITECTURES");
  if (contains(setup, "cxx11abi"))
    survey.torch_in_asset_name =
        contains(setup, "= f\"{torch.__version__}\"") ? "{torch_full}" : "{torch_minor}";
  const std::string namesake = replace_all(lowercase(survey.name), "-", "_");
  if (contains(survey.imports, namesake)) survey.imports = {namesake};
  add_extension_modules(setup, survey.imports);
  if (survey.imports.empty()) survey.imports = {namesake};
  // torch's libraries are found only once torch is loaded.
  if (survey.uses_torch) survey.imports.insert(survey.imports.begin(), "torch");
  add_force_build_variables(setup, survey);
  for (const std::string tool : {"Cython", "numpy", "psutil", "pybind11"}) {
    const bool imported = contains(setup, "import " + tool) || contains(setup, "from " + tool);
    if (imported && !contains(pyproject, "[build-system]")) survey.build_requirements.push_back(tool);
  }
  return survey;
}

}  // namespace tebuild::adopt
