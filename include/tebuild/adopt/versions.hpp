#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/adopt/project_survey.hpp"
#include "tebuild/base/diagnostic.hpp"
#include "tebuild/config/compatibility.hpp"
#include "tebuild/model/tuple.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::adopt {

using Tuples = std::vector<model::Tuple>;

/// In rising order, with the free-threaded ones.
Strings released_pythons();
/// Whether the tuple's image brings its own Python, framework and CUDA.
bool is_ngc(const model::Tuple& tuple);

/// Chooses the versions and GPUs that a project supports and that tebuild can build.
class VersionChooser {
 public:
  /// If there are no such versions, it drops from the survey what rules them out, and adds a warning.
  explicit VersionChooser(ProjectSurvey& project);

  /// The tuples of a project that has no matrix yet.
  Tuples first_tuples();
  /// Adds the keys that the project needs, with a tuple for each Python. None if no choice can be built.
  Tuples complete(const model::Tuple& given);
  /// If the tuple's CUDA is a later minor than its framework has, that becomes its `nvcc`.
  model::Tuple with_later_nvcc(model::Tuple tuple) const;
  /// What `validate` has against this tuple, or "".
  std::string problem_with(const model::Tuple& tuple);

 private:
  void relax_requirements();
  Strings framework_choices(const model::Tuple& tuple) const;
  Strings cuda_choices(const model::Tuple& tuple) const;
  bool add_gpus(model::Tuple& tuple, bool may_use_default) const;
  Tuples with_pythons(const model::Tuple& tuple);

  ProjectSurvey& project_;
  config::Compatibility table_;
  sys::TemporaryFolder scratch_;
  std::map<std::string, std::string> problems_;
};

/// What `validate` finds in this text.
Diagnostics validate_text(const std::string& yaml, const sys::TemporaryFolder& scratch);

}  // namespace tebuild::adopt
