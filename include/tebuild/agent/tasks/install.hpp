#pragma once

#include "tebuild/agent/tasks/common.hpp"

/// The records of the tasks that look at an image, download or install.
namespace tebuild::agent {

/// One published build of a framework.
struct FrameworkBuild {
  Strings specs;
  std::string index;   // "" for PyPI
  std::string python;  // a version that it exists for
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FrameworkBuild, specs, index, python)

/// A folder of packages to install in the store. See environment::Part.
struct PartRequest {
  std::string name;
  std::string source;
  Arch arch = Arch::x86_64;
  std::string path;
  Strings specs;
  Strings pins;  // replace `specs`
  std::uint64_t estimated_size = 0;
  std::string conda_platform;
  std::string emulates;
  std::string index;
  std::string python;  // the version that the packages of an index are for
  Strings exclude;
  Variables unless_present;  // header → spec, wanted unless a part of `beside` has it in such a version
  Strings beside;
  Strings over;            // parts whose packages are not installed again
  Strings fixed_prefixes;  // of the pins in `over` that must stay as they are
  Strings overrides;       // specs that hold whatever those parts ask for
  Strings prefer;          // parts whose versions are preferred
  FrameworkProbe probe;
  std::vector<FrameworkBuild> fit;  // no package of `fitted` may be newer than what one of these brings
  Strings fitted;                   // patterns
  std::string glibc;                // where it is older than the request's
  std::string indexes;  // differs for other Python indexes, whose files may differ under equal names
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PartRequest, name, source, arch, path, specs, pins, estimated_size,
                                   conda_platform, emulates, index, python, exclude, unless_present, beside,
                                   over, fixed_prefixes, overrides, prefer, probe, fit, fitted, glibc,
                                   indexes)

struct InstalledPart {
  Strings packages;  // exact versions
  std::uint64_t size = 0;
  Variables framework;  // the answers to its probe
  std::string path;     // of its folder, to which the requested path is a link
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstalledPart, packages, size, framework, path)

/// The base of every task that uses the network.
struct Download {
  static constexpr Activity activity = Activity::download;
  Variables settings;     // the caller's proxy and index variables
  PartRequest installer;  // the package clients
  std::string glibc;
};

/// What a row's own `image` already has.
struct ImageSurvey {
  std::string python_program;
  Strings site;
  Variables framework;
  std::string cuda_home;
  std::string cuda;
  Strings headers;
  Variables library_versions;  // by component, of those that have a version of their own
  bool has_compiler = false;
  std::string gcc;  // its version
  std::string glibc;
  Variables framework_users;  // the versions of the packages that require its framework
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImageSurvey, python_program, site, framework, cuda_home, cuda, headers,
                                   library_versions, has_compiler, gcc, glibc, framework_users)

struct SurveyRequest {
  static constexpr const char* task = "install.survey.survey";
  static constexpr Activity activity = Activity::inspect;
  using Result = ImageSurvey;
  std::string python;
  FrameworkProbe probe;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SurveyRequest, python, probe)

struct InstallResult {
  std::vector<InstalledPart> parts;  // in the order of the request
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstallResult, parts)

struct InstallRequest : Download {
  static constexpr const char* task = "install.store.install";
  using Result = InstallResult;
  std::vector<PartRequest> parts;
  std::string native_python;     // a program of the engine's arch, with the target's version
  TargetPython target;           // for probes
  std::uint64_t spare_size = 0;  // to leave free on the disk
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstallRequest, settings, installer, glibc, parts, native_python, target,
                                   spare_size)

struct Inventory {
  std::map<std::string, InstalledPart> parts;  // by the name of their folder
  std::uint64_t size = 0;                      // counts shared files once
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inventory, parts, size)

struct InventoryRequest : Download {
  static constexpr const char* task = "install.store.inventory";
  using Result = Inventory;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InventoryRequest, settings, installer, glibc)

struct FetchSdistRequest : Download {
  static constexpr const char* task = "install.fetch.sdist";
  using Result = Done;
  std::string requirement;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FetchSdistRequest, settings, installer, glibc, requirement)

struct FetchWheelRequest : Download {
  static constexpr const char* task = "install.fetch.wheel";
  using Result = Done;
  std::string requirement;
  std::string python_version;
  std::string abi;
  Strings platforms;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FetchWheelRequest, settings, installer, glibc, requirement, python_version,
                                   abi, platforms)

struct RenderResult {
  std::string problem;  // "" if it renders
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RenderResult, problem)

/// Renders a description in reStructuredText, as PyPI does.
struct RenderRequest : Download {
  static constexpr const char* task = "install.description.render";
  using Result = RenderResult;
  PartRequest renderer;
  std::string text;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RenderRequest, settings, installer, glibc, renderer, text)

/// For `tebuild doctor`: whether the sources of packages answer. What is empty or false is not tried.
struct ReachRequest : Download {
  static constexpr const char* task = "install.reach.reach";
  using Result = Done;
  std::string python_package;
  std::string conda_platform;
  bool debian = false;
  Strings debian_packages;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReachRequest, settings, installer, glibc, python_package, conda_platform,
                                   debian, debian_packages)

}  // namespace tebuild::agent
