#include "tebuild/wheel/inspect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "tebuild/base/table.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/wheel/framework_abi.hpp"
#include "tebuild/wheel/gpus.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/needs.hpp"

namespace tebuild::wheel {
namespace {

using Json = nlohmann::ordered_json;
using Kind = binary::GpuTarget::Kind;

struct StatusName {
  KernelStatus status;
  const char* key;
  const char* words;
};
constexpr std::array<StatusName, 4> status_names = {{{KernelStatus::native, "native", "native"},
                                                     {KernelStatus::from_ptx, "from_ptx", "from PTX"},
                                                     {KernelStatus::hollow, "hollow", "hollow"},
                                                     {KernelStatus::missing, "missing", "missing"}}};

/// What is said alike of one binary and of all of them. An empty text means that nothing shows it.
struct Summary {
  std::set<std::string> machines;
  std::string glibc, glibcxx, cxxabi;
  std::optional<bool> cxx11_abi;
  std::set<unsigned> cuda_majors;
  binary::GpuCode gpu;
};

std::string newest_version(std::span<const Binary> binaries, const std::string& family) {
  std::string newest;
  for (const Binary& one : binaries) {
    for (const binary::VersionNeed& need : one.elf.versions) {
      const packaging::SymbolVersion version(need.version);
      if (version.family == family && packaging::numbers_less(newest, version.number))
        newest = version.number;
    }
  }
  return newest;
}

/// Imports from the framework decide, where there are any.
std::optional<bool> agreed_abi(std::span<const Binary> binaries) {
  for (const bool from_framework : {true, false}) {
    std::set<bool> seen;
    for (const Binary& one : binaries) {
      for (const AbiEvidence& evidence : one.abi) {
        if (evidence.from_framework == from_framework) seen.insert(evidence.cxx11);
      }
    }
    if (!seen.empty()) return seen.size() == 1 ? std::optional(*seen.begin()) : std::nullopt;
  }
  return std::nullopt;
}

Summary summarize(std::span<const Binary> binaries) {
  Summary summary{.glibc = newest_version(binaries, "GLIBC"),
                  .glibcxx = newest_version(binaries, "GLIBCXX"),
                  .cxxabi = newest_version(binaries, "CXXABI"),
                  .cxx11_abi = agreed_abi(binaries)};
  for (const Binary& one : binaries) {
    summary.machines.insert(one.machines.begin(), one.machines.end());
    summary.gpu.add(one.gpu);
    for (const auto& [library, major] : one.cuda_libraries()) summary.cuda_majors.insert(major);
  }
  if (summary.cuda_majors.empty() && summary.gpu.toolkit != 0) summary.cuda_majors = {summary.gpu.toolkit};
  return summary;
}

std::string oldest_tag(const Scan& scan, const Summary& summary) {
  if (summary.machines.size() != 1) return "";
  const std::string level = oldest_manylinux(scan, *summary.machines.begin());
  return level.empty() ? "" : fmt::format("manylinux_{}_{}", level, *summary.machines.begin());
}

Strings target_names(const binary::GpuCode& code, Kind kind) {
  Strings names;
  for (const auto& [target, images] : code.targets) {
    if (target.kind == kind) names.push_back(to_string(target));
  }
  return names;
}

struct Support {
  const char* runs = "no";
  std::string by;
  Strings except;   // the binaries whose GPU code it cannot run, though it runs that of others
  Strings in_part;  // those of which it cannot run some objects
};

Support support_of(const Gpu& gpu, const Scan& scan, const binary::GpuCode& code) {
  const std::optional<binary::GpuTarget> best = best_for(code, gpu.sm);
  if (!best) return {};
  Support support{best->kind == Kind::sass ? "native" : "jit", to_string(*best)};
  for (const Binary& one : scan.binaries) {
    const Coverage coverage = coverage_of(one.gpu, gpu.sm);
    if (coverage.without_code == 0) continue;
    (coverage.without_code == coverage.objects ? support.except : support.in_part).push_back(one.path);
  }
  return support;
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

struct TargetKernels {
  std::uint64_t all = 0;
  std::uint64_t hollow = 0;
};

/// With a `path`, only that binary's kernels count.
TargetKernels kernels_for(const binary::GpuTarget& target, const Kernels& kernels,
                          std::string_view path = {}) {
  TargetKernels counts;
  for (const KernelGroup& group : kernels.groups) {
    const auto found = group.is_hollow.find(target);
    if (found == group.is_hollow.end() || (!path.empty() && group.binary != path)) continue;
    counts.all += group.names.size();
    counts.hollow += found->second ? group.names.size() : 0;
  }
  return counts;
}

std::vector<unsigned> gpus_where(const KernelGroup& group, KernelStatus status) {
  std::vector<unsigned> numbers;
  for (const Gpu& gpu : known_gpus()) {
    if (group.status_on(gpu.sm) == status) numbers.push_back(gpu.sm);
  }
  return numbers;
}

Json group_json(const KernelGroup& group) {
  Json json = {{"binary", group.binary}, {"targets", Json::array()}, {"hollow_targets", Json::array()}};
  for (const auto& [target, is_hollow] : group.is_hollow) {
    json["targets"].push_back(to_string(target));
    if (is_hollow) json["hollow_targets"].push_back(to_string(target));
  }
  for (const StatusName& name : status_names) json[name.key] = gpus_where(group, name.status);
  json["names"] = group.names;
  return json;
}

void add_summary(Json& json, const Summary& summary, const Kernels& kernels, std::string_view path = {}) {
  json["machines"] = summary.machines;
  json["glibc"] = or_null(summary.glibc);
  json["glibcxx"] = or_null(summary.glibcxx);
  json["cxxabi"] = or_null(summary.cxxabi);
  json["cxx11_abi"] = summary.cxx11_abi ? Json(*summary.cxx11_abi) : Json();
  json["cuda_majors"] = summary.cuda_majors;
  json["sass"] = target_names(summary.gpu, Kind::sass);
  json["ptx"] = target_names(summary.gpu, Kind::ptx);
  json["gpu_code"] = Json::array();
  for (const auto& [target, images] : summary.gpu.targets) {
    const TargetKernels counts = kernels_for(target, kernels, path);
    json["gpu_code"].push_back({{"target", to_string(target)},
                                {"images", images.count},
                                {"compressed_images", images.compressed},
                                {"relocatable_images", images.relocatable},
                                {"bytes", images.bytes},
                                {"unpacked_bytes", images.unpacked_bytes},
                                {"has_kernels", images.has_kernels},
                                {"kernels", counts.all},
                                {"hollow_kernels", counts.hollow}});
  }
}

Json binary_json(const Binary& one, const Kernels& kernels) {
  Json json = {{"path", one.path},         {"format", one.format},
               {"size", one.size},         {"soname", or_null(one.elf.soname)},
               {"needed", one.elf.needed}, {"rpath", one.elf.rpath}};
  add_summary(json, summarize({&one, 1}), kernels, one.path);
  return json;
}

Strings summary_cells(std::string label, std::uint64_t size, const Summary& summary) {
  Strings majors;
  for (const unsigned major : summary.cuda_majors) majors.push_back(std::to_string(major));
  Strings cells = {std::move(label),
                   human_size(size),
                   join({summary.machines.begin(), summary.machines.end()}, " "),
                   summary.glibc,
                   summary.glibcxx,
                   summary.cxxabi,
                   !summary.cxx11_abi   ? ""
                   : *summary.cxx11_abi ? "cxx11"
                                        : "pre-cxx11",
                   join(majors, " ")};
  std::ranges::replace(cells, "", "-");
  return cells;
}

Table binaries_table(const Scan& scan, const Summary& all) {
  Table table{{"binary", "size", "machine", "GLIBC", "GLIBCXX", "CXXABI", "C++ ABI", "CUDA"}};
  std::uint64_t size = 0;
  for (const Binary& one : scan.binaries) {
    table.rows.push_back(summary_cells(one.path, one.size, summarize({&one, 1})));
    size += one.size;
  }
  if (table.rows.size() > 1) table.rows.push_back(summary_cells("all", size, all));
  return table;
}

std::string links_text(const Scan& scan) {
  std::string text;
  for (const Binary& one : scan.binaries) {
    std::string lines;
    const auto add = [&](const char* label, const Strings& items) {
      if (!items.empty()) lines += fmt::format("  {:<6} {}\n", label, printable(join(items, " ")));
    };
    add("needs", one.elf.needed);
    add("RPATH", one.elf.rpath);
    add("SASS", target_names(one.gpu, Kind::sass));
    add("PTX", target_names(one.gpu, Kind::ptx));
    if (!lines.empty()) text += printable(one.path) + "\n" + lines;
  }
  return text;
}

Table code_table(const binary::GpuCode& code, const Kernels& kernels) {
  Table table{{"GPU code", "images", "compressed", "size", "unpacked", "kernels", "hollow"}};
  for (const auto& [target, images] : code.targets) {
    const TargetKernels counts = kernels_for(target, kernels);
    table.rows.push_back({to_string(target) + (images.has_kernels ? "" : " (no kernels)"),
                          std::to_string(images.count), std::to_string(images.compressed),
                          human_size(images.bytes), human_size(images.unpacked_bytes),
                          std::to_string(counts.all), std::to_string(counts.hollow)});
  }
  return table;
}

/// The frameworks of which the wheel uses only the stable ABI, by name.
std::map<std::string, FrameworkAbi> stable_abis(const Scan& scan) {
  std::map<std::string, FrameworkAbi> abis;
  for (const model::Framework& framework : model::frameworks()) {
    const FrameworkLibraries* libraries = libraries_of_framework(framework.name);
    if (libraries == nullptr) continue;
    if (FrameworkAbi abi = framework_abi(scan, *libraries); abi.is_stable())
      abis[framework.name] = std::move(abi);
  }
  return abis;
}

std::string stable_abi_text(const std::string& framework, const FrameworkAbi& abi) {
  return fmt::format("It uses only the stable ABI of {}, and needs {} for {}.\n", framework,
                     abi.unlisted ? "a version that is newer than tebuild's table" : abi.lowest + " or later",
                     printable(abi.unlisted ? abi.unlisted.name : abi.newest.name));
}

std::string first_and_count(const Strings& paths) {
  return base_name(paths[0]) + (paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "");
}

Table gpus_table(const Scan& scan, const binary::GpuCode& code) {
  Table table{{"GPU", "SM", "runs", "by"}};
  for (const Gpu& gpu : known_gpus()) {
    Support support = support_of(gpu, scan, code);
    const Coverage coverage = coverage_of(code, gpu.sm);
    if (!support.except.empty()) support.by += ", but not " + first_and_count(support.except);
    if (!support.in_part.empty()) {
      support.by += fmt::format(", and only part of {}: {} of {} objects have no code for it",
                                first_and_count(support.in_part), coverage.without_code, coverage.objects);
    }
    if (std::string_view(support.runs) == "native" && coverage.by_jit > 0)
      support.by += fmt::format("; {} of {} objects only by JIT", coverage.by_jit, coverage.objects);
    table.rows.push_back({join(gpu.names, ", "), std::to_string(gpu.sm), support.runs, support.by});
  }
  return table;
}

Table kernels_table(const Kernels& kernels) {
  Table table{{"Kernels on", "SM"}};
  for (const StatusName& name : status_names) table.header.emplace_back(name.words);
  table.header.emplace_back("oldest driver");
  for (const Gpu& gpu : known_gpus()) {
    Strings& row = table.rows.emplace_back(Strings{join(gpu.names, ", "), std::to_string(gpu.sm)});
    for (const StatusName& name : status_names)
      row.push_back(std::to_string(kernels.count_on(gpu.sm, name.status)));
    const std::optional<unsigned> driver = kernels.oldest_driver_on(gpu.sm);
    const bool has_code = std::ranges::any_of(
        kernels.groups, [&](const KernelGroup& group) { return group.target_on(gpu.sm).has_value(); });
    row.push_back(driver ? std::to_string(*driver) : has_code ? "unknown" : "-");
  }
  return table;
}

void read_variant(const Archive& archive, Inspection& inspection) {
  try {
    inspection.label = archive.name().label;
    inspection.properties = properties_of(archive);
  } catch (const Error& error) {
    if (inspection.label.empty()) return;  // a file of any name can be inspected
    Report report(archive.file());
    report.add("variant-file", error.what());
    append(inspection.scan.findings, report.findings());
  }
}

}  // namespace

Inspection inspect(const fs::path& file) {
  const Archive archive(file);
  Inspection inspection{file, parse_metadata(archive.read_info("METADATA")), archive.zip().members().size()};
  for (const binary::ZipMember& member : archive.zip().members()) inspection.unpacked_size += member.size;
  inspection.scan = scan_wheel(archive, {});
  inspection.kernels = read_kernels(archive, inspection.scan);
  append(inspection.scan.findings, inspection.kernels.findings);
  read_variant(archive, inspection);
  return inspection;
}

Json as_json(const Inspection& inspection, bool names_kernels) {
  const Kernels& kernels = inspection.kernels;
  const Scan& scan = inspection.scan;
  const Summary all = summarize(scan.binaries);
  Json json = {
      {"file", inspection.file.string()},          {"name", inspection.metadata.name},
      {"version", inspection.metadata.version},    {"members", inspection.members},
      {"unpacked_size", inspection.unpacked_size}, {"oldest_manylinux", or_null(oldest_tag(scan, all))}};
  json["variant"] = inspection.label.empty()
                        ? Json()
                        : Json{{"label", inspection.label}, {"properties", inspection.properties}};
  json["needed"] = needed_libraries(scan);
  json["stable_abi"] = Json::object();
  for (const auto& [framework, abi] : stable_abis(scan))
    json["stable_abi"][framework] = or_null(abi.unlisted ? "" : abi.lowest);
  add_summary(json, all, kernels);
  json["gpus"] = json["binaries"] = json["findings"] = Json::array();
  for (const Gpu& gpu : known_gpus()) {
    const Support support = support_of(gpu, scan, all.gpu);
    const Coverage coverage = coverage_of(all.gpu, gpu.sm);
    json["gpus"].push_back({{"sm", gpu.sm},
                            {"names", gpu.names},
                            {"runs", support.runs},
                            {"by", or_null(support.by)},
                            {"except", support.except},
                            {"in_part", support.in_part},
                            {"objects", coverage.objects},
                            {"objects_by_jit", coverage.by_jit},
                            {"objects_without_code", coverage.without_code}});
    Json& entry = json["gpus"].back();
    for (const StatusName& name : status_names)
      entry["kernels"][name.key] = kernels.count_on(gpu.sm, name.status);
    const std::optional<unsigned> driver = kernels.oldest_driver_on(gpu.sm);
    entry["oldest_driver"] = driver ? Json(*driver) : Json();
  }
  for (const Binary& one : scan.binaries) json["binaries"].push_back(binary_json(one, kernels));
  for (const Diagnostic& finding : scan.findings) json["findings"].push_back(as_json(finding));
  if (!names_kernels) return json;
  json["kernels"] = Json::array();
  for (const KernelGroup& group : kernels.groups) json["kernels"].push_back(group_json(group));
  return json;
}

std::string as_text(const Inspection& inspection) {
  const Scan& scan = inspection.scan;
  const Summary all = summarize(scan.binaries);
  Strings parts = {fmt::format("{} {}: {} members, {} unpacked\n", printable(inspection.metadata.name),
                               printable(inspection.metadata.version), inspection.members,
                               human_size(inspection.unpacked_size))};
  if (!inspection.label.empty())
    parts[0] += fmt::format("It is the variant {}: {}.\n", inspection.label, describe(inspection.properties));
  if (scan.binaries.empty()) return parts[0] + "No Linux binaries.\n";
  if (const std::string tag = oldest_tag(scan, all); !tag.empty())
    parts[0] += "Its symbol versions allow " + tag + ".\n";
  for (const auto& [framework, abi] : stable_abis(scan)) parts[0] += stable_abi_text(framework, abi);
  parts.push_back(as_text(binaries_table(scan, all)));
  if (std::string links = links_text(scan); !links.empty()) parts.push_back(std::move(links));
  parts.push_back(all.gpu.targets.empty() ? "No GPU code.\n"
                                          : as_text(code_table(all.gpu, inspection.kernels)));
  if (has_kernels(all.gpu)) parts.push_back(as_text(gpus_table(scan, all.gpu)));
  if (!inspection.kernels.groups.empty()) parts.push_back(as_text(kernels_table(inspection.kernels)));
  return join(parts, "\n");
}

std::string as_text(const KernelGroup& group) {
  Strings clauses;
  for (const StatusName& name : status_names) {
    Strings numbers;
    for (const unsigned sm : gpus_where(group, name.status)) numbers.push_back(std::to_string(sm));
    if (!numbers.empty()) clauses.push_back(fmt::format("{} on {}", name.words, join(numbers, " ")));
  }
  std::string text = fmt::format("{}: {}\n", printable(group.binary), join(clauses, "; "));
  for (const std::string& name : group.names) text += "  " + printable(name) + "\n";
  return text;
}

}  // namespace tebuild::wheel
