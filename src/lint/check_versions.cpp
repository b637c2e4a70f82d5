#include <fmt/core.h>

#include <algorithm>

#include "tebuild/lint/checks.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::lint {
namespace {

using model::Tuple;
using packaging::minor_version;
using packaging::numbers_less;

Tuple only_keys(const Tuple& tuple, const Strings& keys) {
  Tuple result;
  for (const std::string& key : keys) {
    if (tuple.has(key)) result.set(key, tuple.get(key));
  }
  return result;
}

/// Checks one tuple, or a core made of several, against the table.
class VersionChecker {
 public:
  VersionChecker(const matrix::Expansion& expansion, config::Findings& findings, std::size_t tuple,
                 Tuple values)
      : expansion_(expansion),
        findings_(findings),
        table_(expansion.file->table),
        tuple_(tuple),
        values_(std::move(values)) {}

  /// `nvcc` is the CUDA that compiles it.
  void check(const std::string& nvcc) {
    for (const auto& [key, value] : values_.entries()) {
      if (!model::canonical(key, value).problem.empty()) return;  // reported when it was read
    }
    const bool knows_cuda = check_cuda();
    if (knows_cuda) check_sm(nvcc, "");
    const bool knows_python = check_python();
    // An NGC image brings a torch of its own, which PyTorch never published.
    if (values_.has("torch") && !model::tuple_placeholder(values_, "ngc"))
      check_torch(knows_python, knows_cuda);
  }

  void check_sm(const std::string& cuda, std::string_view whose) {
    const Strings missing = table_.missing_targets(cuda, values_.get("sm"));
    if (missing.empty()) return;
    Strings knowing;
    for (const config::Toolkit& toolkit : table_.toolkits()) {
      if (contains(toolkit.targets, missing.front())) knowing.push_back(toolkit.version);
    }
    report(Severity::error, "sm", "unsupported-sm",
           fmt::format("CUDA {} cannot compile for sm {}{}", minor_version(cuda), listed(missing), whose),
           fmt::format(
               "{}CUDA {} has {}",
               knowing.empty() ? "" : fmt::format("sm {} is in CUDA {}; ", missing.front(), listed(knowing)),
               minor_version(cuda), listed(table_.toolkit(cuda)->targets)));
  }

 private:
  void report(Severity severity, std::string_view key, const char* rule, std::string message,
              std::string fix) {
    findings_.add(severity, findings_.document().locate(expansion_.origin_of(tuple_, key)), rule,
                  std::move(message), std::move(fix));
  }

  void outside_table(std::string_view key, bool newer) {
    report(Severity::warning, key, "unknown-version",
           fmt::format("{} {} is {} than the built-in table, so it is not checked", key, values_.get(key),
                       newer ? "newer" : "older"),
           newer ? "upgrade tebuild, or describe it under `compatibility:`"
                 : "describe it under `compatibility:`");
  }

  void unpublished(std::string_view key, std::string message, std::string fix) {
    report(Severity::error, key, "unpublished-torch", std::move(message), std::move(fix));
  }

  /// Whether the table can speak for this CUDA.
  bool check_cuda() {
    const std::string& cuda = values_.get("cuda");
    if (cuda.empty() || cuda == "cpu" || table_.toolkit(cuda) != nullptr) return true;
    const bool newer = numbers_less(table_.toolkits().back().version, cuda);
    if (newer || numbers_less(cuda, packaging::major_version(table_.toolkits().front().version))) {
      outside_table("cuda", newer);
      return false;
    }
    Strings known;
    for (const config::Toolkit& toolkit : table_.toolkits()) known.push_back(toolkit.version);
    if (!contains(cuda, ".")) {
      report(Severity::error, "cuda", "unknown-cuda",
             fmt::format("CUDA {} is ambiguous without its minor version", cuda),
             "write one of " + listed(known));
    } else if (numbers_less(cuda, known.front())) {
      outside_table("cuda", false);
    } else {
      report(Severity::error, "cuda", "unknown-cuda", fmt::format("there is no CUDA {}", cuda),
             "there are " + listed(known));
    }
    return false;
  }

  bool check_python() {
    const std::string& python = values_.get("python");
    if (!python.empty() && !contains(python, ".")) return false;  // reported when it was read
    const auto reaches_it = [&](const config::TorchSeries& series) {
      return !series.pythons.empty() && !numbers_less(series.pythons.back(), minor_version(python));
    };
    if (std::any_of(table_.torches().rbegin(), table_.torches().rend(), reaches_it)) return true;
    outside_table("python", true);
    return false;
  }

  void check_torch(bool knows_python, bool knows_cuda) {
    const std::string& torch = values_.get("torch");
    const config::TorchSeries* series = table_.torch(torch);
    if (series == nullptr) {
      const bool newer = numbers_less(table_.torches().back().series, torch);
      if (contains(torch, ".") && (newer || numbers_less(torch, table_.torches().front().series)))
        return outside_table("torch", newer);
      return unpublished("torch", fmt::format("there is no torch {}", torch),
                         "there are " + listed(table_.published_values("torch")));
    }
    // Nightlies and release candidates had other variants than the release.
    if (!packaging::is_dotted_number(torch)) return;
    if (!contains(series->releases, packaging::with_patch(torch))) outside_table("torch", true);
    if (knows_python && !series->pythons.empty()) check_torch_python(*series);
    if (knows_cuda && !series->cudas.empty() && check_torch_cuda(*series)) check_torch_abi();
  }

  void check_torch_python(const config::TorchSeries& series) {
    Tuple asked = only_keys(values_, {"torch", "python", "arch"});
    if (table_.publishes(asked, true)) return;
    const bool only_this_arch = table_.publishes(only_keys(values_, {"torch", "python"}), true);
    Strings existing;
    for (const std::string& python : series.pythons) {
      asked.set("python", python);
      if (table_.publishes(asked)) existing.push_back(python);
    }
    unpublished("torch",
                fmt::format("torch {} was never published for Python {}{}", values_.get("torch"),
                            values_.get("python"), only_this_arch ? " on " + values_.get("arch") : ""),
                fmt::format("it exists for Python {}", listed(existing)));
  }

  bool check_torch_cuda(const config::TorchSeries& series) {
    if (table_.publishes(only_keys(values_, {"torch", "cuda", "arch"}), true)) return true;
    const std::string& arch = values_.get("arch");
    const std::string variant =
        fmt::format("CUDA {}{}", minor_version(values_.get("cuda")), arch.empty() ? "" : " on " + arch);
    const Strings cudas = cudas_of(series, arch, true);
    const std::string existing =
        cudas.empty() ? "it exists only for `cuda: cpu`" : "it exists for CUDA " + listed(cudas);
    if (series.cudas_incomplete) {
      report(Severity::warning, "torch", "unknown-version",
             fmt::format("the built-in table cannot tell if torch {} exists for {}", values_.get("torch"),
                         variant),
             existing + "; add others under `compatibility:`");
      return false;
    }
    Strings others;
    for (const config::TorchSeries& other : table_.torches()) {
      if (contains(cudas_of(other, arch, true), minor_version(values_.get("cuda"))))
        others.push_back(other.series);
    }
    unpublished("torch", fmt::format("torch {} was never published for {}", values_.get("torch"), variant),
                existing + (others.empty() ? "" : fmt::format("; {} has torch {}", variant, listed(others))));
    return false;
  }

  void check_torch_abi() {
    const Tuple variant = only_keys(values_, {"torch", "cuda", "arch", "cxx11_abi"});
    if (table_.publishes(variant, true)) return;
    const bool asked = values_.get("cxx11_abi") == "true";
    unpublished(
        "cxx11_abi",
        fmt::format("torch {} was never published with cxx11_abi {} for {}", values_.get("torch"), asked,
                    values_.has("cuda") || values_.has("arch")
                        ? model::describe(only_keys(values_, {"cuda", "arch"}))
                        : "any CUDA"),
        fmt::format("it has cxx11_abi {} there; write that, or leave the key out", !asked));
  }

  const matrix::Expansion& expansion_;
  config::Findings& findings_;
  const config::Compatibility& table_;
  std::size_t tuple_;
  Tuple values_;
};

void check_nvcc(const config::ReleaseFile& file, const model::Target& target, config::Findings& findings) {
  const std::string nvcc = target.nvcc();
  if (!model::types::nvcc.as_written(nvcc).problem.empty() || file.table.toolkit(nvcc) != nullptr) return;
  findings.add(Severity::warning, target.recipe->place_of("nvcc"), "unknown-version",
               fmt::format("nvcc {} is not in the built-in table, so it is not checked", nvcc),
               "correct `nvcc`, or describe that CUDA under `compatibility:`");
}

}  // namespace

void check_versions(const matrix::Expansion& expansion, const Positions& targets,
                    config::Findings& findings) {
  std::set<std::pair<const config::Block*, std::string>> checked;  // users' axes multiply rows, not cases
  for (const std::size_t position : targets) {
    const model::Target& target = expansion.targets()[position];
    const std::vector<std::uint32_t> members = expansion.tuples_of(position);
    const bool is_core = target.is_core();
    const bool has_own_nvcc = target.nvcc() != target.cuda();
    bool members_are_fine = true;
    for (const std::uint32_t member : members) {
      const Tuple& tuple = expansion.tuples[member].values;
      Tuple values = only_keys(tuple, is_core ? Strings{"cuda", "sm"} : model::known_keys());
      members_are_fine = members_are_fine && is_core &&
                         expansion.file->table.missing_targets(tuple.get("cuda"), tuple.get("sm")).empty();
      const std::string nvcc = has_own_nvcc ? target.nvcc() : tuple.get("cuda");
      if (checked.emplace(expansion.origins[member], model::describe(values) + " " + nvcc).second)
        VersionChecker(expansion, findings, member, values).check(nvcc);
    }
    const auto is_built_on = [&](const model::Target& tuple) { return tuple.id == target.id; };
    if (std::ranges::none_of(target.tuples(), is_built_on))
      VersionChecker(expansion, findings, members.front(), only_keys(target.values, model::known_keys()))
          .check(target.nvcc());
    if (has_own_nvcc) check_nvcc(*expansion.file, target, findings);
    if (is_core && members_are_fine) {
      VersionChecker(expansion, findings, members.front(), target.values)
          .check_sm(target.values.get("cuda"),
                    fmt::format(", which {} needs for its other tuples", target.id));
    }
  }
}

}  // namespace tebuild::lint
