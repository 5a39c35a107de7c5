// Periodic boundaries: the edges across them, and the offsets along those edges.
#pragma once

#include <span>
#include <vector>

#include "core/mesh/mesh.hpp"

namespace gnnengine {

struct RigidMotion {
  std::array<Point, 3> rotated_axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Point translation = {};

  Point move_point(const Point& point) const {
    return translation + point[0] * rotated_axes[0] + point[1] * rotated_axes[1] + point[2] * rotated_axes[2];
  }
};

/// The rigid motions that map each periodic boundary of a mesh onto its partner.
class Periodicity {
 public:
  /// Joins the node of each face to that of the nearest face on the other boundary, which need not be conforming.
  /// `graph` stays symmetric and sorted. Throws if no translation or rotation makes the boundaries coincide.
  void join_boundaries(std::span<const BoundaryFace> first, std::span<const BoundaryFace> second, Graph& graph);

  /// Returns the periodic image of `point` that is nearest to `origin`, which may be `point` itself.
  Point find_nearest_image(const Point& point, const Point& origin) const;

  void serialize(auto& archive) { archive(motions_); }

 private:
  std::vector<RigidMotion> motions_;
};

/// Returns the boundary faces of `mesh` on a side of its domain. Side 2 * axis is the lower one.
std::vector<BoundaryFace> find_side_faces(const Mesh& mesh, int side);

}  // namespace gnnengine
