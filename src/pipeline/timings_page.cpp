#include "tebuild/pipeline/timings_page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/table.hpp"
#include "tebuild/environment/balance.hpp"
#include "tebuild/model/templates.hpp"

namespace tebuild::pipeline {
namespace {

using Compiles = std::vector<agent::Compile>;

constexpr std::size_t files_in_a_table = 10;
/// A file with fewer reads little more than the C++ library.
constexpr int many_headers = 500;

std::string paragraph(std::string_view text) { return fmt::format("<p>{}</p>\n", escape_html(text)); }

std::string_view kind_of(const agent::Compile& one) {
  return one.hit ? "hit" : one.compiler == "nvcc" ? "nvcc" : "host";
}

/// The most that the compilers can have used together: each counts with its peak while it runs.
std::uint64_t memory_at_once(const Compiles& compiles) {
  std::map<double, std::int64_t> changes;
  for (const agent::Compile& one : compiles) {
    if (one.hit) continue;
    changes[one.started] += static_cast<std::int64_t>(one.peak_memory);
    changes[one.ended] -= static_cast<std::int64_t>(one.peak_memory);
  }
  std::int64_t now = 0;
  std::int64_t most = 0;
  for (const auto& [time, change] : changes) most = std::max(most, now += change);
  return static_cast<std::uint64_t>(most);
}

std::string summary_table(const Timings& timings) {
  double spent = 0;
  double saved = 0;
  for (const agent::Compile& one : timings.compiles) (one.hit ? saved : spent) += one.seconds;
  const auto hits = std::ranges::count(timings.compiles, true, &agent::Compile::hit);
  return as_html({{"Files", "Cache hits", "CPU time of compilers", "Saved by the cache", "Compilers at once",
                   "Their memory, at most"},
                  {{std::to_string(timings.compiles.size()), std::to_string(hits), human_duration(spent),
                    human_duration(saved), std::to_string(timings.costs.jobs),
                    human_size(memory_at_once(timings.compiles))}}});
}

std::string steps_table(const model::Variables& steps) {
  std::multimap<double, std::string, std::greater<>> by_time;
  for (const auto& [key, seconds] : steps)
    by_time.emplace(std::stod(seconds), replace_all(replace_all(key, "_seconds", ""), "_", " "));
  Table table{{"Step", "Time"}};
  for (const auto& [seconds, step] : by_time) table.rows.push_back({step, human_duration(seconds)});
  return as_html(table);
}

std::string timeline(Compiles compiles) {
  if (compiles.empty()) return paragraph("The build compiled nothing.");
  std::ranges::sort(compiles, {}, &agent::Compile::started);
  const double end = std::max(std::ranges::max(compiles, {}, &agent::Compile::ended).ended, 0.001);
  struct Lane {
    double free_from = 0;
    std::string bars;
  };
  std::vector<Lane> lanes;
  for (const agent::Compile& one : compiles) {
    auto lane = std::ranges::find_if(lanes, [&](const Lane& each) { return each.free_from <= one.started; });
    if (lane == lanes.end()) lane = lanes.emplace(lanes.end());
    lane->free_from = one.ended;
    const std::string title = fmt::format(
        "{}: {}, {}, after waiting {}", printable(one.source), human_duration(one.ended - one.started),
        one.hit ? "from the cache" : human_size(one.peak_memory), human_duration(one.waited));
    lane->bars +=
        fmt::format(R"(<span class="{}" style="left:{:.3f}%;width:{:.3f}%" title="{}">{}</span>)",
                    kind_of(one), 100 * one.started / end, 100 * (one.ended - one.started) / end,
                    escape_html(title), escape_html(printable(split("/" + one.source, '/').back())));
  }
  std::string html;
  for (const Lane& lane : lanes) html += fmt::format("<div class=\"lane\">{}</div>\n", lane.bars);
  html += "<div class=\"axis\">";
  for (const double part : {0.0, 0.25, 0.5, 0.75, 1.0})
    html += fmt::format("<span>{}</span>", human_duration(part * end));
  return html + "</div>\n";
}

template <typename Field>
std::string top_files(Compiles compiles, Field agent::Compile::*field) {
  std::ranges::stable_sort(compiles, std::greater<>(), field);
  compiles.resize(std::min(compiles.size(), files_in_a_table));
  Table table{{"File", "CPU time", "Memory", "Object", "Cache"}};
  for (const agent::Compile& one : compiles) {
    table.rows.push_back({printable(one.source), human_duration(one.seconds), human_size(one.peak_memory),
                          human_size(one.size), one.hit ? "hit" : "miss"});
  }
  return as_html(table);
}

std::string misses_table(const Compiles& compiles) {
  std::map<std::string, Strings> by_reason;
  for (const agent::Compile& one : compiles) {
    if (!one.hit)
      by_reason[one.uncached.empty() ? one.miss : "never cached: " + one.uncached].push_back(one.source);
  }
  if (by_reason.empty()) return paragraph("No file missed the cache.");
  Table table{{"Why", "Files", "Such as"}};
  for (const auto& [reason, files] : by_reason)
    table.rows.push_back({printable(reason), std::to_string(files.size()), printable(files[0])});
  return as_html(table);
}

std::string slices_table(const environment::CostRecord& costs) {
  Table table{{"Slices", "Slowest job", "With the last job", "Of the unsliced time"}};
  const double whole = std::max(environment::elapsed_seconds(costs, 1), 0.001);
  double before = 0;
  for (int slices = 1; slices <= 64; slices *= 2) {
    const double job = environment::longest_job_seconds(costs, slices);
    if (std::exchange(before, job) == job) break;
    const double elapsed = environment::elapsed_seconds(costs, slices);
    table.rows.push_back({std::to_string(slices), human_duration(job), human_duration(elapsed),
                          fmt::format("{:.0f}%", 100 * elapsed / whole)});
  }
  return as_html(table);
}

/// The quickest of the files cannot have spent more on their common headers than its whole time.
std::string precompile_advice(const Timings& timings) {
  if (timings.precompiles) return "This wheel has the precompile key already.";
  std::vector<double> seconds;
  for (const agent::Compile& one : timings.compiles) {
    if (one.compiler != "nvcc" && one.headers >= many_headers) seconds.push_back(one.seconds);
  }
  if (seconds.size() < 2) {
    return fmt::format(
        "The precompile key would save little: it helps where several C++ files each read {} headers or "
        "more.",
        many_headers);
  }
  return fmt::format(
      "{} C++ files each read {} headers or more. If they start with the same header, naming it in the "
      "precompile key saves at most {} of CPU time.",
      seconds.size(), many_headers,
      human_duration(static_cast<double>(seconds.size() - 1) * std::ranges::min(seconds)));
}

}  // namespace

std::string timings_page(const Timings& timings) {
  const Compiles& compiles = timings.compiles;
  return model::expand(std::string(embedded_file("data/timings-page.html")),
                       {{"id", escape_html(timings.id)},
                        {"summary", summary_table(timings)},
                        {"steps", steps_table(timings.steps)},
                        {"timeline", timeline(compiles)},
                        {"slowest", top_files(compiles, &agent::Compile::seconds)},
                        {"largest", top_files(compiles, &agent::Compile::size)},
                        {"most_memory", top_files(compiles, &agent::Compile::peak_memory)},
                        {"misses", misses_table(compiles)},
                        {"slices", slices_table(timings.costs)},
                        {"precompile", paragraph(precompile_advice(timings))}});
}

}  // namespace tebuild::pipeline
