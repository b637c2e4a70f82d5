#include <algorithm>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/upstream/survey.hpp"

namespace tebuild::upstream {
namespace {

using Combinations = std::vector<model::Tuple>;

void add_in_order(Addition& entry, const char* key, const std::string& version) {
  Strings versions = entry.value(key, Strings());
  if (contains(versions, version)) return;
  versions.push_back(version);
  std::ranges::sort(versions);  // puts 3.14 before 3.14t
  std::ranges::stable_sort(versions, packaging::numbers_less);
  entry[key] = versions;
}

/// One value if both arches have it. `none` is for an arch whose variant on PyPI is not known.
Addition pypi_value(const model::Variables& by_arch) {
  Addition value;
  for (const std::string& arch : config::architectures())
    value[arch] = model::lookup_in(by_arch)(arch).value_or("none");
  return value.front() == value.back() ? Addition(value.front()) : value;
}

Combinations combinations_of(const config::TorchSeries& series) {
  Combinations all;
  Strings variants = cudas_of(series, "", false);
  variants.emplace_back("cpu");
  for (const std::string& release : series.releases) {
    for (const std::string& python : series.pythons) {
      for (const std::string& cuda : variants) {
        for (const std::string& arch : config::architectures())
          all.push_back(
              model::Tuple({{"torch", release}, {"python", python}, {"cuda", cuda}, {"arch", arch}}));
      }
    }
  }
  return all;
}

bool covers(const Addition& gap, const model::Tuple& row) {
  return std::ranges::all_of(row.entries(), [&](const model::Tuple::Entry& entry) {
    return gap.value(entry.first, entry.second) == entry.second;
  });
}

/// The fewest of its keys that cover nothing present. `torch` stays, since a later patch may fill the gap.
Addition widest_gap(const model::Tuple& missing, const Combinations& present) {
  static const std::vector<Strings> choices = {{"arch"},
                                               {"python"},
                                               {"cuda"},
                                               {"python", "arch"},
                                               {"cuda", "arch"},
                                               {"python", "cuda"},
                                               {"python", "cuda", "arch"}};
  Addition gap;
  for (const Strings& keys : choices) {
    gap = Addition::object({{"torch", missing.get("torch")}});
    for (const std::string& key : keys) gap[key] = missing.get(key);
    if (std::ranges::none_of(present, [&](const model::Tuple& row) { return covers(gap, row); })) break;
  }
  return gap;
}

}  // namespace

Addition Survey::lists_beyond(const config::Compatibility& table) const {
  Builds builds = torches_;
  std::ranges::stable_sort(builds, packaging::numbers_less, &Build::version);
  Addition learned = Addition::object();
  const auto entry_of = [&](const std::string& series) -> Addition& {
    Addition& entry = learned["torch"][series];
    return entry.is_null() ? entry = Addition::object() : entry;
  };
  for (const Build& build : builds) {
    const std::string series = packaging::minor_version(build.version);
    const config::TorchSeries none;
    const config::TorchSeries& known = table.torch(series) != nullptr ? *table.torch(series) : none;
    if (!contains(known.releases, build.version)) add_in_order(entry_of(series), "releases", build.version);
    if (!build.python.empty() && !contains(known.pythons, build.python))
      add_in_order(entry_of(series), "python", build.python);
    if (!build.cuda.empty() && build.cuda != "cpu" &&
        !contains(cudas_of(known, build.arch, false), build.cuda))
      add_in_order(entry_of(series), "cuda", build.cuda);
  }
  for (const auto& [series, variants] : on_pypi_) {
    const config::TorchSeries* known = table.torch(series);
    const bool is_new = known == nullptr && learned.contains("torch") && learned["torch"].contains(series);
    if (is_new || (known != nullptr && known->pypi.empty() && !variants.empty()))
      entry_of(series)["pypi"] = pypi_value(variants);
    if (is_new && !has_read_variants_) entry_of(series)["cuda_incomplete"] = true;
  }
  for (const std::string& cuda : versions_of("cuda")) {
    if (packaging::numbers_less(table.toolkits().back().version, cuda))
      learned["cuda"][cuda] = Addition::object();
  }
  return learned;
}

Addition Survey::gaps_beyond(const config::Compatibility& table,
                             const config::Compatibility& extended) const {
  Addition learned = Addition::object();
  for (const config::TorchSeries& series : extended.torches()) {
    if (packaging::numbers_less(series.series, oldest_torch_) || oldest_torch_.empty()) continue;
    const config::TorchSeries* known = table.torch(series.series);
    Combinations present;
    Combinations missing;
    for (const model::Tuple& row : combinations_of(series)) {
      // What the table had stays, since a row may be there for it.
      const bool was_there =
          known != nullptr && contains(known->releases, row.get("torch")) && table.publishes(row);
      const std::optional<bool> exists = was_there ? true : has_torch(row);
      if (exists == true) present.push_back(row);
      if (exists == false && row.get("cuda") != "cpu" && extended.publishes(row)) missing.push_back(row);
    }
    while (!missing.empty()) {
      const Addition gap = widest_gap(missing.front(), present);
      learned["torch"][series.series]["except"].push_back(gap);
      std::erase_if(missing, [&](const model::Tuple& row) { return covers(gap, row); });
    }
  }
  return learned;
}

}  // namespace tebuild::upstream
