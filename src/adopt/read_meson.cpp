#include <fmt/core.h>

#include "tebuild/adopt/cuda_names.hpp"
#include "tebuild/adopt/readers.hpp"
#include "tebuild/model/spelling.hpp"

namespace tebuild::adopt {
namespace {

void read_meson_options(const ProjectFiles& files, const Script& script, ProjectSurvey& survey) {
  const std::string given = join(texts_of(files.pyproject("/tool/meson-python/args/setup")), " ");
  for (const Call& call : script.calls()) {
    const std::string name = literal(script.argument(call, "", 0));
    if (call.name != "option" || !is_cuda_switch(name) || !model::is_identifier(name) ||
        contains(given, "-D" + name + "="))
      continue;
    const std::string type = literal(script.argument(call, "type"));
    const Tokens value = script.argument(call, "value");
    const bool is_off =
        type == "feature" ? literal(value) != "enabled" : !value.empty() && value[0].is("false");
    if (!is_off) continue;
    survey.config_settings.emplace(
        "setup-args", Setting{fmt::format("-D{}={}", name, type == "feature" ? "enabled" : "true"),
                              fmt::format("guess: turns CUDA on ({})", script.place_of(*call.start)), true});
  }
}

void read_meson_call(const Script& script, const Call& call, ProjectSurvey& survey) {
  const Strings texts = strings_in(call.arguments);
  if (texts.empty()) return;
  if ((call.name == "project" || call.name == "add_languages") && contains(texts, "cuda"))
    survey.uses_cuda = true;
  if (call.name == "find_library" || call.name == "dependency") note_component(survey, texts[0]);
  if (call.name == "dependency" && texts[0] == "cuda") {
    survey.uses_cuda = true;
    for (const std::string& module : strings_in(script.argument(call, "modules")))
      note_component(survey, module);
    for (const std::string& range : strings_in(script.argument(call, "version")))
      note_range(survey.cuda, range);
  }
  if (call.name == "nvcc_arch_flags")
    note_gpus(survey, gpus_in_list(join(texts, ";")), script.place_of(*call.start));
  if (call.name == "extension_module") {
    const std::string package = replace_all(literal(script.argument(call, "subdir")), "/", ".");
    const std::string name = literal(script.argument(call, "", 0));
    if (!name.empty()) note_import(survey, package.empty() ? name : package + "." + name);
  }
}

}  // namespace

void read_meson(const ProjectFiles& files, ProjectSurvey& survey) {
  survey.compiles = has_native_sources(files);
  for (const fs::path& file : files.all()) {
    if (file == "meson.options" || file == "meson_options.txt")
      read_meson_options(files, files.script(file), survey);
    if (file.filename() != "meson.build" || is_vendored(file)) continue;
    const Script script = files.script(file);
    for (const Call& call : script.calls()) read_meson_call(script, call, survey);
    for (const Token& token : script.tokens()) note_flags(survey, script, token);
  }
  if (survey.ignores_sm.empty()) survey.ignores_sm = "meson has no variable for GPUs";
}

}  // namespace tebuild::adopt
