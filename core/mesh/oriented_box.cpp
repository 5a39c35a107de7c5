#include "core/mesh/oriented_box.hpp"

namespace gnnengine {
namespace {

Point normalise(const Point& vector) { return 1 / compute_length(vector) * vector; }

/// Returns the longest face normal of `element`, or, if `axis` is not null, its longest cross product with a normal.
Point find_longest_normal(const Element& element, const Point* axis) {
  Point longest{};
  for (int face_index = 0; face_index < element.face_count(); ++face_index) {
    const Point normal = element.compute_area_normal(element.face(face_index));
    const Point candidate = axis != nullptr ? cross(*axis, normal) : normal;
    if (dot(candidate, candidate) > dot(longest, longest)) longest = candidate;
  }
  return longest;
}

}  // namespace

OrientedBox::OrientedBox(const Axes& axes, const Box& local_bounds)
    : axes_(axes), local_centre_(0.5 * (local_bounds.lower + local_bounds.upper)) {
  const Point extent = local_bounds.upper - local_bounds.lower;
  // The margins exceed the rounding error of the projections and the tolerance of Element::contains.
  const double margin = 1e-14 * std::sqrt(dot(local_centre_, local_centre_) + dot(extent, extent));
  half_extent_ = 0.5001 * extent + Point{margin, margin, margin};
}

OrientedBox::OrientedBox(const Elements& mesh, size_t cell_index) {
  const Element element(mesh, cell_index);
  const Point first = normalise(find_longest_normal(element, nullptr));
  // The second cross product restores the orthogonality that is lost to rounding for nearly parallel normals.
  const Point second = normalise(cross(find_longest_normal(element, &first), first));
  const Axes axes{first, second, cross(first, second)};
  Box local_bounds;
  for (const int corner : mesh.corners[cell_index]) local_bounds.include(to_local(axes, mesh.points[corner]));
  *this = OrientedBox(axes, local_bounds);
}

bool OrientedBox::has_separating_axis(const OrientedBox& other) const {
  for (int axis = 0; axis < 3; ++axis) {
    const Point cosines = to_local(other.axes_, axes_[axis]);
    const double radius = dot({std::abs(cosines[0]), std::abs(cosines[1]), std::abs(cosines[2])}, other.half_extent_);
    if (std::abs(dot(cosines, other.local_centre_) - local_centre_[axis]) > half_extent_[axis] + radius) return true;
  }
  return false;
}

}  // namespace gnnengine
