#include "tebuild/model/placeholders.hpp"

#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::model {
namespace {

using MaybeText = std::optional<std::string>;

std::string cuda_variant(const std::string& cuda) {
  return cuda == "cpu" ? cuda : "cu" + replace_all(packaging::minor_version(cuda), ".", "");
}

MaybeText from_python(const std::string& python, std::string_view name) {
  const std::string tag = "cp" + replace_all(packaging::minor_version(python), ".", "");
  return name == "abi_tag" && python.ends_with('t') ? tag + "t" : tag;
}

MaybeText from_cuda(const std::string& cuda, std::string_view name) {
  if (name == "cuda_tag" || cuda == "cpu") return cuda_variant(cuda);
  return name == "cuda_major" ? packaging::major_version(cuda) : packaging::minor_version(cuda);
}

MaybeText from_framework(const Framework& framework, const Tuple& tuple, std::string_view name) {
  const std::string* version = tuple.find(framework.name);
  if (version == nullptr) return std::nullopt;
  if (name == framework.placeholders.at("minor")) return packaging::minor_version(*version);
  if (name != framework.placeholders.at("full")) return std::nullopt;
  const bool has_variants = !framework.index.empty();
  return packaging::with_patch(*version) +
         (has_variants && tuple.has("cuda") ? "+" + cuda_variant(tuple.get("cuda")) : "");
}

MaybeText ngc_release(const std::string& image) {
  constexpr std::string_view repository = "nvidia/pytorch:";
  const std::size_t start = image.find(repository);
  if (start == std::string::npos) return std::nullopt;
  return packaging::minor_version(std::string_view(image).substr(start + repository.size()));
}

}  // namespace

const Strings& tuple_placeholders() {
  static const Strings names = [] {
    Strings all = {"python_tag", "abi_tag", "cuda_major", "cuda_minor", "cuda_tag", "CXX11_ABI", "sm", "ngc"};
    for (const Framework& framework : frameworks()) {
      for (const auto& [precision, name] : framework.placeholders) all.push_back(name);
    }
    return all;
  }();
  return names;
}

const Strings& recipe_placeholders() {
  static const Strings names = {"id",   "wheel",        "runner",       "project", "package", "version",
                                "jobs", "nvcc_threads", "platform_tag", "date",    "commit"};
  return names;
}

MaybeText tuple_placeholder(const Tuple& tuple, std::string_view name, std::optional<bool> cxx11_abi) {
  if (const std::string* own = tuple.find(name)) return *own;
  if (name == "sm") return "";
  if (name == "ngc") return ngc_release(tuple.get("image"));
  if (name == "CXX11_ABI") return cxx11_abi.value_or(true) ? "TRUE" : "FALSE";
  const std::string* python = tuple.find("python");
  if (python != nullptr && (name == "python_tag" || name == "abi_tag")) return from_python(*python, name);
  const std::string* cuda = tuple.find("cuda");
  if (cuda != nullptr && (name == "cuda_major" || name == "cuda_minor" || name == "cuda_tag"))
    return from_cuda(*cuda, name);
  for (const Framework& framework : frameworks()) {
    if (MaybeText value = from_framework(framework, tuple, name)) return value;
  }
  return std::nullopt;
}

MaybeText placeholder(const Project& project, const Target& target, std::string_view name) {
  if (name == "id") return target.id;
  if (name == "runner") return target.runner;
  if (name == "wheel") return target.recipe ? MaybeText(target.recipe->name) : std::nullopt;
  if (name == "package" && target.recipe && !target.recipe->package.empty()) {
    return target.recipe->package.try_expand([&](std::string_view inner) {
      return inner == "package" ? project.name : placeholder(project, target, inner).value_or("");
    });
  }
  // Names and most build systems cannot take +PTX. The compiler wrapper adds that code.
  if (name == "sm" && target.recipe) return replace_all(target.values.get("sm"), "+PTX", "");
  if (name == "abi_tag" && target.shares_python() && !target.values.has(name)) return "abi3";
  if (MaybeText value = tuple_placeholder(target.values, name, target.cxx11_abi)) return value;
  if (name == "project" || name == "package") return project.name;
  if (name == "date" || name == "commit")
    return target.recipe ? lookup_in(target.recipe->settled)(name) : std::nullopt;
  if (!target.python().empty() && (name == "python_tag" || name == "abi_tag")) {
    if (target.recipe->kind != WheelKind::extension) return name == "python_tag" ? "py3" : "none";
    return from_python(target.python(), name);
  }
  return std::nullopt;
}

Variables placeholders(const Project& project, const Target& target) {
  Variables values = target.values.variables();
  for (const Strings* names : {&tuple_placeholders(), &recipe_placeholders()}) {
    for (const std::string& name : *names) {
      if (MaybeText value = placeholder(project, target, name)) values[name] = std::move(*value);
    }
  }
  return values;
}

std::optional<Phase> phase_of(const Project& project, const Target& target, std::string_view name) {
  if (placeholder(project, target, name)) return Phase::row;
  if (name == "version" || name == "arch") return Phase::image;
  if (name == "jobs" || name == "nvcc_threads") return Phase::build;
  if (name == "platform_tag") return Phase::built;
  if (!target.values.has("image") || target.recipe->kind != WheelKind::extension) return std::nullopt;
  const Tuple of_any_image({{"python", "0"}, {"cuda", "0"}, {target.framework().name, "0"}});
  return tuple_placeholder(of_any_image, name) ? std::optional(Phase::image) : std::nullopt;
}

void add_image_placeholders(const Tuple& found, Variables& values) {
  values.insert(found.entries().begin(), found.entries().end());
  for (const std::string& name : tuple_placeholders()) {
    if (MaybeText value = tuple_placeholder(found, name)) values.emplace(name, std::move(*value));
  }
}

Lookup lookup_in(const Project& project, const Target& target) {
  return [&](std::string_view name) { return placeholder(project, target, name); };
}

std::string expand_loosely(const Template& text, const Project& project, const Target& target) {
  return text.expand_known(lookup_in(project, target));
}

std::string source_of(const Project& project, const Target& target) {
  const Template& own = target.recipe->source;
  const std::string named = expand_loosely(own.empty() ? project.source : own, project, target);
  return named.starts_with("pypi:") ? named : (project.folder / named).lexically_normal().string();
}

}  // namespace tebuild::model
