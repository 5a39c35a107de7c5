// Finds the cell faces that make up a surface on the boundary of a mesh.
#pragma once

#include <optional>

#include "core/mesh/mesh.hpp"

namespace gnnengine::vtk {

struct SurfaceFace {
  int surface_cell;  ///< The index of the polygon or line of the surface that contains the face.
  int cell;
  int face_index;     ///< Among the faces of `cell`.
  BoundaryFace face;  ///< Without its node.
};

/// Returns the faces of `mesh` whose corners all belong to one cell of `surface`, in the order of `surface`. A polygon
/// has several faces if the writer has decomposed its polyhedron. Returns nullopt unless they are boundary faces and
/// cover `surface`. `mesh` must have passed Elements::check. With `allows_baffles`, `surface` may have cells on
/// both sides; the faces are then those whose outward normal agrees with its winding order.
std::optional<std::vector<SurfaceFace>> find_surface_faces(const Elements& mesh, const Elements& surface,
                                                           bool allows_baffles = false);

}  // namespace gnnengine::vtk
