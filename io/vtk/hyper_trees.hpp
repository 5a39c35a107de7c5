#pragma once

#include "io/dataset/file_mesh.hpp"

class vtkHyperTreeGrid;

namespace gnnengine::vtk {

/// Converts the unmasked leaves of `grid` to cells.
FileMesh extract_mesh(vtkHyperTreeGrid& grid);

}  // namespace gnnengine::vtk
