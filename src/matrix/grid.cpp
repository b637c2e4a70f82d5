#include "tebuild/matrix/grid.hpp"

#include <algorithm>

namespace tebuild::matrix {
namespace {

/// As in GitHub, a filter on an object or an array need name only part of it.
bool value_matches(const model::Tuple& value, const model::Tuple& wanted) {
  if (wanted.entries().empty()) return value.entries().empty();
  return std::ranges::all_of(wanted.entries(), [&](const model::Tuple::Entry& leaf) {
    const std::string* found = value.find(leaf.first);
    return found != nullptr && *found == leaf.second;
  });
}

}  // namespace

Grid::Grid(std::vector<config::Axis> axes)
    : axes_(std::move(axes)), strides_(axes_.size()), size_(axes_.empty() ? 0 : 1) {
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    strides_[axis] = size_;
    size_ = std::min(size_ * axes_[axis].values.size(), config::limits::rows + 1);
  }
}

bool Grid::has_axis(std::string_view key) const {
  return std::ranges::any_of(axes_, [&](const config::Axis& axis) { return axis.key == key; });
}

const config::Value& Grid::value(std::size_t combination, std::size_t axis) const {
  const std::vector<config::Value>& values = axes_[axis].values;
  return values[combination / strides_[axis] % values.size()];
}

model::Tuple Grid::tuple(std::size_t combination, std::size_t spare_entries) const {
  model::Tuple result;
  result.reserve(axes_.size() + spare_entries);
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) result.append(value(combination, axis).leaves);
  return result;
}

Grid::Filter Grid::filter(const config::Block& entry) const {
  Filter result(axes_.size());
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const config::Axis* wanted = entry.find(axes_[axis].key);
    const std::vector<config::Value>& values = axes_[axis].values;
    for (std::uint32_t i = 0; i < values.size(); ++i) {
      if (wanted == nullptr || value_matches(values[i].leaves, wanted->values.front().leaves))
        result[axis].push_back(i);
    }
  }
  return result;
}

std::size_t Grid::count(const Filter& filter) {
  std::size_t product = filter.empty() ? 0 : 1;
  for (const auto& positions : filter) product *= positions.size();
  return product;
}

void Grid::for_each(const Filter& filter, const std::function<void(std::size_t)>& visit) const {
  if (count(filter) > 0) walk(filter, 0, 0, visit);
}

void Grid::walk(const Filter& filter, std::size_t axis, std::size_t start,
                const std::function<void(std::size_t)>& visit) const {
  if (axis == filter.size()) return visit(start);
  for (const std::uint32_t position : filter[axis])
    walk(filter, axis + 1, start + position * strides_[axis], visit);
}

}  // namespace tebuild::matrix
