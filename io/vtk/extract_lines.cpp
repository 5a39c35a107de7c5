#include "io/vtk/extract_lines.hpp"

#include <vtkCellData.h>
#include <vtkCellType.h>
#include <vtkDataSet.h>
#include <vtkIdList.h>
#include <vtkPointData.h>

#include "io/vtk/extract.hpp"

namespace gnnengine::vtk {
namespace {

bool is_line_type(int type) { return type == VTK_LINE || type == VTK_POLY_LINE; }

bool has_only_points_and_lines(vtkDataSet& grid) {
  bool has_lines = false;
  for (vtkIdType cell = 0; cell < grid.GetNumberOfCells(); ++cell) {
    const int type = grid.GetCellType(cell);
    if (!is_line_type(type) && type != VTK_VERTEX && type != VTK_POLY_VERTEX) return false;
    has_lines |= is_line_type(type);
  }
  return has_lines;
}

}  // namespace

FileMesh extract_mesh_or_lines(vtkDataSet& grid) {
  if (!has_only_points_and_lines(grid)) return extract_mesh(grid);
  FileMesh mesh{.time = read_stored_time(*grid.GetFieldData())};
  mesh.elements.dimensions = 1;
  const vtkIdType point_count = grid.GetNumberOfPoints();
  const std::vector<uint8_t> cell_flags = get_ghost_flags(*grid.GetCellData(), grid.GetNumberOfCells());
  const vtkNew<vtkIdList> point_ids;
  std::vector<int> cell_indices;
  for (int cell = 0; cell < grid.GetNumberOfCells(); ++cell) {
    if (!is_line_type(grid.GetCellType(cell)) || (cell_flags[cell] & vtkDataSetAttributes::DUPLICATECELL) != 0)
      continue;
    grid.GetCellPoints(cell, point_ids);
    for (vtkIdType index = 0; index < point_ids->GetNumberOfIds(); ++index) {
      const vtkIdType point_id = point_ids->GetId(index);
      require(point_id >= 0 && point_id < point_count, "cell {}: point index {} is outside [0, {})", cell, point_id,
              point_count);
      if (index == 0) continue;
      mesh.elements.corners.add(std::array{static_cast<int>(point_ids->GetId(index - 1)), static_cast<int>(point_id)});
      cell_indices.push_back(cell);
    }
  }
  mesh.cell_fields = extract_fields(*grid.GetCellData(), grid.GetNumberOfCells(), &cell_indices);
  mesh.point_fields = extract_fields(*grid.GetPointData(), point_count, nullptr);
  mesh.elements.points.resize(point_count);
  for (vtkIdType point = 0; point < point_count; ++point) grid.GetPoint(point, mesh.elements.points[point].data());
  return mesh;
}

}  // namespace gnnengine::vtk
