#include "tebuild/publish/index/listing.hpp"

#include <algorithm>
#include <memory>

#include "tebuild/base/log.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/version.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/github/release_state.hpp"
#include "tebuild/publish/index/folders.hpp"
#include "tebuild/publish/published_wheels.hpp"
#include "tebuild/publish/pypi/simple_page.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/wheel/gpus.hpp"
#include "tebuild/wheel/kernels.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/variant.hpp"

namespace tebuild::publish {
namespace {

/// For a manifest of an earlier tebuild, which lists no GPUs. Its build has verified the row's.
std::vector<model::GpuSupport> gpus_of_row(const model::Variables& row) {
  const model::SmList asked = model::parse_sm_list(value_or_empty(row, "sm")).value_or(model::SmList());
  const std::string cuda = packaging::minor_version(value_or_empty(row, "cuda"));
  std::vector<model::GpuSupport> gpus;
  for (const wheel::Gpu& gpu : wheel::known_gpus()) {
    const auto has = [&](const model::SmSet& targets, binary::GpuTarget::Kind kind) {
      return std::ranges::any_of(targets, [&](const model::Sm& sm) {
        return wheel::runs_on({kind, sm.number, sm.suffix}, gpu.sm);
      });
    };
    const bool is_native = has(asked.native, binary::GpuTarget::Kind::sass);
    if (!is_native && !has(asked.ptx, binary::GpuTarget::Kind::ptx)) continue;
    const unsigned driver = wheel::first_driver_of(is_native ? packaging::major_version(cuda) : cuda);
    gpus.push_back({gpu.sm, std::max(driver, gpu.first_driver), !is_native});
  }
  return gpus;
}

/// Nothing for a file that is not named like a wheel.
std::optional<LooseWheel> loose_wheel(const std::string& file, const std::string& url,
                                      const std::string& sha256, std::optional<model::Manifest> build) {
  LooseWheel found{.build = std::move(build)};
  try {
    found.name = packaging::parse_wheel_name(found.build ? found.build->file : file);
  } catch (const Error&) {
    return std::nullopt;
  }
  packaging::WheelName installable = found.name;
  if (!packaging::parse_version(installable.version))
    installable.version = packaging::public_version(installable.version);
  found.entry = {.package = packaging::normalize_name(installable.name, '-'),
                 .version = packaging::public_version(installable.version),
                 .file = to_string(installable),
                 .sha256 = sha256,
                 .url = url};
  if (!found.build) return found;
  found.entry.gpus = gpus_meant(found.build->gpus, found.build->row);
  if (found.entry.gpus.empty() && found.build->record()[model::Input::cores].empty())
    found.entry.gpus = gpus_of_row(found.build->row);
  found.entry.is_described = !found.entry.gpus.empty() || found.build->row.contains("sm") ||
                             value_or_empty(found.build->row, "cuda") == "cpu" ||
                             found.name.platform_tag == "any";
  if (!installable.label.empty())
    found.entry.variant_file = wheel::variant_file(installable.label, found.build->variant);
  return found;
}

bool is_pure(const LooseWheel& loose) { return loose.name.platform_tag == "any"; }
bool is_core(const LooseWheel& loose) {
  return loose.build && !is_pure(loose) && !loose.build->row.contains("python") &&
         !loose.build->row.contains("image") && loose.name.abi_tag == "none";
}

void name_choice(Choice& choice, const LooseWheel& loose, const std::string& more) {
  Strings parts = {loose.entry.package + " " + loose.name.version};
  if (!choice.framework.empty()) parts.push_back(choice.framework + " " + choice.framework_version);
  if (!choice.cuda.empty()) parts.push_back(choice.cuda == "cpu" ? "CPU" : "CUDA " + choice.cuda);
  if (!more.empty()) parts.push_back(more);
  choice.name = choice.title = join(parts, ", ");
}

std::vector<Choice> choices_by_row(const LooseWheel& loose) {
  const model::Manifest& build = *loose.build;
  std::vector<Choice> choices;
  for (const std::string& served : build.serves.empty() ? Strings{""} : build.serves) {
    const auto recipe = std::make_shared<model::Recipe>();
    if (is_core(loose)) recipe->kind = model::WheelKind::core;
    model::Target tuple{.recipe = recipe};
    for (const auto& [key, value] : build.row) tuple.values.set(key, value);
    for (const std::string& setting : split(served, ' '))
      tuple.values.set(setting.substr(0, setting.find('=')), setting.substr(setting.find('=') + 1));
    for (const model::Framework& framework : model::frameworks()) {
      if (tuple.values.has(framework.name) && tuple.framework_version().empty())
        recipe->framework = framework.name;
    }
    if (build.names.contains("CXX11_ABI")) tuple.cxx11_abi = build.names.at("CXX11_ABI") == "TRUE";
    Choice choice = choice_of({}, tuple, build);
    const std::string sm = value_or_empty(build.row, "sm");
    name_choice(choice, loose, sm.empty() || !loose.name.label.empty() ? "" : "sm " + sm);
    choices.push_back(std::move(choice));
  }
  return choices;
}

/// The version of a framework that the wheel's requirements or its name give, such as "2.11.0" or "2.11".
std::string version_claimed(const LooseWheel& loose, const std::string& framework) {
  for (const std::string& line : loose.entry.requirements) {
    const auto pin = packaging::parse_requirement(line);
    if (pin && pin->name == framework && pin->marker.empty() && pin->specifiers.size() == 1 &&
        pin->specifiers[0].op == "==")
      return replace_all(packaging::public_version(pin->specifiers[0].version), ".*", "");
  }
  // PyG writes torch 2.11 as pt211.
  const std::string local = packaging::local_version(loose.name.version);
  const std::string digits =
      local.starts_with("pt") ? replace_all(packaging::minor_version(local.substr(2)), ".", "") : "";
  if (digits.size() > 1 && framework == model::default_framework().name)
    return digits.substr(0, 1) + "." + digits.substr(1);
  return wheel::framework_series_in(loose.name, framework);
}

Choice choice_by_claims(const LooseWheel& loose) {
  const packaging::NameClaims claims = packaging::claims_of(loose.name);
  const unsigned major = claims.cuda_majors.empty() ? loose.cuda_major : claims.cuda_majors[0];
  Choice choice{.cuda = major != 0                            ? std::to_string(major)
                        : contains(loose.name.version, "cpu") ? "cpu"
                                                              : ""};
  if (claims.cxx11_abi) choice.cxx11_abi = *claims.cxx11_abi ? "true" : "false";
  for (const model::Framework& framework : model::frameworks()) {
    const std::string version = version_claimed(loose, framework.name);
    if (version.empty() || !choice.framework.empty()) continue;
    choice.framework = framework.name;
    choice.framework_version = version;
    // Nothing says which of the framework's own indexes has the right build, so only PyPI's can be named.
    model::Target tuple{.recipe =
                            std::make_shared<model::Recipe>(model::Recipe{.framework = framework.name})};
    tuple.values.set(framework.name, version);
    const std::string on_pypi =
        matrix::cuda_on_pypi({}, tuple, contains(loose.name.platform_tag, "aarch64") ? "aarch64" : "x86_64");
    if (major == 0 || on_pypi.empty() || packaging::major_version(on_pypi) == choice.cuda)
      choice.requirement =
          framework.name + "==" + version + (version == packaging::minor_version(version) ? ".*" : "");
  }
  name_choice(choice, loose, "");
  return choice;
}

/// A wheel that has not been read is taken to be for the same torch and CUDA as one of its version that has.
const LooseWheel& best_known_like(const LooseWheel& loose, const LooseWheels& wheels) {
  const auto is_read = [](const LooseWheel& each) { return !each.entry.metadata_sha256.empty(); };
  const auto like = std::ranges::find_if(wheels, [&](const LooseWheel& other) {
    return is_read(other) && other.entry.package == loose.entry.package &&
           other.name.version == loose.name.version && other.name.label == loose.name.label;
  });
  return is_read(loose) || like == wheels.end() ? loose : *like;
}

bool needs_directly(const LooseWheel& one, const LooseWheel& other) {
  if (one.entry.package == other.entry.package) return false;
  if (one.build && other.build && one.entry.version == other.entry.version) {
    if (is_pure(other)) return !is_pure(one);
    const model::Record record = one.build->record();
    if (record.contains(model::Input::cores)) return record.at(model::Input::cores).contains(other.build->id);
    const auto cuda_of = [](const LooseWheel& loose) {
      return packaging::major_version(value_or_empty(loose.build->row, "cuda"));
    };
    if (is_core(other) && !is_core(one) && !is_pure(one) && !cuda_of(one).empty())
      return cuda_of(one) == cuda_of(other);
  }
  const auto version = packaging::parse_version(other.name.version);
  return version && std::ranges::any_of(one.entry.requirements, [&](const std::string& line) {
           if (packaging::requirement_name(line) != packaging::normalize_name(other.entry.package))
             return false;
           const auto requirement = packaging::parse_requirement(line);
           return requirement && requirement->marker.empty() && requirement->allows(*version);
         });
}

std::string pin_for(const LooseWheel& loose) {
  return loose.entry.package + "==" + packaging::parse_wheel_name(loose.entry.file).version;
}

/// The wheels that another needs come with that one. Users ask for the rest.
Catalog catalog_of(LooseWheels wheels) {
  std::ranges::stable_sort(wheels, [](const LooseWheel& left, const LooseWheel& right) {
    return std::is_gt(packaging::compare_versions(left.entry.version, right.entry.version));
  });
  std::map<std::string, Strings> needs_by_url, needs_by_pin;
  std::set<std::string> needed;
  for (const LooseWheel& one : wheels) {
    for (const LooseWheel& other : wheels) {
      if (!needs_directly(one, other) || (is_pure(one) && one.build)) continue;
      needs_by_url[one.entry.url].push_back(pin_for(other));
      needs_by_pin[pin_for(one)].push_back(pin_for(other));
      needed.insert(pin_for(other));
    }
  }
  Catalog catalog;
  for (const LooseWheel& loose : wheels) {
    IndexEntry& entry = catalog.emplace_back(loose.entry);
    if (needed.contains(pin_for(loose))) continue;
    Strings needs = needs_by_url[entry.url];
    for (std::size_t i = 0; i < needs.size(); ++i) {
      for (const std::string& pin : needs_by_pin[needs[i]]) {
        if (!contains(needs, pin)) needs.push_back(pin);
      }
    }
    entry.choices = loose.build && !loose.build->row.empty()
                        ? choices_by_row(loose)
                        : std::vector{choice_by_claims(best_known_like(loose, wheels))};
    for (Choice& choice : entry.choices) choice.needs = needs;
  }
  return catalog;
}

WheelListing listing_of(LooseWheels wheels) { return {catalog_of(wheels), "", std::move(wheels)}; }

/// For a wheel without a manifest.
void read_binaries(const fs::path& file, LooseWheel& loose) {
  const wheel::Archive archive(file);
  const wheel::Scan scan = wheel::scan_wheel(archive, {});
  for (const wheel::Binary& one : scan.binaries)
    loose.cuda_major = std::max(loose.cuda_major, wheel::cuda_major_of(one));
  Describer().describe(file, {.gpus = wheel::supported_gpus(wheel::read_kernels(archive, scan))},
                       loose.entry);
}

/// Whether the index has a metadata file beside the wheel (PEP 658).
bool read_metadata_file(IndexEntry& entry) {
  const sys::HttpResponse response = sys::send({.url = entry.url + ".metadata", .follow_redirects = true});
  if (!response.ok() || !response.body.starts_with("Metadata-Version:")) return false;
  const wheel::Metadata metadata = wheel::parse_metadata(response.body);
  entry.metadata_sha256 = sha256_hex(response.body);
  entry.requires_python = metadata.requires_python;
  entry.requirements = metadata.requires_dist;
  return true;
}

fs::path download_for_a_look(WheelListing& listing, const IndexEntry& entry, const fs::path& folder) {
  constexpr unsigned most_downloads = 6;
  if (++listing.downloads > most_downloads) {
    throw Error(
        fmt::format("nothing there lists the wheels' GPUs, and the {} that were downloaded do not fit",
                    most_downloads),
        fmt::format("go on with --package '{}<={}'", entry.package, entry.version));
  }
  log::info("downloading {}, since nothing lists its GPUs", entry.file);
  download_file(entry.address_at(listing.site), folder / entry.file, entry.sha256);
  return folder / entry.file;
}

std::optional<model::Manifest> manifest_beside(const fs::path& file) {
  const fs::path path = file.parent_path() / model::manifest_file_name;
  try {
    if (fs::is_regular_file(path)) return model::parse_manifest(sys::read_file(path), path.string());
  } catch (const Error& error) {
    log::debug("{}", error.what());  // other tools use that file name too
  }
  return std::nullopt;
}

void add_file(const fs::path& file, LooseWheels& wheels) {
  std::optional<model::Manifest> build = manifest_beside(file);
  if (build && build->asset == file.filename() && build->asset != build->file &&
      fs::exists(file.parent_path() / build->file))
    return;
  if (build && build->file != file.filename() && build->asset != file.filename()) build.reset();
  std::optional<LooseWheel> loose =
      loose_wheel(file.filename(), fs::absolute(file).lexically_normal(), "", build);
  if (!loose)
    return log::warning("{} is left out, since it is not named like a wheel", printable(file.string()));
  try {
    if (build)
      Describer().describe(file, *build, loose->entry);
    else
      read_binaries(file, *loose);
    if (!loose->name.label.empty()) wheel::parse_variant_file(loose->entry.variant_file, loose->name.label);
    wheels.push_back(std::move(*loose));
  } catch (const FindingsError& error) {
    log::warning("{} is left out: {}", printable(file.string()), printable(error.findings().at(0).message));
  } catch (const Error& error) {
    if (error.code() != ExitCode::failed) throw;
    log::warning("{} is left out: {}", printable(file.string()), error.what());
  }
}

WheelListing read_folder(const fs::path& place) {
  if (!fs::exists(place)) {
    throw Error(ExitCode::usage, printable(place.string()) + " is neither a folder nor a URL",
                "give a folder of wheels, or a full address such as https://acme.github.io/demo/");
  }
  const fs::path folder = fs::canonical(place);
  if (const fs::path path = folder / model::index_file_name; fs::exists(path)) {
    Catalog catalog = parse_catalog(sys::read_file(path), path.string());
    describe_copies(folder, catalog);
    return {std::move(catalog), sys::as_folder_url("file://" + sys::percent_encode_path(folder.string()))};
  }
  std::set<fs::path> files;
  if (!fs::is_directory(folder)) files.insert(place);
  std::error_code is_a_file;
  for (fs::recursive_directory_iterator
           each(folder, fs::directory_options::skip_permission_denied, is_a_file),
       end;
       each != end; ++each) {
    // A build leaves a wheel that failed its checks in `rejected`.
    if (each->path().filename() == "rejected" || each->path().filename().string().starts_with('.'))
      each.disable_recursion_pending();
    if (each->path().extension() == ".whl" && each->is_regular_file()) files.insert(each->path());
  }
  LooseWheels wheels;
  for (const fs::path& file : files) add_file(file, wheels);
  return listing_of(std::move(wheels));
}

/// Without the release file, a tag's version starts at its first digit. Tags without one come last.
std::string newest_tag(github::Repository& repository) {
  const Strings tags = final_releases(repository.releases(), [](const std::string& tag) {
    const std::string version = tag.substr(std::min(tag.find_first_of("0123456789"), tag.size()));
    return packaging::normalize_version(version).value_or("0");
  });
  if (tags.empty())
    throw Error(repository.name() + " has no final release", "give the address of a release, with its tag");
  return tags.front();
}

/// `path` is OWNER/NAME, and then perhaps `releases`, and `latest` or `tag` with the tag.
WheelListing read_release(const Strings& path) {
  github::Repository repository(path[0] + "/" + path[1], github::settings_from_environment());
  std::string tag =
      path.size() > 4
          ? replace_all(replace_all(join({path.begin() + 4, path.end()}, "/"), "%2B", "+"), "%2F", "/")
          : "";
  if (tag.empty()) tag = newest_tag(repository);
  const github::Assets assets = read_release_state(repository, tag, /*may_create=*/false).assets;
  const ReleaseRecords records = read_records(repository, assets);
  LooseWheels wheels;
  for (const github::Asset& asset : assets) {
    const auto build = records.manifests.find(asset.name);
    auto loose = loose_wheel(asset.name, asset.download_url, asset.sha256,
                             build == records.manifests.end() ? std::nullopt : std::optional(build->second));
    if (loose && asset.whole) wheels.push_back(std::move(*loose));
  }
  return listing_of(std::move(wheels));
}

bool is_release_address(const std::string& url, const Strings& path) {
  const bool names_tag = path.size() > 4 && path[2] == "releases" && path[3] == "tag";
  const bool names_newest = path.size() == 2 || (path.size() > 2 && path[2] == "releases" &&
                                                 (path.size() == 3 || path.back() == "latest"));
  if (sys::origin_of(url) == "https://github.com:443") return names_tag || names_newest;
  return !sys::environment("GITHUB_API_URL").empty() && path.size() > 2 && (names_tag || names_newest);
}

WheelListing read_address(const std::string& url) {
  const std::string shown = sys::without_credentials(url);
  if (shown.empty())
    throw Error(ExitCode::usage, "that is not a URL", "write it like https://acme.github.io/demo/");
  const std::string bare = url.substr(0, url.find_first_of("?#"));
  const std::size_t root = std::min(bare.find('/', bare.find("://") + 3), bare.size());
  Strings path = split(bare.substr(root), '/');
  std::erase(path, "");
  if (is_release_address(url, path)) return read_release(path);

  const auto refuse = [&](const sys::HttpResponse& response) {
    throw Error(response.status == 404 ? ExitCode::failed : ExitCode::environment,
                printable(fmt::format("cannot read {}: {}", shown, response.problem())), "check the address");
  };
  if (!path.empty() && (path.back().ends_with(".html") || path.back() == model::index_file_name))
    path.pop_back();
  // A catalog further up counts only if the address is within one of its folders.
  for (std::size_t depth = path.size() + 1; depth-- > 0;) {
    const auto middle = path.begin() + static_cast<std::ptrdiff_t>(depth);
    const std::string site =
        sys::as_folder_url(bare.substr(0, root) + "/" + join({path.begin(), middle}, "/"));
    const sys::HttpResponse response = fetch_catalog(site + std::string(model::index_file_name));
    if (response.status == 0 || response.status >= 500) refuse(response);
    if (!response.ok() || !trim(response.body).starts_with('{')) continue;
    Catalog catalog =
        parse_catalog(response.body, sys::without_credentials(site) + std::string(model::index_file_name));
    const std::string below = join({middle, path.end()}, "/") + "/";
    const auto has_it = [&](const IndexEntry& entry) {
      return below.starts_with(sys::percent_encode_path(entry.folder) + "/") ||
             below.starts_with(entry.folder + "/");
    };
    if (depth == path.size() || std::ranges::any_of(catalog, has_it))
      return {std::move(catalog), sys::without_credentials(site)};
  }
  const sys::HttpResponse page = sys::send({.url = url, .follow_redirects = true});
  if (!page.ok()) refuse(page);
  LooseWheels wheels;
  for (const ListedFile& file : parse_simple_page(page.body, page.header("content-type"), page.url)) {
    auto loose = loose_wheel(file.name.substr(file.name.rfind('/') + 1), sys::without_credentials(file.url),
                             file.sha256, std::nullopt);
    if (loose && !file.yanked) wheels.push_back(std::move(*loose));
  }
  return listing_of(std::move(wheels));
}

}  // namespace

WheelListing read_listing(const std::string& place) {
  const bool is_address = contains(place, "://") && !place.starts_with("file://");
  WheelListing listing = is_address ? read_address(place) : read_folder(without_prefix(place, {"file://"}));
  if (listing.catalog.empty()) {
    throw Error(printable(is_address ? sys::without_credentials(place) : place) + " has no wheels",
                "give a site of `tebuild index`, a GitHub release, one package's page of an index, or a "
                "folder of wheels");
  }
  return listing;
}

void look_closer(WheelListing& listing, const IndexEntry& wanted) {
  const sys::TemporaryFolder folder;
  if (!listing.site.empty()) {
    const fs::path file = download_for_a_look(listing, wanted, folder.path());
    Describer describer;
    for (IndexEntry& entry : listing.catalog) {
      if (entry.sha256 == wanted.sha256) describer.describe(file, {}, entry);
    }
    return;
  }
  LooseWheel& loose = *std::ranges::find_if(listing.loose, [&](const LooseWheel& each) {
    return each.entry.url == wanted.url && !each.entry.is_described;
  });
  if (!loose.entry.metadata_sha256.empty() || !read_metadata_file(loose.entry))
    read_binaries(download_for_a_look(listing, loose.entry, folder.path()), loose);
  listing.catalog = catalog_of(listing.loose);
}

}  // namespace tebuild::publish
