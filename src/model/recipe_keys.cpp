#include "tebuild/model/recipe_keys.hpp"

namespace tebuild::model {
namespace {

template <auto... Path>
RecipeField own(Recipe& recipe) {
  return &(recipe.*....*Path);
}
template <auto Member>
constexpr auto shipping = own<&Recipe::shipping, Member>;
template <auto Member>
constexpr auto test = own<&Recipe::test, Member>;

}  // namespace

const std::vector<RecipeKey>& recipe_keys() {
  using enum TakenBy;
  using enum Merge;
  using enum Phase;
  using enum Affects;
  // clang-format off
  static const std::vector<RecipeKey> keys = {
      {"package", own<&Recipe::package>, types::package, all, replace, image, wheel,
       "The distribution's name. A wheel that is built under another is renamed"},
      {"asset", own<&Recipe::asset>, types::asset, all, replace, built, wheel,
       "The file's name on the release. Default: its installable name"},
      {"local_version", own<&Recipe::local_version>, types::local_version, all, replace, image, wheel,
       "Added after a `+`, in the file name and in METADATA"},
      {"dev_version", own<&Recipe::dev_version>, types::dev_version, wheels, replace, row, wheel,
       "A number, such as `{date}`, that makes the version `1.2.0.devN`"},
      {"variant", own<&Recipe::variant>, types::variant_label, compiled, replace, row, wheel,
       "Makes it a wheel variant with this label. An empty one leaves it plain"},
      {"manylinux", own<&Recipe::manylinux>, types::manylinux, all, replace, row, wheel,
       "The ceiling for glibc and libstdc++ symbols. Default: `2_35` for an extension, else `2_28`"},
      {"source", own<&Recipe::source>, types::source, all, replace, row, wheel,
       "A folder, an sdist or `pypi:NAME==VERSION`, instead of the project's"},
      {"directory", own<&Recipe::directory>, types::directory, all, replace, image, wheel,
       "Where `setup.py` or `pyproject.toml` is in a checkout"},
      {"patches", own<&Recipe::patches>, types::text, all, add, row, wheel,
       "Patch files, from the release file's folder, to apply to the copy of the source"},
      {"prebuilt", own<&Recipe::prebuilt>, types::prebuilt, all, replace, image, process,
       "A wheel file or a requirement to use instead of building. It is never published"},
      {"python", own<&Recipe::build_python>, types::python, all, replace, row, wheel,
       "The Python that builds a row without one. Default: `3.12`"},
      {"framework", own<&Recipe::framework>, types::framework, all, replace, row, wheel,
       "What to build against. The row's key of that name gives its version"},
      {"nvcc", own<&Recipe::nvcc>, types::nvcc, all, replace, row, wheel,
       "A later minor of the row's CUDA to compile with, such as `13.2`"},
      {"cuda_components", own<&Recipe::cuda_components>, types::text, all, pins, image, wheel,
       "CUDA libraries beside the compiler and runtime: `[cublas, cudnn==9.*]`"},
      {"build_requires", own<&Recipe::build_requirements>, types::requirement, all, pins, image, wheel,
       "The build's requirements, instead of those of `[build-system]`"},
      {"system_packages", own<&Recipe::system_packages>, types::debian_package, all, add, image, wheel,
       "The Debian packages that the build needs"},
      {"env", own<&Recipe::env>, types::variable, all, add, build, wheel,
       "The build's environment"},
      {"checkout_env", own<&Recipe::checkout_env>, types::variable, all, add, build, wheel,
       "More environment, left out when the source is an sdist"},
      {"config_settings", own<&Recipe::config_settings>, types::config_setting, all, add, build, wheel,
       "Settings for the PEP 517 backend"},
      {"precompile", own<&Recipe::precompile>, types::text, all, add, build, process,
       "Headers to precompile: `[torch/extension.h]`"},
      {"before_build", own<&Recipe::before_build>, types::text, all, replace, build, wheel,
       "Commands for the build container, each a list of arguments"},
      {"after_build", own<&Recipe::after_build>, types::text, all, replace, build, wheel,
       "As `before_build`. `TEBUILD_BUILT_FILE` names what was built"},
      {"downloads", own<&Recipe::downloads>, types::download, all, add, image, wheel,
       "Files or archives that the build needs, each with `url`, `sha256` and perhaps `to`"},
      {"downloader", own<&Recipe::downloader>, types::variable, compiled, replace, row, process,
       "Checks that setup.py asks for `asset`, without the variables of `{unset: [VARIABLE…]}`"},
      {"slices", own<&Recipe::slices>, types::slices, all, replace, row, process,
       "Spreads the compilation over this many jobs, up to 256, or `auto`"},
      {"force_gencode", own<&Recipe::force_gencode>, types::boolean, all, replace, build, wheel,
       "Replaces the project's own `-gencode` flags with the row's `sm`"},
      {"assume_gpu", own<&Recipe::assume_gpu>, types::boolean, all, replace, build, wheel,
       "Answers a `setup.py` that asks torch for a GPU as if the row's newest were there"},
      {"network", own<&Recipe::network>, types::boolean, all, replace, row, process,
       "Lets the build use the network"},
      {"method", own<&Recipe::method>, types::enumeration<Method>, all, replace, row, process,
       "How to build for another arch than the engine's. Default: `cross`"},
      {"torch_index", own<&Recipe::torch_index>, types::text, all, replace, image, process,
       "The index for a torch whose PyPI build has another CUDA. Default: PyTorch's"},
      {"publish_to", own<&Recipe::publish_to>, types::destination, all, replace, row, process,
       "Where it is published. Default: `github`. `[]` only builds and tests it"},
      {"waive", own<&Recipe::waive>, types::text, all, add, row, process,
       "Rules that do not apply to it, or with `{rule: R, match: [PATTERN]}` to some symbols or files"},
      {"shared_by", own<&Recipe::shared_by>, types::shared_key, extensions, replace, row, wheel,
       "One wheel serves the tuples that differ only in these keys"},

      {"platform", shipping<&Shipping::platform>, types::enumeration<PlatformKind>, compiled, replace, row, wheel,
       "`manylinux` tags the wheel with the oldest level that its binaries allow"},
      {"libraries", shipping<&Shipping::libraries>, types::conda_package, compiled, pins, image, wheel,
       "Native libraries from conda-forge: `[libpng]`"},
      {"bundle", shipping<&Shipping::bundle>, types::soname, compiled, add, image, wheel,
       "`true` copies the libraries that it needs into the wheel, and `{exclude: [SONAME…]}` all but those"},
      {"cuda_runtime", shipping<&Shipping::cuda_runtime>, types::enumeration<CudaRuntime>, compiled, replace, row, wheel,
       "`pip` requires the NVIDIA packages that it needs, and points its RPATH at them"},
      {"pin_torch", shipping<&Shipping::pin_framework>, types::boolean, compiled, replace, row, wheel,
       "Requires the versions of its framework that its binaries work with"},
      {"requires", shipping<&Shipping::requirements>, types::requirement, wheels, pins, built, wheel,
       "More requirements of the wheel. Each replaces the project's own for that package"},
      {"strip", shipping<&Shipping::strip>, types::boolean, compiled, replace, row, wheel,
       "Removes debug data"},
      {"debug_symbols", shipping<&Shipping::debug_symbols>, types::boolean, compiled, replace, row, process,
       "Keeps what `strip` removes, as an archive that is published beside the wheel"},
      {"compress", shipping<&Shipping::compress>, types::enumeration<Compression>, compiled, replace, row, wheel,
       "`size` compresses GPU code. It needs CUDA 12.8"},
      {"max_size", shipping<&Shipping::max_size>, types::size, all, replace, row, process,
       "Fails above this size: `100MiB`"},

      {"test.imports", test<&SmokeTest::imports>, types::text, all, add, built, process,
       "The modules that the smoke test imports"},
      {"test.requires", test<&SmokeTest::requirements>, types::requirement, all, pins, built, process,
       "Installed beside the wheels for the tests"},
      {"test.env", test<&SmokeTest::env>, types::variable, all, add, built, process,
       "The tests' environment"},
      {"test.optional", test<&SmokeTest::optional>, types::text, all, add, row, process,
       "Binaries that need not load: their paths in the wheel, with `*` and `?`"},
      {"test.command", test<&SmokeTest::commands>, types::text, all, replace, built, process,
       "Commands that run beside the project's test files, with no GPU"},
      {"test.gpu_command", test<&SmokeTest::gpu_command>, types::text, all, replace, built, process,
       "One command's arguments. It runs only where there is a GPU"},
      {"test.runners", test<&SmokeTest::runners>, types::text, compiled, replace, row, process,
       "Cases, as in `runners`. Each one that matches a row is a GPU test that publishing requires"},
  };
  // clang-format on
  return keys;
}

bool RecipeKey::is_taken_by(WheelKind kind) const {
  if (kind == WheelKind::sdist) return taken_by == TakenBy::all;
  if (kind == WheelKind::pure) return taken_by <= TakenBy::wheels;
  return kind == WheelKind::extension || taken_by != TakenBy::extensions;
}

}  // namespace tebuild::model
