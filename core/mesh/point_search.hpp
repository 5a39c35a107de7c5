// Search trees over points.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/mesh/oriented_box.hpp"

namespace gnnengine {

/// Returns the bounding box of `cell`, enlarged on all sides by `relative_margin` times its largest extent.
inline Box compute_padded_box(const Elements& mesh, int cell, double relative_margin) {
  const auto [lower, upper] = compute_bounding_box(mesh, mesh.corners[cell]);
  const Point margin = relative_margin * std::ranges::max(upper - lower) * Point{1, 1, 1};
  return {lower - margin, upper + margin};
}

struct IndexedPoint {
  Point point;
  int index;
};

/// Partitions points along the coordinate axis of their largest extent. It suits queries that are small boxes.
struct AxisPartitioner {
  using Bounds = Box;

  /// Returns the bounds of `points`, and the direction along which to split them.
  std::pair<Box, Point> operator()(std::span<const IndexedPoint> points) const {
    Box bounds;
    for (const IndexedPoint& entry : points) bounds.include(entry.point);
    const Point extent = bounds.upper - bounds.lower;
    Point direction{};
    direction[std::ranges::max_element(extent) - extent.begin()] = 1;
    return {bounds, direction};
  }
};

/// Partitions points that each belong to a cell. It splits along the axis of a representative cell on which they span
/// the most cell widths. Subtrees then have the cells' orientation and aspect ratio, so a query for a thin cell visits
/// few of them.
struct CellPartitioner {
  using Bounds = OrientedBox;

  const Elements& mesh;
  std::span<const int> cell_indices;  ///< The cell index of each point.

  std::pair<OrientedBox, Point> operator()(std::span<const IndexedPoint> points) const {
    const OrientedBox cell(mesh, cell_indices[points[points.size() / 2].index]);
    Box local_bounds;
    for (const IndexedPoint& entry : points) local_bounds.include(OrientedBox::to_local(cell.get_axes(), entry.point));
    Point cell_counts = local_bounds.upper - local_bounds.lower;
    for (int axis = 0; axis < 3; ++axis) cell_counts[axis] /= cell.get_half_extent()[axis];
    return {{cell.get_axes(), local_bounds},
            cell.get_axes()[std::ranges::max_element(cell_counts) - cell_counts.begin()]};
  }
};

/// A bounding volume hierarchy with median splits.
template <class Partitioner>
class PointSearch {
 public:
  PointSearch(std::span<const Point> points, const Partitioner& partitioner) {
    entries_.reserve(points.size());
    for (const Point& point : points) entries_.push_back({point, static_cast<int>(entries_.size())});
    if (!entries_.empty()) build_subtree(0, entries_, partitioner);
  }

  /// Returns the points in the order of the leaves.
  std::span<const IndexedPoint> get_entries() const { return entries_; }

  /// Calls visit(point_index) for each point inside `region`. `region` has the methods of Partitioner::Bounds.
  template <class Region, class Visit>
  void for_each_in(const Region& region, const Visit& visit) const {
    if (entries_.empty()) return;
    search_subtree(0, entries_, region, [&](int point_index) {
      visit(point_index);
      return false;
    });
  }

  template <class Region>
  bool has_point_in(const Region& region) const {
    return !entries_.empty() && search_subtree(0, entries_, region, [](int /*point_index*/) { return true; });
  }

 private:
  static constexpr size_t kMaxLeafSize = 24;

  void build_subtree(size_t node_index, std::span<IndexedPoint> entries, const Partitioner& partitioner) {
    if (bounds_.size() <= node_index) bounds_.resize(node_index + 1);
    Point direction;
    std::tie(bounds_[node_index], direction) = partitioner(entries);
    if (entries.size() <= kMaxLeafSize) return;
    const size_t middle = entries.size() / 2;
    std::nth_element(entries.begin(), entries.begin() + static_cast<ptrdiff_t>(middle), entries.end(),
                     [direction](const IndexedPoint& a, const IndexedPoint& b) {
                       return dot(a.point, direction) < dot(b.point, direction);
                     });
    build_subtree(2 * node_index + 1, entries.first(middle), partitioner);
    build_subtree(2 * node_index + 2, entries.subspan(middle), partitioner);
  }

  /// Stops and returns true as soon as `visit` returns true.
  template <class Region, class Visit>
  bool search_subtree(size_t node_index, std::span<const IndexedPoint> entries, const Region& region,
                      const Visit& visit) const {
    if (!region.intersects(bounds_[node_index])) return false;
    if (entries.size() > kMaxLeafSize) {
      return search_subtree(2 * node_index + 1, entries.first(entries.size() / 2), region, visit) ||
             search_subtree(2 * node_index + 2, entries.subspan(entries.size() / 2), region, visit);
    }
    return std::ranges::any_of(
        entries, [&](const IndexedPoint& entry) { return region.contains(entry.point) && visit(entry.index); });
  }

  std::vector<IndexedPoint> entries_;
  /// In heap order: the children of node i are 2i + 1 and 2i + 2.
  std::vector<typename Partitioner::Bounds> bounds_;
};

}  // namespace gnnengine
