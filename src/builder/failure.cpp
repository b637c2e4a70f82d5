#include "tebuild/builder/failure.hpp"

#include <algorithm>
#include <array>
#include <deque>

namespace tebuild::builder {
namespace {

struct Kind {
  const char* name;
  ExitCode code;
  const char* remedy;
};

const Kind& kind_of(Cause cause) {
  static constexpr std::array<Kind, 12> kinds = {{
      {"build error", ExitCode::failed,
       "mend the project or its entry in the release file; `tebuild shell` opens the same container"},
      {"compiler error", ExitCode::failed, "mend the source; `tebuild shell` opens the same container"},
      {"cannot cross-build", ExitCode::failed,
       "the project runs a program that it has just compiled: use `--method emulated`, or an engine of that "
       "arch with --remote"},
      {"test failed", ExitCode::failed,
       "declare what the wheel needs in its metadata, or list it under `test.requires`"},
      {"check failed", ExitCode::failed, "mend what the findings name"},
      {"refused", ExitCode::failed, ""},
      {"packages not found", ExitCode::failed,
       "check the names and versions, and that they exist for this Python and arch"},
      {"timed out", ExitCode::failed, "run it again: what was compiled is in the cache"},
      {"out of memory", ExitCode::environment, "give the engine more memory, or pass fewer --jobs"},
      {"disk full", ExitCode::environment,
       "free space on the engine's disk; `tebuild image prune` and `tebuild cache prune` remove tebuild's "
       "share"},
      {"network error", ExitCode::environment,
       "check the proxy, CA and index settings (`tebuild doctor`), and run it again"},
      {"engine error", ExitCode::environment, "check the engine with `tebuild doctor`, and run it again"},
  }};
  return kinds.at(static_cast<std::size_t>(cause));
}

struct Sign {
  int rank;  // the lowest wins, and among equals the first in the log
  Cause cause;
  std::string_view text;
};

constexpr auto signs = std::to_array<Sign>({
    {0, Cause::disk, "No space left on device"},
    {0, Cause::disk, "no space left on device"},
    {0, Cause::disk, "Disk quota exceeded"},
    {1, Cause::memory, "Killed signal terminated program"},
    {1, Cause::memory, "died due to signal 9"},
    {1, Cause::memory, "virtual memory exhausted"},
    {1, Cause::memory, ": out of memory allocating"},
    {2, Cause::foreign_program, "Exec format error"},
    {2, Cause::foreign_program, "Could not open '/lib/ld-linux"},
    {2, Cause::foreign_program, "Could not open '/lib64/ld-linux"},
    {2, Cause::foreign_program, "Syntax error: word unexpected (expecting \")\")"},
    {3, Cause::network, "Temporary failure resolving"},
    {3, Cause::network, "E: Failed to fetch"},
    {3, Cause::packages, "E: Unable to locate package"},
    {3, Cause::packages, "E: Version '"},
    {4, Cause::compiler, ": fatal error: "},
    {4, Cause::compiler, "): error"},
    {4, Cause::compiler, "): catastrophic error"},
    {4, Cause::compiler, ": undefined reference to "},
    {4, Cause::compiler, "ld: cannot find "},
    {4, Cause::compiler, "nvcc fatal "},
    {4, Cause::compiler, "; error   : "},
    {4, Cause::compiler, "ptxas error "},
    {5, Cause::build, "CMake Error"},
    {7, Cause::build, "error: "},
    {7, Cause::build, "ERROR: "},
});
constexpr Sign located_error = {4, Cause::compiler, {}};
constexpr Sign python_exception = {6, Cause::build, {}};
constexpr std::size_t lines_before = 6;
constexpr std::size_t lines_after = 8;
constexpr std::size_t longest_line = 400;

const Sign* sign_in(std::string_view line) {
  const Sign* best = nullptr;
  for (const Sign& sign : signs) {
    if (best == nullptr && contains(line, sign.text)) best = &sign;
  }
  if (best != nullptr && best->rank <= located_error.rank) return best;
  const std::size_t at = line.find(": error: ");
  if (at != std::string_view::npos && at > 0 && std::isdigit(static_cast<unsigned char>(line[at - 1])) != 0)
    return &located_error;
  const std::string_view first_word = line.substr(0, line.find(' '));
  return first_word.ends_with("Error:") || first_word.ends_with("Exception:") ? &python_exception : best;
}

}  // namespace

Failure::Failure(Cause cause, const std::string& message, const std::string& remedy)
    : Error(kind_of(cause).code, message, remedy.empty() ? kind_of(cause).remedy : remedy), cause_(cause) {}

const char* to_string(Cause cause) { return kind_of(cause).name; }

LogReading read_failed_log(std::istream& log) {
  LogReading reading;
  const Sign* best = nullptr;
  std::deque<std::string> recent;
  std::size_t still_wanted = 0;
  for (std::string line; std::getline(log, line);) {
    if (line.starts_with("+ ") || line.starts_with("--> ")) continue;  // our own commands and progress
    const Sign* sign = sign_in(line);
    if (line.size() > longest_line) line = line.substr(0, longest_line) + " ...";
    if (sign != nullptr && (best == nullptr || sign->rank < best->rank)) {
      best = sign;
      reading = {sign->cause, std::string(trim(line))};
      std::for_each(recent.end() - static_cast<long>(std::min(recent.size(), lines_before)), recent.end(),
                    [&](const std::string& earlier) { reading.excerpt += earlier + "\n"; });
      still_wanted = lines_after + 1;
    }
    if (still_wanted > 0) {
      reading.excerpt += line + "\n";
      --still_wanted;
    }
    recent.push_back(line);
    if (recent.size() > lines_before + lines_after) recent.pop_front();
  }
  if (best == nullptr) {
    for (const std::string& line : recent) reading.excerpt += line + "\n";
  }
  return reading;
}

}  // namespace tebuild::builder
