// Detects whether cells that are given by coordinates form a quadtree or octree.
#pragma once

#include <optional>

#include "core/mesh/elements.hpp"

namespace gnnengine {

struct Box {
  Point lower{HUGE_VAL, HUGE_VAL, HUGE_VAL};
  Point upper{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};

  void include(const Point& point) {
    for (int axis = 0; axis < 3; ++axis) {
      lower[axis] = std::min(lower[axis], point[axis]);
      upper[axis] = std::max(upper[axis], point[axis]);
    }
  }
  bool contains(const Point& point) const {
    return point[0] >= lower[0] && point[0] <= upper[0] && point[1] >= lower[1] && point[1] <= upper[1] &&
           point[2] >= lower[2] && point[2] <= upper[2];
  }
  bool intersects(const Box& other) const {
    return other.upper[0] >= lower[0] && other.lower[0] <= upper[0] && other.upper[1] >= lower[1] &&
           other.lower[1] <= upper[1] && other.upper[2] >= lower[2] && other.lower[2] <= upper[2];
  }
};

Box compute_bounding_box(const Elements& mesh, std::span<const int> points);

struct DetectedTree {
  Domain domain;
  Cells cells;  ///< In the order of the elements.
};

/// Returns nullopt unless all elements are squares or cubes of one tree, up to the rounding of coordinates in text
/// files.
std::optional<DetectedTree> detect_tree(const Elements& mesh);

/// Returns the tree cells of `domain` with the given `centres`, as [cell, axis], and `sizes`. Throws if an entry
/// matches no cell.
Cells find_cells_by_centre(const Domain& domain, std::span<const double> centres, std::span<const double> sizes);

/// Returns one cell centred on each point of a structured grid, or nullopt unless the spacing is uniform and equal on
/// all axes.
std::optional<DetectedTree> detect_uniform_grid(const Elements& grid, int max_axis_point_count);

}  // namespace gnnengine
