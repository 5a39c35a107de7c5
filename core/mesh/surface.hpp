// Surfaces in 3D: their connectivity, orientation and subdivision.
#pragma once

#include <array>
#include <vector>

#include "core/mesh/elements.hpp"

namespace gnnengine {

struct SurfaceGeometry {
  /// Of each cell. The normals are consistent across shared edges, and point out of the body, whatever the cells'
  /// winding order. A flat part keeps the order of most of its area.
  std::vector<FaceGeometry> faces;
  std::vector<std::array<int, 2>> neighbour_pairs;  ///< The cells on each edge that exactly two cells share.
  std::vector<std::array<int, 2>> edges;            ///< As point indices, once for each cell that has the edge.
};

/// Requires that merge_points has been applied to `surface`.
SurfaceGeometry analyse_surface(const Elements& surface);

/// Returns the side of the bounding box that `normal` faces: 2 * axis for the lower one, and 2 * axis + 1 for the
/// upper.
int find_facing_side(const Point& normal);

double compute_max_edge_length(const Elements& surface);

/// Splits each cell with an edge longer than `max_edge_length` into triangles without one. The result is conforming
/// once its points are merged. Throws if it would have more than 20 million cells.
Elements subdivide_surface(const Elements& surface, double max_edge_length);

}  // namespace gnnengine
