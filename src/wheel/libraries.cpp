#include "tebuild/wheel/libraries.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/error.hpp"
#include "tebuild/model/value_types.hpp"
#include "tebuild/wheel/mangling.hpp"

namespace tebuild::wheel {
namespace {

struct LibraryTable {
  std::vector<CudaLibrary> cuda;
  std::vector<FrameworkLibraries> frameworks;
  Strings other_cuda_sonames;
  Strings driver_sonames;
  Strings driver_symbols;
  std::map<std::string, Strings> other_packages;
};

std::map<unsigned, std::string> by_major(const nlohmann::json& texts) {
  std::map<unsigned, std::string> result;
  for (const auto& entry : texts.items())
    result.emplace(std::stoi(entry.key()), entry.value().get<std::string>());
  return result;
}

const LibraryTable& library_table() {
  static const LibraryTable table = [] {
    const auto data = nlohmann::json::parse(embedded_file("data/libraries.json"));
    const auto list = [](const nlohmann::json& entry, const char* key) {
      return entry.value(key, Strings());
    };
    LibraryTable read{{},
                      {},
                      list(data, "other_cuda_sonames"),
                      list(data.at("driver"), "sonames"),
                      list(data.at("driver"), "symbols"),
                      data.at("other_packages").get<std::map<std::string, Strings>>()};
    for (const nlohmann::json& one : data.at("cuda")) {
      read.cuda.push_back({one.at("name").get<std::string>(), list(one, "sonames"), list(one, "symbols"),
                           list(one, "brings"), by_major(one.at("packages")), by_major(one.at("folders")),
                           one.value("in_toolkit", true), one.value("version_like", ""),
                           list(one, "plain_names")});
    }
    for (const nlohmann::json& one : data.at("frameworks")) {
      read.frameworks.push_back({one.at("name").get<std::string>(), list(one, "sonames"),
                                 list(one, "python_sonames"), list(one, "namespaces"), list(one, "symbols"),
                                 list(one, "brings"), list(one, "stable_prefixes"), one.value("folder", ""),
                                 one.value("manylinux", "")});
    }
    return read;
  }();
  return table;
}

template <typename Entry>
const Entry* entry_matching(const std::vector<Entry>& entries, Strings Entry::*patterns,
                            const std::string& name) {
  const auto found =
      std::ranges::find_if(entries, [&](const Entry& entry) { return matches_any(entry.*patterns, name); });
  return found == entries.end() ? nullptr : &*found;
}

bool installs(const packaging::Requirement& requirement, const CudaLibrary& library, unsigned cuda_major) {
  if (requirement.name != "cuda_toolkit") return library.has_package(requirement.name, cuda_major);
  return library.in_toolkit &&
         (contains(requirement.extras, library.name) || contains(requirement.extras, "all"));
}

/// librmm.so is taken to be in `rmm`, `librmm` and `librmm_cu13`.
bool is_named_after(const std::string& distribution, const std::string& soname) {
  const std::string stem =
      packaging::normalize_name(without_prefix(soname.substr(0, soname.find(".so")), {"lib"}));
  const std::string words = "_" + distribution + "_";
  return contains(words, "_" + stem + "_") || contains(words, "_lib" + stem + "_");
}

bool matches_listed(const nlohmann::json& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const nlohmann::json& pattern) {
    return matches_pattern(pattern.get_ref<const std::string&>(), name);
  });
}

}  // namespace

bool CudaLibrary::has_package(std::string_view distribution, unsigned cuda_major) const {
  return std::ranges::any_of(packages, [&](const auto& package) {
    return (!packages.contains(cuda_major) || package.first == cuda_major) &&
           packaging::normalize_name(package.second) == distribution;
  });
}

const std::vector<CudaLibrary>& cuda_libraries() { return library_table().cuda; }

Strings nvidia_sonames() {
  const LibraryTable& table = library_table();
  Strings patterns = table.driver_sonames;
  patterns.insert(patterns.end(), table.other_cuda_sonames.begin(), table.other_cuda_sonames.end());
  for (const CudaLibrary& library : table.cuda)
    patterns.insert(patterns.end(), library.sonames.begin(), library.sonames.end());
  return patterns;
}

const FrameworkLibraries* libraries_of_framework(const std::string& name) {
  const auto found = std::ranges::find(library_table().frameworks, name, &FrameworkLibraries::name);
  return found == library_table().frameworks.end() ? nullptr : &*found;
}

const CudaLibrary* cuda_library_named(const std::string& soname) {
  return entry_matching(library_table().cuda, &CudaLibrary::sonames, soname);
}

const CudaLibrary* cuda_library_exporting(std::string_view symbol) {
  if (is_device_link_symbol(symbol)) return nullptr;
  // nvcc's own calls into the runtime are spelt as __cudaRegisterFunction is.
  if (symbol.starts_with("__cuda")) symbol.remove_prefix(2);
  return entry_matching(library_table().cuda, &CudaLibrary::symbols, std::string(owner_of(symbol)));
}

const FrameworkLibraries* framework_with_library(const std::string& soname) {
  return entry_matching(library_table().frameworks, &FrameworkLibraries::sonames, soname);
}

const FrameworkLibraries* framework_exporting(std::string_view symbol) {
  const std::vector<std::string_view> names = qualified_name(symbol);
  if (names.size() < 2) return nullptr;
  return entry_matching(library_table().frameworks, &FrameworkLibraries::namespaces, std::string(names[0]));
}

std::string likely_provider(std::string_view symbol, const Strings& sonames) {
  const CudaLibrary* listed = cuda_library_exporting(symbol);
  const std::string lower = lowercase(symbol);
  std::string best;
  std::size_t best_score = 0;
  for (const std::string& soname : sonames) {
    const std::string stem = lowercase(without_prefix(soname.substr(0, soname.find('.')), {"lib"}));
    const bool is_listed_one = listed != nullptr && cuda_library_named(soname) == listed;
    // libcublasmp may have a symbol that the table gives to cuBLAS, but libcuda does not have cudaMalloc.
    const bool is_eligible = listed == nullptr || is_listed_one || stem.starts_with(listed->name);
    const bool is_named_so = is_eligible && stem.size() > 2 && lower.starts_with(stem);
    const std::size_t score = is_named_so ? stem.size() : is_listed_one ? 1 : 0;
    if (score <= best_score) continue;
    best = soname;
    best_score = score;
  }
  return best;
}

bool is_for_one_python(const std::string& soname) {
  return entry_matching(library_table().frameworks, &FrameworkLibraries::python_sonames, soname) != nullptr;
}

bool is_driver_library(const std::string& soname) {
  return matches_any(library_table().driver_sonames, soname);
}

bool comes_with_system_libraries(const std::string& soname) {
  return is_system_library(soname) || is_listed("needed_by_system_libraries", soname);
}

std::string library_missed_in(std::string_view message) {
  const std::size_t end = message.find(": cannot open shared object file");
  if (end == std::string_view::npos) return {};
  const std::size_t start = message.rfind(' ', end) + 1;
  return std::string(message.substr(start, end - start));
}

bool is_external_library(const std::string& soname) {
  static const Strings patterns = nvidia_sonames();
  return matches_any(patterns, soname) || framework_with_library(soname) != nullptr;
}

bool is_external_symbol(std::string_view symbol) {
  const LibraryTable& table = library_table();
  const std::string owner(owner_of(symbol));
  return entry_matching(table.frameworks, &FrameworkLibraries::namespaces, owner) != nullptr ||
         entry_matching(table.frameworks, &FrameworkLibraries::symbols, owner) != nullptr ||
         cuda_library_exporting(symbol) != nullptr || matches_any(table.driver_symbols, owner);
}

bool is_device_link_symbol(std::string_view symbol) {
  return symbol.starts_with("__cudaRegisterLinkedBinary");
}

bool is_external_distribution(const std::string& name) { return is_listed("external_distributions", name); }

bool brings(const packaging::Requirement& requirement, const std::string& soname, unsigned cuda_major) {
  const LibraryTable& table = library_table();
  const CudaLibrary* library = cuda_library_named(soname);
  for (const FrameworkLibraries& framework : table.frameworks) {
    if (framework.name != requirement.name) continue;
    return matches_any(framework.sonames, soname) ||
           (library != nullptr && contains(framework.brings, library->name));
  }
  if (const auto other = table.other_packages.find(requirement.name);
      other != table.other_packages.end() && matches_any(other->second, soname))
    return true;
  if (library == nullptr) {
    return framework_with_library(soname) == nullptr && !is_distribution_library(soname) &&
           is_named_after(requirement.name, soname);
  }
  return std::ranges::any_of(table.cuda, [&](const CudaLibrary& other) {
    return (&other == library || contains(other.brings, library->name)) &&
           installs(requirement, other, cuda_major);
  });
}

bool is_distribution_library(const std::string& soname) {
  return is_listed("distribution_libraries", soname);
}

std::string system_library_exporting(std::string_view symbol) {
  const std::string owner(owner_of(symbol));
  for (const auto& library : packaging::manylinux_data().at("system_symbols").items()) {
    if (matches_listed(library.value(), owner)) return library.key();
  }
  return "";
}

std::string parse_manylinux(std::string_view text) {
  const model::Spelling level = model::types::manylinux.as_written(text);
  if (!level.problem.empty()) throw Error(ExitCode::usage, printable(level.problem), level.fix);
  return level.text;
}

bool is_system_library(const std::string& soname, std::string_view glibc) {
  for (const auto& since : packaging::manylinux_data()["system_libraries"].items()) {
    if (matches_listed(since.value(), soname) &&
        (glibc.empty() || packaging::compare_levels(since.key(), glibc) <= 0)) {
      return true;
    }
  }
  return false;
}

bool is_listed(const char* list, const std::string& name) {
  return matches_listed(packaging::manylinux_data().at(list), name);
}

std::string first_level_with(const std::string& library, std::string_view symbol) {
  using Levels = std::map<std::string, std::string, std::less<>>;
  static const auto libraries = nlohmann::json::parse(embedded_file("data/forbidden-symbols.json"))
                                    .at("allowed_from")
                                    .get<std::map<std::string, Levels>>();
  const auto symbols = libraries.find(library);
  if (symbols == libraries.end()) return "";
  const auto level = symbols->second.find(symbol);
  return level == symbols->second.end() ? "" : level->second;
}

std::string without_hash(std::string_view library) {
  constexpr std::size_t hash_size = 9;  // with its dash or dot
  std::size_t end = library.find(".so");
  std::string result(library);
  while (end != library.npos && end > hash_size &&
         (result[end - hash_size] == '-' || result[end - hash_size] == '.') &&
         result.find_first_not_of("0123456789abcdef", end - hash_size + 1) == end) {
    end -= hash_size;
    result.erase(end, hash_size);
  }
  return result;
}

}  // namespace tebuild::wheel
