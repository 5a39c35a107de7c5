// Converts data sets that consist of lines, such as the boundary of a 2D mesh.
#pragma once

#include "io/dataset/file_mesh.hpp"

class vtkDataSet;

namespace gnnengine::vtk {

/// If `grid` has lines and no cells of higher dimension, returns its line segments as elements of dimension 1.
/// Otherwise returns extract_mesh(grid).
FileMesh extract_mesh_or_lines(vtkDataSet& grid);

}  // namespace gnnengine::vtk
