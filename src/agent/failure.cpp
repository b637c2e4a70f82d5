#include "tebuild/agent/failure.hpp"
#include "tebuild/agent/corrections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <deque>
#include <utility>

#include "tebuild/agent/tasks.hpp"
#include "tebuild/base/embedded.hpp"

namespace tebuild::agent {
namespace {

constexpr int killed_status = 128 + SIGKILL;
constexpr int first_engine_status = 125;

bool is_fault_of_machine(Cause cause) {
  return cause == Cause::memory || cause == Cause::disk || cause == Cause::network || cause == Cause::engine;
}

/// A text in the log that shows a cause.
struct Symptom {
  int rank = 0;  // the lowest wins, and among equals the first in the log, but see `Tracebacks`
  Cause cause = Cause::build;
  std::string text;
  bool too_large_to_link = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Symptom, rank, cause, text, too_large_to_link)

const Symptom broken_download = {3, Cause::network};
const Symptom located_error = {4, Cause::compiler};
const Symptom python_exception = {6, Cause::build};

constexpr std::size_t lines_before = 6;
constexpr std::size_t lines_after = 8;
constexpr std::size_t longest_shown_line = 400;

const Json& failure_data() {
  static const Json data = Json::parse(embedded_file("data/failures.json"));
  return data;
}

bool tells_of_network(std::string_view line) {
  static const Strings words = failure_data().at("network_words");
  const std::string lower = lowercase(line);
  return !contains(lower, "failed to download and build") && contains_any(lower, words);
}

const Symptom* symptom_in(std::string_view line, Activity activity) {
  static const std::vector<Symptom> symptoms = failure_data().at("symptoms");
  const auto found =
      std::ranges::find_if(symptoms, [&](const Symptom& one) { return contains(line, one.text); });
  const Symptom* best = found == symptoms.end() ? nullptr : &*found;
  if (best != nullptr && best->rank <= located_error.rank) return best;
  if (activity == Activity::download && tells_of_network(line)) return &broken_download;
  const std::size_t at = line.find(": error: ");
  if (at != std::string_view::npos && at > 0 && std::isdigit(static_cast<unsigned char>(line[at - 1])) != 0)
    return &located_error;
  const std::string_view first_word = line.substr(0, line.find(' '));
  return first_word.ends_with("Error:") || first_word.ends_with("Exception:") ? &python_exception : best;
}

/// The requirement of which uv says "Failed to build `NAME==VERSION`".
std::string unbuilt_sdist_in(std::string_view line) {
  const Strings pieces = contains(line, "Failed to ") ? split(line, '`') : Strings();
  return pieces.size() >= 3 && pieces[0].ends_with(" build ") ? pieces[1] : "";
}

struct Diagnosis {
  const Symptom* symptom = nullptr;
  std::string headline;  // the first real error
  std::string excerpt;   // that line in its context, or else the output's end
  std::string key;       // what that context asks of the release file
  std::string unbuilt_sdist;

  Cause cause() const { return symptom == nullptr ? Cause::build : symptom->cause; }
};

std::string last_lines(const std::deque<std::string>& lines, std::size_t count) {
  std::string text;
  for (std::size_t i = lines.size() - std::min(lines.size(), count); i < lines.size(); ++i)
    text += lines[i] + "\n";
  return text;
}

/// Follows Python's tracebacks. The last exception is the one that ended the program, unless it only says
/// that a child process failed: the child's own error came before it.
class Tracebacks {
 public:
  /// Returns whether the line is the one that names a traceback's exception.
  bool take(std::string_view line) {
    if (line.starts_with("During handling of the above") || line.starts_with("The above exception was the"))
      is_chained_ = true;
    const bool was_inside = is_inside_;
    is_inside_ =
        line.starts_with("Traceback (most recent call last)") || (is_inside_ && line.starts_with(' '));
    if (!was_inside || is_inside_ || line.empty()) return false;
    is_relayed_ = line.substr(0, line.find(':')).ends_with("ProcessError") || (is_relayed_ && is_chained_);
    if (!std::exchange(is_chained_, false)) ++chain_;
    return true;
  }

  /// Whether the exception just taken says more than one of the chain `earlier`.
  bool supersedes(int earlier) const { return earlier == chain_ || !is_relayed_; }
  int chain() const { return chain_; }

 private:
  int chain_ = 0;  // counts those that were not raised while another was handled
  bool is_inside_ = false;
  bool is_chained_ = false;
  bool is_relayed_ = false;
};

Diagnosis diagnose(std::istream& output, Activity activity) {
  Diagnosis found;
  std::deque<std::string> recent;
  std::size_t still_wanted = 0;
  Tracebacks tracebacks;
  int found_chain = 0;
  for (std::string line; std::getline(output, line);) {
    if (line.starts_with("+ ") || line.starts_with("--> ")) {  // tebuild's own commands and progress
      // Downloads, repairs and tests run one program after another, and only the last has failed.
      if (activity == Activity::download || activity == Activity::repair ||
          (activity == Activity::test && line.starts_with("--> "))) {
        found = {};
        recent.clear();
        still_wanted = 0;
      }
      continue;
    }
    if (activity == Activity::download && found.unbuilt_sdist.empty())
      found.unbuilt_sdist = unbuilt_sdist_in(line);
    const Symptom* symptom = symptom_in(line, activity);
    const bool ends_traceback = tracebacks.take(line);
    if (ends_traceback && (symptom == nullptr || symptom->rank > python_exception.rank))
      symptom = &python_exception;
    const bool supersedes = ends_traceback && symptom == &python_exception && found.symptom == symptom &&
                            tracebacks.supersedes(found_chain);
    const std::string shown =
        line.size() > longest_shown_line ? line.substr(0, longest_shown_line) + " ..." : line;
    if (symptom != nullptr &&
        (found.symptom == nullptr || symptom->rank < found.symptom->rank || supersedes)) {
      // The earlier exception may still say what is missing.
      found.excerpt = (supersedes ? found.headline + "\n...\n" : "") + last_lines(recent, lines_before);
      found.symptom = symptom;
      found.headline = trim(shown);
      found_chain = tracebacks.chain();
      still_wanted = lines_after + 1;
    } else if (still_wanted == lines_after && found.headline.starts_with("CMake Error") &&
               found.headline.ends_with(':')) {
      found.headline += " " + std::string(trim(shown));  // CMake's first line has only the place
    }
    if (still_wanted > 0) {
      found.excerpt += shown + "\n";
      --still_wanted;
    }
    recent.push_back(shown);
    if (recent.size() > lines_before + lines_after) recent.pop_front();
  }
  if (found.symptom == nullptr) found.excerpt = last_lines(recent, recent.size());
  if (activity == Activity::build)
    found.key = advice_among(corrections_in_log({Cause::build, found.headline, found.excerpt}, {}));
  return found;
}

Cause cause_during(Activity activity, Cause shown) {
  if (is_fault_of_machine(shown)) return shown;
  if (activity == Activity::download) return Cause::packages;
  if (activity == Activity::repair) return Cause::check;
  if (activity == Activity::test) return Cause::test;
  if (activity == Activity::engine_command) return shown == Cause::packages ? shown : Cause::engine;
  return shown;
}

Failure failure_from(Cause cause, std::string message, std::string fix, const Diagnosis& found) {
  const bool has_own_fix = !fix.empty() || (found.symptom != nullptr && found.symptom->too_large_to_link);
  if (fix.empty() && (cause == Cause::build || cause == Cause::compiler)) fix = found.key;
  if (cause == Cause::compiler && found.symptom->too_large_to_link) {
    message += ", as a library's code and data pass the linker's limit of 2 GiB";
    fix =
        "list fewer `sm` targets, compress GPU code with `env: {NVCC_APPEND_FLAGS: -Xfatbin=-compress-all}`, "
        "or split the library";
  }
  if (cause == Cause::engine && found.cause() == Cause::foreign_program)
    fix =
        "an emulated container needs qemu in binfmt_misc: sudo apt-get install qemu-user-static "
        "binfmt-support";
  const std::string sdist = cause == Cause::packages ? found.unbuilt_sdist : "";
  if (!sdist.empty()) {
    message += fmt::format(", as {} has no wheel for this row, and its sdist does not build", sdist);
    fix = "require a version that has a wheel, or name an index that has one in PIP_EXTRA_INDEX_URL";
  }
  if (!found.headline.empty()) message += ": " + found.headline;
  Failure failure(cause, message, fix, found.excerpt);
  failure.unbuilt_sdist = sdist;
  failure.has_own_fix = has_own_fix;
  return failure;
}

}  // namespace

Failure::Failure(Cause cause, const std::string& message, const std::string& fix, std::string lines)
    : Error(is_fault_of_machine(cause) ? ExitCode::environment : ExitCode::failed, message,
            fix.empty() ? failure_data().at("usual_fixes").value(name_of(cause), "") : fix),
      cause_(cause) {
  excerpt = std::move(lines);
}

Failure Failure::reworded(const std::string& message, const std::string& fix) const {
  Failure result = *this;
  static_cast<Error&>(result) = Failure(cause_, message, fix, excerpt);
  return result;
}

Failure classify(Activity activity, const FailureReport& report, std::istream& output) {
  if (report.refused) return {Cause::input, report.message, report.fix};
  const Diagnosis found = diagnose(output, activity);
  const Symptom* stated = symptom_in(report.message, activity);
  Cause cause = cause_during(activity, found.cause());
  if (stated != nullptr && is_fault_of_machine(stated->cause)) cause = stated->cause;
  const bool killed = report.status == killed_status || report.status == -SIGKILL || report.memory_kills > 0;
  if (killed && activity != Activity::engine_command) cause = Cause::memory;
  Failure failure = failure_from(cause, report.message, report.fix, found);
  failure.missing_requirements = report.missing_requirements;
  if (!report.observed.backend.empty()) failure.observed = std::make_shared<Observations>(report.observed);
  return failure;
}

Failure classify(Activity activity, const ContainerExit& ended, std::istream& output) {
  const Diagnosis found = diagnose(output, activity);
  if (!ended.engine_answers) return failure_from(Cause::engine, "the engine went away", "", found);
  if (ended.exists && (ended.out_of_memory || ended.status == killed_status)) {
    return failure_from(Cause::memory, "the container was killed (exit 137), probably for lack of memory", "",
                        found);
  }
  const bool started = ended.exists && ended.status < first_engine_status;
  const Cause cause =
      started || found.cause() == Cause::disk ? cause_during(activity, found.cause()) : Cause::engine;
  return failure_from(cause, fmt::format("the container ended with exit {}", ended.status), "", found);
}

}  // namespace tebuild::agent
