// Identifies the faces of patches with the boundary faces of a mesh.
#pragma once

#include "core/mesh/patch.hpp"

namespace gnnengine {

std::vector<Point> list_face_centres(std::span<const Patch> patches);

void require_finite_faces(const Patch& patch);

/// Replaces each face of `patches` by the boundary face of `mesh` at its centre. Its area normal may be zero or
/// reversed; only of two coincident faces, it selects the one with that outward normal. The nodes of `mesh` must be
/// unstructured cells. Throws if a face is not on the boundary or is listed twice.
void match_patch_faces(const Mesh& mesh, std::span<Patch> patches);

/// Returns whether both lists are equal except for their conditions.
bool have_same_faces(std::span<const Patch> a, std::span<const Patch> b);

}  // namespace gnnengine
