#include "tebuild/adopt/rehearsal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/adopt/readers.hpp"
#include "tebuild/adopt/yaml_text.hpp"
#include "tebuild/agent/setting_names.hpp"
#include "tebuild/base/embedded.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/sys/http.hpp"

namespace tebuild::adopt {
namespace {

using agent::Cause;
using agent::Correction;
using agent::Corrections;
using agent::Purpose;

constexpr int most_rehearsals = 20;
constexpr std::string_view of_sdist = "sdist.";

bool has_key(const Corrections& corrections, std::string_view key) {
  return std::ranges::count(corrections, key, &Correction::key) > 0;
}

void set_key(const Correction& change, ProjectSurvey& survey) {
  const std::string key(without_prefix(change.key, {of_sdist}));
  Settings& settings = (key == change.key ? survey.wheel : survey.sdist)[key];
  const auto [entry, is_new] = settings.try_emplace(change.name);
  Setting& setting = entry->second;
  if (!change.option.empty() && !is_new) {
    setting.value += (key == "env" ? " " : "\n") + change.value;
    setting.comment += "; " + change.reason;
  } else if (is_new || setting.value != change.value) {
    setting = {change.value, change.reason};
  }
  setting.needs_cuda =
      setting.needs_cuda || change.purpose == Purpose::turns_cuda_on || change.purpose == Purpose::names_gpus;
}

void set_gpus(const Correction& change, ProjectSurvey& survey) {
  if (!change.name.empty()) {
    survey.newest_refused_gpu =
        std::max(survey.newest_refused_gpu, model::parse_sm(change.name).value_or(model::Sm()).number);
  } else if (change.value == "none") {
    survey.has_kernels = false;
    survey.wheel["waive"]["no-gpu-code"] = {.comment = "no `sm`, since " + change.reason};
    survey.warnings.push_back("the wheel will have no compiled GPU code, since " + change.reason);
  } else {
    survey.has_kernels = survey.uses_cuda = true;
  }
}

/// Beside a wheel's keys, a correction may name what the survey knows.
void apply(const Correction& change, const model::Variables& names, ProjectSurvey& survey) {
  const std::string& key = change.key;
  if (key == "cuda" || std::ranges::count(model::frameworks(), key, &model::Framework::name) > 0) {
    survey.uses_cuda = survey.uses_cuda || key == "cuda";
    note_framework(survey, key);
  } else if (key == "sm") {
    set_gpus(change, survey);
  } else if (key == "own gpus") {
    survey.gpus = agent::gpus_in_list(change.value);
    survey.gpus_origin = "the project's own calls of nvcc, which only `{sm}` or `force_gencode` changes";
  } else if (key == "older") {
    survey.framework.preferred = split(change.value, ' ').front();
    survey.cuda.preferred = survey.uses_framework ? "" : split(change.value, ' ').back();
  } else if (key == "shared_by") {
    survey.python_abi = PythonAbi::one;
    survey.includes_unstable_abi = survey.includes_unstable_abi || change.value.empty();
    survey.compiles = true;
    note_python_api(change.value, survey);
    if (change.value == "py3-none-any") treat_as_pure_python(survey);
  } else if (key == "test.imports") {
    survey.imports = split(change.value, ' ');
  } else if (key == "asset") {
    note_installer_address(change.value, names, survey);
  } else if (key == "publish_to" || key == "sdist") {
    survey.has_sdist = false;
    if (key == "publish_to") survey.pypi_origin.clear();
    survey.warnings.push_back(change.reason);
  } else if (key != "source") {
    set_key(change, survey);
  }
}

/// A file is trusted as it is now, and every later build gets the same or fails.
std::string download_entry(const std::string& address) {
  log::info("fetching {}, for its hash", printable(address));
  Sha256 hash;
  const sys::HttpResponse answer = sys::send({.url = address,
                                              .on_body = [&](std::string_view bytes) { hash.update(bytes); },
                                              .follow_redirects = true});
  if (answer.ok())
    return fmt::format("{{url: {}, sha256: \"{}\"}}", yaml_quoted(address), to_hex(hash.finish()));
  log::warning("cannot fetch {}: {}", printable(address), answer.problem());
  return {};
}

int stage_of(const Trial& trial) {
  const std::vector<Cause> stages = {Cause::compiler, Cause::check, Cause::test};
  const auto found = std::ranges::find(stages, trial.symptoms.cause);
  return found == stages.end() ? 0 : static_cast<int>(found - stages.begin()) + 1;
}

Error question_after(const Trial& trial) {
  const Corrections asked = corrections_for(trial.symptoms, trial.observed, trial.builder);
  std::string question = "what does the project need here?";
  std::string fix = trial.fix;
  if (has_key(asked, "switches")) {
    question = "what makes the build compile its kernels?";
    fix = "set that under `env` or `config_settings`; if the wheel is to have no GPU code, remove `sm`";
  } else if (!trial.observed.addresses.empty() && stage_of(trial) < 2) {
    question = fmt::format("where is the build to get {}?", hide_passwords(trial.observed.addresses.front()));
    fix = "list an archive of it in `downloads`, and tell the build where that is; or set `network: true`";
  }
  Error error(printable(fmt::format("{} {}: {}", question, trial.id, trial.symptoms.headline)), fix);
  error.excerpt = trial.symptoms.excerpt;
  return error;
}

class Adoption {
 public:
  Adoption(const Layout& layout, const std::optional<WorkflowMatrix>& workflow, const Rehearse& rehearse)
      : guess_(survey_project(layout)), workflow_(workflow), rehearse_(rehearse) {
    std::erase(guess_.warnings, may_download_a_wheel);
  }

  FirstFile run(const fs::path& folder_of_file) {
    const Trial row = correct();
    is_at_sdist_ = row.passed && survey().has_sdist;
    if (const Trial sdist = is_at_sdist_ ? correct() : row; sdist.passed != row.passed)
      changes_.push_back(
          {.key = "sdist", .reason = "the file has no sdist, since that fails: " + sdist.symptoms.headline});
    FirstFile file = first_release_file(survey(), workflow_, folder_of_file);
    if (!row.passed) file.question = question_after(row);
    const std::string verdict = file.question ? std::string("question: ") + file.question->what()
                                              : "`tebuild init --rehearse` has rehearsed " + row.id;
    if (row.passed) file.yaml = replace_all(file.yaml, "guess: ", "");
    file.yaml.insert(file.yaml.find('\n') + 1, yaml_comment(verdict).substr(1) + "\n");
    return file;
  }

 private:
  ProjectSurvey survey() const {
    const fs::path project = fs::canonical(guess_.layout.top / guess_.layout.directory);
    const fs::path top = has_key(changes_, "source") ? checkout_of(project) : fs::path();
    ProjectSurvey survey = top.empty() ? guess_ : survey_project({top, project.lexically_relative(top)});
    for (const Correction& change : changes_) apply(change, names_, survey);
    if (survey.asset.empty()) return survey;
    Strings unset;
    for (const Correction& change : changes_) {
      if (change.purpose == Purpose::forces_a_build && change.option.empty()) unset.push_back(change.name);
    }
    survey.wheel["downloader"][""] = {unset.empty() ? "true" : "{unset: " + yaml_list(unset) + "}",
                                      "check on each row that setup.py asks for that name"};
    return survey;
  }

  std::string yaml() const { return first_release_file(survey(), workflow_, {}).yaml; }

  /// Returns false, and does nothing, if it has been tried or would not change the file.
  bool make(Correction change) {
    if (is_at_sdist_) {
      if (!contains(Strings{"build_requires", "env", "system_packages", "waive"}, change.key)) return false;
      change.key.insert(0, of_sdist);
    }
    if (change.key.empty() || !tried_.insert({change.key, change.name, change.value}).second) return false;
    if (change.key == "downloads" && (change.value = download_entry(change.name)).empty()) return false;
    const Corrections before = changes_;
    const std::string old_yaml = yaml();
    std::erase_if(changes_, [&](const Correction& other) { return other.changes_same_as(change); });
    changes_.push_back(change);
    if (yaml() == old_yaml) {
      changes_ = before;
      return false;
    }
    Strings words = {change.key, change.name, change.value, "#", change.reason};
    std::erase(words, "");
    log::info("correcting {}", printable(join(words, " ")));
    return true;
  }

  /// A project that names its GPUs keeps them, since its kernels may not suit others.
  bool keep_own_gpus(const Trial& trial, const Corrections& asked) {
    const model::SmList own = agent::gpus_in_list(trial.observed.gpus);
    const bool was_told = std::ranges::count(changes_, Purpose::names_gpus, &Correction::purpose) > 0;
    const bool can_be_built =
        trial.names.contains("cuda") &&
        config::Compatibility().missing_targets(trial.names.at("cuda"), to_string(own.native)).size() <
            own.native.size();
    return has_key(asked, "force_gencode") && can_be_built && !was_told && survey().gpus.native.empty() &&
           make({.key = "own gpus", .value = to_string(own), .reason = "the project names them"});
  }

  /// These are made whether the trial passed or not.
  bool take_precautions(const Trial& trial) {
    bool changed = false;
    for (const Correction& change : precautions_for(trial.observed)) changed = make(change) || changed;
    for (const std::string& address : trial.observed.addresses) {
      const std::string file = packaging::normalize_name(fs::path(address).filename().string());
      if (!address.ends_with(".whl") || !file.starts_with(packaging::normalize_name(guess_.name)) ||
          has_key(changes_, "asset"))
        continue;
      names_ = trial.names;
      changed = make({.key = "asset", .value = address, .reason = "setup.py asks for it"}) || changed;
    }
    return changed;
  }

  /// What the wheel itself shows: how many Pythons it serves, and what there is to import.
  void add_from_wheel(const Trial& trial, Corrections& asked) const {
    const Strings parts = split(fs::path(trial.observed.wheel).stem().string(), '-');
    if (parts.size() < 5) return;
    const std::string& python = parts[parts.size() - 3];
    const bool is_for_many = parts[parts.size() - 2] == "abi3" || python.starts_with("py");
    if (parts.back() == "any" && !survey().has_kernels) {
      if (survey().compiles)
        asked.push_back({.key = "shared_by", .value = "py3-none-any", .reason = "the wheel has no binary"});
    } else if (is_for_many && parts.back() != "any" && survey().python_abi == PythonAbi::one) {
      asked.push_back({.key = "shared_by", .value = python, .reason = "the wheel serves many Pythons"});
    }
    Strings imports = survey().imports;
    if (std::erase_if(imports, [&](const std::string& name) {
          return !contains(trial.observed.modules, split(name, '.').front());
        }) == 0)
      return;
    asked.insert(asked.begin(), {.key = "test.imports",
                                 .value = join(imports.empty() ? trial.observed.modules : imports, " "),
                                 .reason = "those are in the wheel"});
  }

  /// The changes to try, the likeliest first.
  Corrections candidates_after(const Trial& trial) const {
    const agent::Symptoms& symptoms = trial.symptoms;
    Corrections asked =
        trial.passed ? Corrections() : corrections_for(symptoms, trial.observed, trial.builder);
    // These stand for settings of the project, which come before them.
    std::erase_if(asked, [](const Correction& one) { return one.key == "switches" || one.key == "cmake"; });
    for (Correction& one : asked) {
      if (one.key == "publish_to")
        one.reason = "the file does not publish to PyPI, which would refuse it: " + symptoms.headline;
    }
    if (contains(symptoms.excerpt, "[pypi-version]") && contains_any(symptoms.headline, {".dev", "+g"}))
      asked.insert(
          asked.begin(),
          {.key = "waive", .name = "pypi-version", .reason = "a commit with no tag gets a local version"});
    if (trial.passed && contains(symptoms.excerpt, "libgomp"))
      asked.push_back(
          {.key = "bundle", .value = "true", .reason = "it needs libgomp, which a system may lack"});
    if (!trial.observed.cuda_sources.empty() && !has_key(changes_, "sm"))
      asked.push_back({.key = "sm", .reason = "nvcc compiles " + first_few(trial.observed.cuda_sources)});
    add_from_wheel(trial, asked);
    if (trial.passed) return asked;
    if (const fs::path top = checkout_of(guess_.layout.top); !top.empty() && top != guess_.layout.top)
      asked.push_back(
          {.key = "source", .reason = "the build may read files above its folder", .is_guess = true});
    // The framework chooses the C++ standard too, so with one any compile may be for an older version.
    if ((stage_of(trial) == 1 && survey().uses_framework) ||
        (stage_of(trial) < 2 &&
         contains_any(symptoms.headline, embedded_list("data/toolkit.json", "signs_of_old_code")))) {
      for (const std::string& versions : embedded_list("data/toolkit.json", "older_rows"))
        asked.push_back({.key = "older",
                         .value = versions,
                         .reason = "the code may be for those versions",
                         .is_guess = true});
    }
    return asked;
  }

  Trial try_file() {
    log::info("rehearsal {} of at most {}", ++rehearsals_, most_rehearsals);
    Trial trial = rehearse_({yaml(), is_at_sdist_, is_probing_});
    if (!trial.passed) log::info("{} failed: {}", trial.id, printable(trial.symptoms.headline));
    return trial;
  }

  /// Makes the next changes. Returns nothing if none is left, and else whether they are only a guess.
  std::optional<bool> change_after(const Trial& trial) {
    const Corrections asked = candidates_after(trial);
    const bool keeps_gpus = keep_own_gpus(trial, asked);
    const bool is_changed = take_precautions(trial) || keeps_gpus;
    for (const Correction& one : asked) {
      const bool can_wait = one.is_guess || (keeps_gpus && !workflow_ && one.key == "force_gencode");
      if ((is_changed && can_wait) || !make(one)) continue;
      for (const Correction& other : asked) {
        if (!one.group.empty() && other.group == one.group) make(other);
      }
      return one.is_guess;
    }
    const bool has_probe_shown = trial.passed ? !trial.observed.addresses.empty()
                                              : contains(trial.symptoms.headline, "configured without CUDA");
    if (is_changed || (has_probe_shown && std::exchange(is_probing_, false))) return false;
    return std::nullopt;
  }

  /// A guess that changes nothing is undone at once, and guesses that lead no further are undone in the end.
  Trial correct() {
    Trial trial = try_file();
    std::optional<std::pair<Corrections, Trial>> before_guesses;
    while (rehearsals_ < most_rehearsals) {
      const Corrections before = changes_;
      const std::optional<bool> is_guess = change_after(trial);
      if (!is_guess) break;
      if (!*is_guess) before_guesses.reset();
      if (*is_guess && !before_guesses) before_guesses.emplace(before, trial);
      Trial next = try_file();
      const bool is_same = next.passed == trial.passed && next.symptoms.headline == trial.symptoms.headline &&
                           next.observed.settings.size() == trial.observed.settings.size();
      if (*is_guess && is_same) {
        changes_ = before;
      } else {
        trial = std::move(next);
      }
    }
    if (!trial.passed && before_guesses && stage_of(trial) <= stage_of(before_guesses->second))
      std::tie(changes_, trial) = *before_guesses;
    return trial;
  }

  ProjectSurvey guess_;
  const std::optional<WorkflowMatrix>& workflow_;
  const Rehearse& rehearse_;
  Corrections changes_;
  std::set<Strings> tried_;
  model::Variables names_;  // of the row whose installer asked for a wheel
  int rehearsals_ = 0;
  bool is_at_sdist_ = false;
  bool is_probing_ = true;
};

}  // namespace

FirstFile rehearsed_release_file(const Layout& layout, const std::optional<WorkflowMatrix>& workflow,
                                 const fs::path& folder_of_file, const Rehearse& rehearse) {
  return Adoption(layout, workflow, rehearse).run(folder_of_file);
}

}  // namespace tebuild::adopt
