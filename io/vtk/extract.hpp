// Converts VTK data objects to FileMesh, with the validation that VTK omits.
#pragma once

#include "io/dataset/file_mesh.hpp"

class vtkDataSet;
class vtkDataSetAttributes;
class vtkFieldData;

namespace gnnengine::vtk {

/// Omits ghost cells, blanked cells, cells with a blanked point, and cells of lower dimension than the mesh, such
/// as boundary lines.
FileMesh extract_mesh(vtkDataSet& grid);

/// Returns the vtkGhostType flags of each of the `tuple_count` points or cells of `data`.
std::vector<uint8_t> get_ghost_flags(vtkDataSetAttributes& data, int64_t tuple_count);

/// Copies the arrays of `data`, each of which must have `tuple_count` tuples. `rows` lists the tuples to copy, or is
/// null for all.
std::vector<Field> extract_fields(vtkFieldData& data, int64_t tuple_count, const std::vector<int>* rows);

/// Returns the value of the TimeValue or TIME array, if there is one.
std::optional<double> read_stored_time(vtkFieldData& data);

}  // namespace gnnengine::vtk
