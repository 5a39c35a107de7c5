// A .vtu reader that supports both layouts of polyhedra with any version of VTK.
#pragma once

#include <vtkVersion.h>
#include <vtkXMLUnstructuredGridReader.h>

#include <vector>

namespace gnnengine::vtk {

#if VTK_VERSION_NUMBER >= VTK_VERSION_CHECK(9, 4, 0)
using VtuReader = vtkXMLUnstructuredGridReader;
#else
/// Adds the arrays that VTK writes since version 9.4: polyhedron_offsets, polyhedron_to_faces, face_offsets and
/// face_connectivity.
class VtuReader : public vtkXMLUnstructuredGridReader {
 protected:
  void ReadXMLData() override;
  int ReadPieceData() override;

 private:
  void read_piece_polyhedra();
  /// Reads `count` values of the array `name` in the current piece's <Cells>.
  std::vector<vtkIdType> read_cell_array(const char* name, vtkIdType count);

  /// The arrays of vtkUnstructuredGrid::SetCells, for the pieces that have been read.
  std::vector<vtkIdType> face_locations_;
  std::vector<vtkIdType> faces_;
};
#endif

}  // namespace gnnengine::vtk
