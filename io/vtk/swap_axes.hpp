#pragma once

#include "io/dataset/file_mesh.hpp"

namespace gnnengine::vtk {

/// Exchanges x with `axis` (1 for y, 2 for z) in the points and patches, in vectors and tensors, and in the names of
/// scalars that are their components.
void swap_axes(FileMesh& mesh, int axis);

}  // namespace gnnengine::vtk
