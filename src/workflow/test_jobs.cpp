#include <fmt/core.h>

#include "tebuild/workflow/jobs.hpp"
#include "tebuild/workflow/yaml.hpp"

namespace tebuild::workflow {

void add_test_jobs(const WorkflowLayout& layout, model::Variables& values) {
  const std::string steps = fill_template("test-steps", values);
  // A rehearsal has no kernels, and a stranger's pull request must not run on the project's own machines.
  const std::string condition =
      fmt::format("needs.plan.result == 'success' && !({}) && !github.event.pull_request.head.repo.fork",
                  values["rehearses"]);
  std::size_t number = 0;
  for (const TestJob& job : layout.test_jobs) {
    values["build_jobs"] += "\n" +
                            fill_template("build-job", {{"id", job.id},
                                                        {"after", "plan, " + join(job.after, ", ")},
                                                        {"condition", condition},
                                                        {"job_keys", ""}}) +
                            values["job_env"] +
                            shared_steps("test", ++number, layout.test_jobs.size(), steps);
    values["planned_jobs"] += "," + job.id;
    values["all_jobs"] += ", " + job.id;
  }
}

}  // namespace tebuild::workflow
