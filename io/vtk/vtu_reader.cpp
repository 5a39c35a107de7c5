#include "io/vtk/vtu_reader.hpp"

#include <vtkDataArray.h>
#include <vtkIdTypeArray.h>
#include <vtkUnstructuredGrid.h>
#include <vtkXMLDataElement.h>

#include <algorithm>
#include <limits>
#include <span>

#include "core/base/error.hpp"

#if VTK_VERSION_NUMBER < VTK_VERSION_CHECK(9, 4, 0)
namespace gnnengine::vtk {
namespace {

/// Returns row `row` of `items`. `end_offsets` has the end of each row.
std::span<const vtkIdType> get_offset_row(std::span<const vtkIdType> end_offsets, std::span<const vtkIdType> items,
                                          vtkIdType row) {
  require(row >= 0 && row < std::ssize(end_offsets), "polyhedron_to_faces has the invalid index {}", row);
  const vtkIdType begin = row > 0 ? end_offsets[row - 1] : 0;
  require(begin >= 0 && begin <= end_offsets[row] && end_offsets[row] <= std::ssize(items),
          "polyhedron_offsets and face_offsets must be non-negative and non-decreasing");
  return items.subspan(begin, end_offsets[row] - begin);
}

vtkNew<vtkIdTypeArray> make_id_array(std::span<const vtkIdType> values) {
  vtkNew<vtkIdTypeArray> array;
  array->SetNumberOfValues(std::ssize(values));
  std::ranges::copy(values, array->GetPointer(0));
  return array;
}

}  // namespace

std::vector<vtkIdType> VtuReader::read_cell_array(const char* name, vtkIdType count) {
  vtkXMLDataElement* element = FindDataArrayWithName(CellElements[Piece], name);
  require(element != nullptr, "the array {} is missing", name);
  require(count >= 0 && count < std::numeric_limits<int>::max(), "the array {} has the invalid length {}", name, count);
  const auto array = vtkSmartPointer<vtkAbstractArray>::Take(CreateArray(element));
  vtkDataArray* numbers = vtkDataArray::SafeDownCast(array);
  require(numbers != nullptr && numbers->GetNumberOfComponents() == 1 && numbers->SetNumberOfValues(count) &&
              (count == 0 || ReadArrayValues(element, 0, numbers, 0, count) != 0),
          "the array {} does not have {} integers", name, count);
  const vtkNew<vtkIdTypeArray> indices;
  indices->DeepCopy(numbers);
  return {indices->GetPointer(0), indices->GetPointer(0) + count};
}

void VtuReader::read_piece_polyhedra() {
  const vtkIdType cell_count = NumberOfCells[Piece];
  if (cell_count == 0 || FindDataArrayWithName(CellElements[Piece], "polyhedron_offsets") == nullptr) return;
  const std::vector<vtkIdType> cell_offsets = read_cell_array("polyhedron_offsets", cell_count);
  const std::vector<vtkIdType> cell_faces = read_cell_array("polyhedron_to_faces", cell_offsets.back());
  if (cell_faces.empty()) return;
  const vtkIdType last_face = std::clamp<vtkIdType>(std::ranges::max(cell_faces), 0, std::numeric_limits<int>::max());
  const std::vector<vtkIdType> face_offsets = read_cell_array("face_offsets", last_face + 1);
  const std::vector<vtkIdType> face_points = read_cell_array("face_connectivity", face_offsets.back());
  // Cells without faces refer to the face count of zero at index 0.
  if (faces_.empty()) faces_.push_back(0);
  face_locations_.resize(TotalNumberOfCells, 0);
  for (vtkIdType cell = 0; cell < cell_count; ++cell) {
    const std::span<const vtkIdType> face_indices = get_offset_row(cell_offsets, cell_faces, cell);
    if (face_indices.empty()) continue;
    face_locations_[StartCell + cell] = std::ssize(faces_);
    faces_.push_back(std::ssize(face_indices));
    for (const vtkIdType face_index : face_indices) {
      const std::span<const vtkIdType> face = get_offset_row(face_offsets, face_points, face_index);
      faces_.push_back(std::ssize(face));
      for (const vtkIdType point : face) {
        require(point >= 0 && point < NumberOfPoints[Piece], "face_connectivity has the invalid index {}", point);
        faces_.push_back(StartPoint + point);
      }
    }
  }
}

int VtuReader::ReadPieceData() {
  if (vtkXMLUnstructuredGridReader::ReadPieceData() == 0) return 0;
  try {
    read_piece_polyhedra();
    return 1;
  } catch (const Error& error) {
    // VTK's pipeline is not exception safe.
    vtkErrorMacro(<< error.what());
    return 0;
  }
}

void VtuReader::ReadXMLData() {
  faces_.clear();
  face_locations_.clear();
  vtkXMLUnstructuredGridReader::ReadXMLData();
  if (faces_.empty() || DataError != 0) return;
  vtkUnstructuredGrid& grid = *vtkUnstructuredGrid::SafeDownCast(GetCurrentOutput());
  grid.SetCells(grid.GetCellTypesArray(), grid.GetCells(), make_id_array(face_locations_), make_id_array(faces_));
}

}  // namespace gnnengine::vtk
#endif
