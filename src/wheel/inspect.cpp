#include "tebuild/wheel/inspect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "tebuild/base/table.hpp"
#include "tebuild/wheel/checks.hpp"
#include "tebuild/wheel/gpus.hpp"

namespace tebuild::wheel {
namespace {

using Json = nlohmann::ordered_json;
using Kind = binary::GpuTarget::Kind;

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
      const SymbolVersion version(need.version);
      if (version.family == family && version.numbers > numbers_of(newest))
        newest = need.version.substr(family.size() + 1);
    }
  }
  return newest;
}

/// Imports from torch decide, where there are any.
std::optional<bool> agreed_abi(std::span<const Binary> binaries) {
  for (const bool from_torch : {true, false}) {
    std::set<bool> seen;
    for (const Binary& one : binaries) {
      for (const AbiEvidence& evidence : one.abi) {
        if (evidence.from_torch == from_torch) seen.insert(evidence.cxx11);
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

std::string oldest_tag(const Contents& contents, const Summary& summary) {
  if (summary.machines.size() != 1) return "";
  const std::string level = oldest_manylinux(contents, *summary.machines.begin());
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
  Strings except;  // the binaries whose GPU code it cannot run, though it runs that of others
};

Support support_of(const Gpu& gpu, const Contents& contents, const binary::GpuCode& code) {
  const std::optional<binary::GpuTarget> best = best_for(code, gpu.sm);
  if (!best) return {};
  Support support{best->kind == Kind::sass ? "native" : "jit", to_string(*best)};
  for (const Binary& one : contents.binaries) {
    if (one.lacks_code_for(gpu.sm)) support.except.push_back(one.path);
  }
  return support;
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

void add_summary(Json& json, const Summary& summary) {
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
    json["gpu_code"].push_back({{"target", to_string(target)},
                                {"images", images.count},
                                {"compressed_images", images.compressed},
                                {"bytes", images.bytes},
                                {"unpacked_bytes", images.unpacked_bytes},
                                {"has_kernels", images.has_kernels}});
  }
}

Json binary_json(const Binary& one) {
  Json json = {{"path", one.path},         {"format", one.format},
               {"size", one.size},         {"soname", or_null(one.elf.soname)},
               {"needed", one.elf.needed}, {"rpath", one.elf.rpath}};
  add_summary(json, summarize({&one, 1}));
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

Table binaries_table(const Contents& contents, const Summary& all) {
  Table table{{"binary", "size", "machine", "GLIBC", "GLIBCXX", "CXXABI", "C++ ABI", "CUDA"}};
  std::uint64_t size = 0;
  for (const Binary& one : contents.binaries) {
    table.rows.push_back(summary_cells(one.path, one.size, summarize({&one, 1})));
    size += one.size;
  }
  if (table.rows.size() > 1) table.rows.push_back(summary_cells("all", size, all));
  return table;
}

std::string links_text(const Contents& contents) {
  std::string text;
  for (const Binary& one : contents.binaries) {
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

Table code_table(const binary::GpuCode& code) {
  Table table{{"GPU code", "images", "compressed", "size", "unpacked"}};
  for (const auto& [target, images] : code.targets) {
    table.rows.push_back({to_string(target) + (images.has_kernels ? "" : " (no kernels)"),
                          std::to_string(images.count), std::to_string(images.compressed),
                          human_size(images.bytes), human_size(images.unpacked_bytes)});
  }
  return table;
}

Table gpus_table(const Contents& contents, const binary::GpuCode& code) {
  Table table{{"GPU", "SM", "runs", "by"}};
  for (const Gpu& gpu : known_gpus()) {
    Support support = support_of(gpu, contents, code);
    if (!support.except.empty()) {
      support.by += ", but not " + base_name(support.except[0]);
      if (support.except.size() > 1) support.by += fmt::format(" and {} more", support.except.size() - 1);
    }
    table.rows.push_back({join(gpu.names, ", "), std::to_string(gpu.sm), support.runs, support.by});
  }
  return table;
}

}  // namespace

Inspection inspect(const std::filesystem::path& file) {
  const Archive archive(file);
  Inspection inspection{file, parse_metadata(archive.read_info("METADATA")), archive.zip().members().size()};
  for (const binary::ZipMember& member : archive.zip().members()) inspection.unpacked_size += member.size;
  inspection.contents = scan(archive, {});
  return inspection;
}

Json as_json(const Inspection& inspection) {
  const Contents& contents = inspection.contents;
  const Summary all = summarize(contents.binaries);
  Json json = {
      {"file", inspection.file.string()},          {"name", inspection.metadata.name},
      {"version", inspection.metadata.version},    {"members", inspection.members},
      {"unpacked_size", inspection.unpacked_size}, {"oldest_manylinux", or_null(oldest_tag(contents, all))}};
  add_summary(json, all);
  json["gpus"] = json["binaries"] = json["findings"] = Json::array();
  for (const Gpu& gpu : known_gpus()) {
    const Support support = support_of(gpu, contents, all.gpu);
    json["gpus"].push_back({{"sm", gpu.sm},
                            {"names", gpu.names},
                            {"runs", support.runs},
                            {"by", or_null(support.by)},
                            {"except", support.except}});
  }
  for (const Binary& one : contents.binaries) json["binaries"].push_back(binary_json(one));
  for (const Diagnostic& finding : contents.findings) json["findings"].push_back(as_json(finding));
  return json;
}

std::string as_text(const Inspection& inspection) {
  const Contents& contents = inspection.contents;
  const Summary all = summarize(contents.binaries);
  Strings parts = {fmt::format("{} {}: {} members, {} unpacked\n", printable(inspection.metadata.name),
                               printable(inspection.metadata.version), inspection.members,
                               human_size(inspection.unpacked_size))};
  if (contents.binaries.empty()) return parts[0] + "No Linux binaries.\n";
  if (const std::string tag = oldest_tag(contents, all); !tag.empty())
    parts[0] += "Its symbol versions allow " + tag + ".\n";
  parts.push_back(as_text(binaries_table(contents, all)));
  if (std::string links = links_text(contents); !links.empty()) parts.push_back(std::move(links));
  parts.push_back(all.gpu.targets.empty() ? "No GPU code.\n" : as_text(code_table(all.gpu)));
  if (has_kernels(all.gpu)) parts.push_back(as_text(gpus_table(contents, all.gpu)));
  return join(parts, "\n");
}

}  // namespace tebuild::wheel
