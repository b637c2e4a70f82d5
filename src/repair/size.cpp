#include "tebuild/repair/size.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "tebuild/base/table.hpp"

namespace tebuild::repair {
namespace {

constexpr std::size_t most_listed_members = 8;

/// Bytes in the wheel and what they belong to, the largest first.
using Shares = std::vector<std::pair<std::uint64_t, std::string>>;

Shares by_member(const std::vector<binary::ZipMember>& members) {
  Shares shares;
  shares.reserve(members.size());
  for (const binary::ZipMember& member : members)
    shares.emplace_back(member.packed_size, printable(member.name));
  std::ranges::sort(shares, std::greater());
  if (shares.size() <= most_listed_members + 1) return shares;
  std::uint64_t rest = 0;
  for (std::size_t i = most_listed_members; i < shares.size(); ++i) rest += shares[i].first;
  shares.resize(most_listed_members);
  shares.emplace_back(rest, fmt::format("{} others", members.size() - most_listed_members));
  return shares;
}

/// An estimate: zip does not say how well each part of a member was compressed.
Shares by_gpu_target(const std::vector<binary::ZipMember>& members, const wheel::Scan& scan) {
  std::map<std::string, double> totals;
  for (const wheel::Binary& one : scan.binaries) {
    const auto member = std::ranges::find(members, one.path, &binary::ZipMember::name);
    if (member == members.end() || member->size == 0) continue;
    const double ratio = static_cast<double>(member->packed_size) / static_cast<double>(member->size);
    for (const auto& [target, images] : one.gpu.targets) {
      if (images.has_kernels) totals[to_string(target)] += ratio * static_cast<double>(images.bytes);
    }
  }
  Shares shares;
  for (const auto& [target, bytes] : totals) shares.emplace_back(static_cast<std::uint64_t>(bytes), target);
  std::ranges::sort(shares, std::greater());
  return shares;
}

std::string share_table(const Strings& header, const Shares& shares, std::uint64_t size) {
  Table table{header, {}};
  for (const auto& [bytes, name] : shares)
    table.rows.push_back({name, human_size(bytes), fmt::format("{}%", 100 * bytes / size)});
  return as_text(table);
}

/// The fewest GPU targets to do without, keeping at least one. "" if that is not enough.
std::string fewer_targets(const Shares& targets, std::uint64_t size, std::uint64_t limit) {
  Strings dropped;
  for (std::size_t i = 0; i + 1 < targets.size() && size > limit; ++i) {
    dropped.push_back(targets[i].second);
    size -= std::min(size, targets[i].first);
  }
  if (size > limit) return "";
  return fmt::format("take {} out of `sm`, which would fit at about {}", join(dropped, " and "),
                     human_size(size));
}

}  // namespace

SizeReport explain_size(const std::vector<binary::ZipMember>& members, const wheel::Scan& scan,
                        std::uint64_t size, const model::Shipping& shipping) {
  const std::uint64_t limit = shipping.max_size.value;
  const Shares targets = by_gpu_target(members, scan);
  std::string tables = share_table({"member", "in the wheel", "share"}, by_member(members), size);
  if (!targets.empty()) tables += "\n" + share_table({"GPU target", "estimated", "share"}, targets, size);

  Strings remedies;
  std::uint64_t debug_bytes = 0;
  for (const wheel::Binary& one : scan.binaries) debug_bytes += one.elf.debug_bytes;
  if (!shipping.strip && debug_bytes > 0)
    remedies.push_back(fmt::format("set `strip: true`, which removes {} of debug data before compression",
                                   human_size(debug_bytes)));
  if (!targets.empty() && shipping.compress != model::Compression::size)
    remedies.emplace_back("set `compress: size`");
  if (std::string fewer = fewer_targets(targets, size, limit); !fewer.empty())
    remedies.push_back(std::move(fewer));
  const bool is_large = size >= 10 << 20;
  const unsigned shift = is_large ? 20 : 10;
  remedies.push_back(
      fmt::format("raise `max_size` to {}{}", ((size - 1) >> shift) + 1, is_large ? "MiB" : "KiB"));
  return {tables, join(remedies, "; or ")};
}

}  // namespace tebuild::repair
