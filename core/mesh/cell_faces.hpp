// The faces of a cell as lists of points.
#pragma once

#include "core/mesh/elements.hpp"

namespace gnnengine {

/// Returns the faces of `cell`, without repeated adjacent corners and without faces that have collapsed to an edge or a
/// point. Their normals point either all outwards or all inwards.
CsrArray list_cell_faces(const Elements& mesh, size_t cell);

/// Reverses the winding order of face `face_index`.
void reverse_face(CsrArray& faces, size_t face_index);

}  // namespace gnnengine
