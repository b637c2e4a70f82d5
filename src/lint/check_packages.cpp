#include <algorithm>

#include "tebuild/environment/obstacles.hpp"
#include "tebuild/lint/checks.hpp"

namespace tebuild::lint {

void check_packages(const matrix::Expansion& expansion, const Positions& targets,
                    config::Findings& findings) {
  const config::ReleaseFile& file = *expansion.file;
  for (const std::size_t position : targets) {
    const model::Target& target = expansion.targets()[position];
    std::vector<environment::Obstacle> obstacles = environment::find_obstacles(file.project, target);
    for (const model::Target& tuple : target.served)
      std::ranges::move(environment::find_obstacles(file.project, tuple), std::back_inserter(obstacles));
    for (environment::Obstacle& obstacle : obstacles) {
      const std::vector<std::uint32_t> tuples = expansion.tuples_of(position);
      const auto has_value = [&](std::uint32_t i) {
        return expansion.tuples[i].values.get(obstacle.key) == obstacle.value;
      };
      const auto origin = obstacle.key.empty() ? tuples.end() : std::ranges::find_if(tuples, has_value);
      const Location where = origin != tuples.end()
                                 ? file.document.locate(expansion.origin_of(*origin, obstacle.key))
                                 : obstacle.where;
      // A value that is already an error, such as a CUDA that does not exist, needs no second one.
      const auto is_error_there = [&](const Diagnostic& other) {
        return other.severity == Severity::error && other.where.line == where.line &&
               other.where.column == where.column;
      };
      if (std::ranges::any_of(findings.all(), is_error_there)) continue;
      findings.add(Severity::error, where, "cannot-build", std::move(obstacle.message),
                   std::move(obstacle.fix));
    }
  }
}

}  // namespace tebuild::lint
