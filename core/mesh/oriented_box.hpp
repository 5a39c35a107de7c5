#pragma once

#include "core/mesh/tree_detection.hpp"

namespace gnnengine {

/// An oriented bounding box (OBB). Unlike the axis-aligned Box, it fits tightly around a thin, oblique cell.
class OrientedBox {
 public:
  using Axes = std::array<Point, 3>;

  OrientedBox() = default;
  /// `local_bounds` contains to_local(axes, point) for each point that the box must contain.
  OrientedBox(const Axes& axes, const Box& local_bounds);
  /// Bounds cell `cell_index`. The first axis is normal to its largest face.
  OrientedBox(const Elements& mesh, size_t cell_index);

  static Point to_local(const Axes& axes, const Point& point) {
    return {dot(axes[0], point), dot(axes[1], point), dot(axes[2], point)};
  }
  const Axes& get_axes() const { return axes_; }
  const Point& get_half_extent() const { return half_extent_; }

  bool contains(const Point& point) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (std::abs(dot(axes_[axis], point) - local_centre_[axis]) > half_extent_[axis]) return false;
    }
    return true;
  }
  /// A conservative separating-axis test on the axes of both boxes. It may return true for disjoint boxes that are
  /// close.
  bool intersects(const OrientedBox& other) const {
    return !has_separating_axis(other) && !other.has_separating_axis(*this);
  }

 private:
  bool has_separating_axis(const OrientedBox& other) const;

  Axes axes_{};
  Point local_centre_{};
  Point half_extent_{};
};

}  // namespace gnnengine
