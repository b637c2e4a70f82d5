#include "tebuild/pipeline/options.hpp"

#include <cstdlib>

#include "tebuild/base/error.hpp"
#include "tebuild/model/recipe.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::pipeline {

double timeout_seconds(const std::string& text) {
  if (text.empty()) return 0;
  char* end = nullptr;
  const double amount = std::strtod(text.c_str(), &end);
  const std::string unit = end;
  if (!std::isfinite(amount) || amount <= 0 || !contains(Strings{"", "s", "m", "h"}, unit))
    throw Error(ExitCode::usage,
                "--timeout: \"" + printable(text) + "\" is not a valid duration, such as 90m or 2h");
  return amount * (unit == "s" ? 1 : unit == "h" ? 3600 : 60);
}

std::optional<Slice> parse_slice(const std::string& text) {
  if (text.empty()) return std::nullopt;
  if (text == "list") return Slice{0, 1};
  const Strings numbers = split(text, '/');
  const auto read = [&](std::size_t i) {
    return numbers.size() == 2 && packaging::is_number(numbers[i]) && numbers[i].size() <= 3
               ? std::stoi(numbers[i])
               : 0;
  };
  const Slice slice{read(0), read(1)};
  if (slice.number < 1 || slice.number > slice.count || slice.count > model::most_slices) {
    throw Error(ExitCode::usage,
                "--slice: \"" + printable(text) + "\" is not I/N, with I from 1 to N and N up to " +
                    std::to_string(model::most_slices),
                "write it like 2/8");
  }
  return slice;
}

}  // namespace tebuild::pipeline
