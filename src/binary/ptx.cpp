#include <algorithm>
#include <cstring>

#include "tebuild/base/text.hpp"
#include "tebuild/binary/kernels.hpp"

namespace tebuild::binary {
namespace {

constexpr std::string_view ptx_blanks = " \t\r\n";
constexpr std::size_t longest_hollow_body = 16 << 10;

void skip_to(std::string_view& text, std::size_t at) { text.remove_prefix(std::min(at, text.size())); }

/// Takes the next instruction or declaration, past braces, comments and line numbers.
std::string_view take_statement(std::string_view& body) {
  skip_to(body, body.find_first_not_of(" \t\r\n{}"));
  while (body.starts_with("//") || (body.starts_with(".loc") && !body.starts_with(".local")) ||
         body.starts_with("$L")) {
    skip_to(body, body.find('\n'));
    skip_to(body, body.find_first_not_of(" \t\r\n{}"));
  }
  const std::string_view statement = body.substr(0, body.find(';'));
  skip_to(body, statement.size() + 1);
  return statement;
}

bool has_hollow_body(std::string_view body) {
  bool prints = false;
  while (!body.empty()) {
    const std::string_view statement = take_statement(body);
    if (statement == "trap" || (statement.starts_with("call") && contains(statement, "__assertfail")))
      return true;
    if (statement == "ret" || statement == "exit") return !prints;
    if (statement.starts_with("call") && contains(statement, "vprintf,")) {
      prints = true;
    } else if (without_prefix(statement, {".", "add.", "cvt", "ld.param", "mov.", "st.local", "st.param"}) ==
               statement) {
      break;
    }
  }
  return false;
}

}  // namespace

std::vector<Kernel> kernels_in_ptx(std::string_view ptx) {
  constexpr std::string_view keyword = ".entry";
  std::vector<Kernel> kernels;
  while (const void* found =
             ptx.empty() ? nullptr : memmem(ptx.data(), ptx.size(), keyword.data(), keyword.size())) {
    const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - ptx.data());
    const std::string_view before = ptx.substr(0, at);
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    skip_to(ptx, at + keyword.size());
    // The word may also stand in a comment or in the name of a file.
    if (ptx.find_first_of(ptx_blanks) != 0 || contains(line, "//") || contains(line, "\"")) continue;
    skip_to(ptx, ptx.find_first_not_of(ptx_blanks));
    const std::string_view name = ptx.substr(0, ptx.find_first_of(" \t\r\n({;"));
    const std::string_view parameters = ptx.substr(0, ptx.find_first_of("{;"));
    skip_to(ptx, parameters.size());
    // A declaration ends with a semicolon, but so does a pragma before the body.
    if (contains(parameters, ".pragma")) skip_to(ptx, ptx.find('{'));
    if (ptx.starts_with('{')) kernels.push_back({name, has_hollow_body(ptx.substr(0, longest_hollow_body))});
  }
  return kernels;
}

}  // namespace tebuild::binary
