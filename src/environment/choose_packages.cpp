#include "tebuild/environment/choose_packages.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/embedded.hpp"
#include "tebuild/environment/lock_file.hpp"
#include "tebuild/environment/obstacles.hpp"
#include "tebuild/environment/toolkit.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::environment {
namespace {

/// The last entry of a table that starts at or below this CUDA, or else the first.
template <typename Entry>
const Entry& entry_for(const std::vector<Entry>& table, const std::string& cuda) {
  const Entry* found = &table.front();
  for (const Entry& entry : table) {
    if (!packaging::numbers_less(cuda, entry.from_cuda)) found = &entry;
  }
  return *found;
}

/// `index` is the command line's. The result has none where PyPI's build has the row's CUDA.
agent::FrameworkBuild framework_build(const FrameworkRow& row, const std::string& index) {
  const model::Target& target = row.target;
  model::Variables names = row.names;
  names["version"] = target.framework_version();
  const model::Framework& framework = target.framework();
  const bool takes_plugin =
      !framework.cuda_packages.empty() && names.contains("cuda") && names.at("cuda") != "cpu";
  agent::FrameworkBuild build{
      .specs = model::expand_all(takes_plugin ? framework.cuda_packages : framework.packages, names),
      .python = replace_all(target.python(), "t", "")};
  if (framework.index.empty()) return build;
  if (model::is_nightly(target.framework_version())) {
    build.index = join(model::nightly_indexes(target, index), " ");  // as uv takes several
    return build;
  }
  const std::string wanted =
      target.cuda().empty() ? target.values.get("cuda") : packaging::minor_version(target.cuda());
  if (row.pypi_cuda.empty() || wanted.empty() || packaging::has_version_prefix(row.pypi_cuda, wanted))
    return build;
  const model::Template& own = target.recipe->torch_index;
  build.index = index.empty() ? (own.empty() ? framework.index : own).expand_known(row.names)
                              : model::expand(index, row.names);
  return build;
}

/// Lock files of release 0.1.0 key the project's requirements by their text as it was written. Only that text
/// can migrate such a key. Returns "" if the lock file has none.
std::string former_key(const ImageInputs& inputs, const Part& part, const std::string& under_key) {
  if (inputs.lock == nullptr || !inputs.more_requirements.empty()) return "";
  Part written = part;
  written.requirements = expand_known(inputs.target.recipe->build_requirements, inputs.names);
  const std::string table = written.requirements.empty() ? inputs.pyproject.build_system_text : "";
  for (const std::string& text : {table, replace_all(table, "\r\n", "\n")}) {
    std::string former = lock_key(written, inputs.target.python(), under_key, text);
    if (inputs.lock->packages.contains(former)) return former;
  }
  return "";
}

/// The agent compiles the compiler wrapper's native programs for any arch but tebuild's own.
bool brings_wrapper_for(model::Arch arch) {
  const std::string client = fmt::format("docker/agent/compiler/native/{}/client", arch);
  return std::ranges::any_of(embedded_files(), [&](const EmbeddedFile& file) { return file.path == client; });
}

class PackageChooser {
 public:
  explicit PackageChooser(const ImageInputs& inputs)
      : inputs_(inputs),
        target_(inputs.target),
        recipe_(*target_.recipe),
        has_own_image_(!inputs.own_image().empty()),
        survey_(inputs.survey.value_or(agent::ImageSurvey{})),
        cuda_(target_.values.has("cuda") ? target_.nvcc() : survey_.cuda),
        toolkit_names_(toolkit().facts_of(inputs.arch)) {
    toolkit_names_["cuda"] = cuda_ + ".*";
    toolkit_names_["major"] = packaging::major_version(cuda_);
    toolkit_names_["cuda_minor"] = packaging::minor_version(cuda_);
    toolkit_names_["gcc_limit"] =
        (cuda_.empty() ? toolkit().gcc_limits.back() : entry_for(toolkit().gcc_limits, cuda_)).below;
  }

  Packages choose() {
    for (const Obstacle& obstacle : find_obstacles(target_, inputs_.names))
      refuse(obstacle.message, obstacle.fix);
    if (!has_own_image_) add_layer("tools", toolkit().layers.at("tools"));
    add_pythons();
    if (!target_.is_companion()) add_compiler();
    if (!recipe_.system_packages.empty()) add_layer("system", from_recipe(recipe_.system_packages));
    if (!target_.framework_version().empty() && survey_.framework.empty()) add_framework();
    if (!cuda_.empty()) add_cuda();
    add_requirements();
    add_shipping_parts();
    return std::move(chosen_);
  }

 private:
  [[noreturn]] void refuse(const std::string& why, const std::string& fix) const {
    throw FindingsError(
        {{.where = recipe_.where, .rule = "cannot-build", .message = target_.id + ": " + why, .fix = fix}});
  }

  Strings from_toolkit(const Strings& texts) const { return model::expand_all(texts, toolkit_names_); }

  Strings from_recipe(const model::Templates& texts) const { return expand_known(texts, inputs_.names); }

  void add(Part part, const std::string& under_key = "") {
    // The survey itself runs on the Python part, so that is chosen before the image is known.
    if (part.role != PartRole::python) part.glibc = image_glibc(inputs_);
    if (part.source != PartSource::debian) part.indexes = inputs_.indexes;
    chosen_.parts.push_back(locate(part, lock_key(part, target_.python(), under_key), inputs_.lock));
  }

  void add_layer(const std::string& name, const Strings& packages) {
    const std::string below = chosen_.layers.empty() ? "" : chosen_.layers.back().key;
    Layer layer{name, packages,
                fmt::format("debian-{}-{}-{}", name, inputs_.container_arch(),
                            agent::short_digest({below, packages}))};
    if (inputs_.lock != nullptr) layer.pins = inputs_.lock->pins_of(layer.key);
    chosen_.layers.push_back(layer);
  }

  void add_python(model::Arch arch) {
    const std::string version = replace_all(target_.python(), "t", "");
    const std::string abi = "cp" + replace_all(target_.python(), ".", "");
    add({PartRole::python,
         PartSource::conda,
         arch,
         {"python =" + version, fmt::format("python_abi {}.* *_{}", version, abi)}});
  }

  void add_pythons() {
    add_python(inputs_.arch);
    if (inputs_.arch == inputs_.engine_arch) return;
    // The same folder as a native row's Python. It installs packages and compiles their modules.
    add_python(inputs_.engine_arch);
    chosen_.parts.back().role = PartRole::native_python;
    add({.role = PartRole::emulator,
         .source = PartSource::debian,
         .arch = inputs_.engine_arch,
         .specs = from_toolkit(toolkit().emulator),
         .estimated_gb = 0.5,
         .emulates = name_of(inputs_.arch)});
  }

  bool nvcc_refuses_images_gcc() const {
    return !cuda_.empty() && !survey_.gcc.empty() &&
           packaging::numbers_less(entry_for(toolkit().gcc_limits, cuda_).nvcc_accepts,
                                   packaging::major_version(survey_.gcc));
  }

  void add_compiler() {
    if (has_own_image_) add({PartRole::ccache, PartSource::conda, inputs_.arch, {"ccache"}, true});
    if (inputs_.method == model::Method::cross && !brings_wrapper_for(inputs_.engine_arch))
      add_layer("wrapper-compiler", from_toolkit(toolkit().layers.at("native_compiler")));
    if (survey_.has_compiler && !nvcc_refuses_images_gcc()) return;
    const bool needs_old_glibc = packaging::numbers_less(replace_all(recipe_.manylinux, "_", "."),
                                                         toolkit().system_compiler_from_manylinux);
    if (needs_old_glibc || has_own_image_) {
      add({PartRole::compiler, PartSource::conda, inputs_.container_arch(),
           from_toolkit(toolkit().old_glibc_compiler), true, 1.0});
    } else {
      const char* layer = inputs_.method == model::Method::cross ? "cross_compiler" : "native_compiler";
      add_layer("compiler", from_toolkit(toolkit().layers.at(layer)));
    }
  }

  void add_framework() {
    const agent::FrameworkBuild build =
        framework_build({target_, inputs_.names, inputs_.pypi_cuda}, inputs_.framework_index);
    add({.role = PartRole::framework,
         .source = PartSource::pypi,
         .arch = inputs_.arch,
         .specs = build.specs,
         .estimated_gb = cuda_.empty() ? 1.0 : 6.5,
         .framework = &target_.framework(),
         .index = build.index});
  }

  void add_component(const std::string& entry, Part& libraries) const {
    const ComponentEntry wanted = parse_component(entry);
    const auto found = toolkit().components.find(wanted.name);
    if (found == toolkit().components.end()) return libraries.specs.push_back(entry);  // a <placeholder>
    const Toolkit::Component& component = found->second;
    if (contains(survey_.headers, component.header)) return;
    const std::string package =
        component.package.empty() ? "cuda-toolkit[" + wanted.name + "]=={cuda}" : component.package;
    const std::string spec = model::expand(package, toolkit_names_) + wanted.version;
    if (libraries.beside.empty()) {
      libraries.specs.push_back(spec);
    } else {
      libraries.unless_present[component.header] = spec;
    }
  }

  /// Returns the packages of the runtime.
  Strings add_nvcc() {
    if (!can_install_cuda(cuda_, inputs_.arch)) {
      if (has_own_image_ && !inputs_.survey) return {};  // only the row's own image can have it
      refuse(fmt::format("tebuild has no packages for CUDA {} on {}", cuda_, inputs_.arch),
             "give the row an `image` that has its nvcc");
    }
    const Toolkit::Cuda& entry = entry_for(toolkit().cuda, cuda_);
    add({PartRole::nvcc, parse_enum<PartSource>(entry.compiler_from).value(), inputs_.container_arch(),
         from_toolkit(entry.compiler), true, 0.6});
    return from_toolkit(entry.runtime);
  }

  void add_cuda() {
    Part libraries{.role = PartRole::cuda, .source = PartSource::pypi, .arch = inputs_.arch};
    if (survey_.cuda_home.empty()) libraries.specs = add_nvcc();
    Strings components = from_recipe(recipe_.cuda_components);
    // An extension is compiled against the very libraries that its framework will load.
    libraries.beside = chosen_.paths_of({PartRole::framework});
    if (!libraries.beside.empty()) {
      const Strings& included = target_.framework().cuda_components;
      components.insert(components.end(), included.begin(), included.end());
    }
    for (const std::string& entry : components) add_component(entry, libraries);
    for (const auto& [name, component] : toolkit().components) {
      if (!contains(components, name))
        libraries.exclude.insert(libraries.exclude.end(), component.only_if_named.begin(),
                                 component.only_if_named.end());
    }
    if (!components.empty()) {
      for (const FrameworkRow& user : inputs_.users)
        libraries.fit.push_back(framework_build(user, inputs_.framework_index));
    }
    libraries.estimated_gb = 0.1 + 0.4 * static_cast<double>(libraries.specs.size());
    add(libraries, framework_key());
  }

  std::string framework_key() const {
    const Part* framework = chosen_.find(PartRole::framework);
    return framework == nullptr ? "" : framework->key;
  }

  void add_requirements() {
    // The file's list replaces the project's, which may ask for a whole other framework.
    Strings declared = from_recipe(recipe_.build_requirements);
    for (const std::string& requirement :
         declared.empty() ? inputs_.pyproject.build_requirements : Strings()) {
      if (!packaging::parse_requirement(requirement))
        refuse(fmt::format("pyproject.toml: \"{}\" is not a valid requirement", printable(requirement)),
               "correct `[build-system] requires`, or set `build_requires`");
      declared.push_back(requirement);
    }
    declared.insert(declared.end(), inputs_.more_requirements.begin(), inputs_.more_requirements.end());
    Part common{.source = PartSource::pypi};
    for (const std::string& text : declared) {
      const std::optional<packaging::Requirement> requirement = packaging::parse_requirement(text);
      common.requirements.push_back(requirement ? to_string(*requirement) : text);
    }
    std::ranges::sort(common.requirements);

    Part tools = common;
    tools.role = PartRole::tools;
    tools.arch = inputs_.container_arch();
    tools.specs = toolkit().build_tools;
    tools.has_compiler = true;
    tools.estimated_gb = 0.1;
    Part others = common;
    others.role = PartRole::requirements;
    others.arch = inputs_.arch;
    others.specs = toolkit().default_requirements;
    others.exclude = {"cmake", "ninja"};
    others.over = chosen_.paths_of({PartRole::framework});
    exclude_framework(target_, others);
    for (const std::string& requirement : declared) {
      const bool is_native = contains(toolkit().native_tools, packaging::requirement_name(requirement));
      (is_native ? tools : others).project_specs.push_back(requirement);
    }
    tools.key_in_lock = former_key(inputs_, tools, "");
    others.key_in_lock = former_key(inputs_, others, framework_key());
    add(tools);
    add(others, framework_key());
  }

  /// Neither is visible to a smoke test, so a library that was not bundled fails there.
  void add_shipping_parts() {
    if (Strings specs = from_recipe(recipe_.shipping.libraries); !specs.empty()) {
      specs.insert(specs.end(), toolkit().beside_libraries.begin(), toolkit().beside_libraries.end());
      const std::string glibc = replace_all(recipe_.manylinux, "_", ".");
      add({.role = PartRole::libraries,
           .arch = inputs_.arch,
           .specs = specs,
           .has_compiler = true,
           .glibc = glibc},
          glibc);
    }
    if (recipe_.shipping.repairs_binaries()) add_repair_tools();
  }

  /// With a Python of their own, since the row's may be too old for auditwheel, or of another arch.
  void add_repair_tools() {
    const Toolkit::RepairTools& tools = toolkit().repair_tools;
    const model::Arch arch = inputs_.container_arch();
    Part programs{PartRole::repair, PartSource::conda, arch, {"python =" + tools.python}, true};
    Part packages{PartRole::repair_packages, PartSource::pypi, arch, tools.packages, true, 0.01};
    packages.python = tools.python;
    const bool is_from_conda = toolkit().facts_of(arch).at("patchelf_from") == name_of(PartSource::conda);
    (is_from_conda ? programs : packages).specs.push_back(tools.patchelf);
    add(programs);
    add(packages);
  }

  const ImageInputs& inputs_;
  const model::Target& target_;
  const model::Recipe& recipe_;
  bool has_own_image_;
  agent::ImageSurvey survey_;
  std::string cuda_;  // nvcc takes only the runtime headers of its own version, so both have this one
  model::Variables toolkit_names_;
  Packages chosen_;
};

}  // namespace

Packages choose_packages(const ImageInputs& inputs) { return PackageChooser(inputs).choose(); }

void exclude_framework(const model::Target& target, Part& part) {
  if (target.framework_version().empty()) return;
  for (const std::string& package : target.framework().packages)
    part.exclude.push_back(packaging::requirement_name(package));
}

std::string image_glibc(const ImageInputs& inputs) {
  const std::string glibc = inputs.survey ? inputs.survey->glibc : "";
  return !glibc.empty() && packaging::numbers_less(glibc, toolkit().base.glibc) ? glibc : "";
}

Layer installer_layer() { return {"installer", toolkit().layers.at("installer")}; }

Part installer_part(model::Arch arch) {
  const Part part{PartRole::installer, PartSource::pip, arch, toolkit().installer};
  return locate(part, lock_key(part, "", ""));
}

Part renderer_part(model::Arch arch) {
  const Part part{PartRole::renderer, PartSource::pip, arch, toolkit().description_renderer};
  return locate(part, lock_key(part, "", ""));
}

}  // namespace tebuild::environment
