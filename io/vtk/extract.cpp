#include "io/vtk/extract.hpp"

#include <vtkCellData.h>
#include <vtkCellTypes.h>
#include <vtkDataSet.h>
#include <vtkDoubleArray.h>
#include <vtkIdList.h>
#include <vtkImageData.h>
#include <vtkPointData.h>
#include <vtkRectilinearGrid.h>
#include <vtkStructuredGrid.h>
#include <vtkUnstructuredGrid.h>
#include <vtkVersion.h>
#if VTK_VERSION_NUMBER >= VTK_VERSION_CHECK(9, 6, 0)
#include <vtkCellTypeUtilities.h>
#else
using vtkCellTypeUtilities = vtkCellTypes;
#endif

#include <algorithm>
#include <numeric>

namespace gnnengine::vtk {
namespace {

struct CellTraits {
  int dimensions;
  int vertex_count;  ///< Negative if the type allows any count.
};

/// A Lagrange or Bezier cell of order 1 has the points of the corresponding linear cell.
CellTraits get_cell_traits(int type, vtkIdType cell) {
  switch (type) {
    case VTK_EMPTY_CELL:
      return {0, 0};
    case VTK_VERTEX:
      return {0, 1};
    case VTK_LINE:
      return {1, 2};
    case VTK_POLY_VERTEX:
    case VTK_POLY_LINE:
    case VTK_LAGRANGE_CURVE:
    case VTK_BEZIER_CURVE:
      return {1, -1};
    case VTK_TRIANGLE:
    case VTK_LAGRANGE_TRIANGLE:
    case VTK_BEZIER_TRIANGLE:
      return {2, 3};
    case VTK_PIXEL:
    case VTK_QUAD:
    case VTK_LAGRANGE_QUADRILATERAL:
    case VTK_BEZIER_QUADRILATERAL:
      return {2, 4};
    case VTK_POLYGON:
      return {2, -1};
    case VTK_TETRA:
    case VTK_LAGRANGE_TETRAHEDRON:
    case VTK_BEZIER_TETRAHEDRON:
      return {3, 4};
    case VTK_PYRAMID:
    case VTK_LAGRANGE_PYRAMID:
    case VTK_BEZIER_PYRAMID:
      return {3, 5};
    case VTK_WEDGE:
    case VTK_LAGRANGE_WEDGE:
    case VTK_BEZIER_WEDGE:
      return {3, 6};
    case VTK_VOXEL:
    case VTK_HEXAHEDRON:
    case VTK_LAGRANGE_HEXAHEDRON:
    case VTK_BEZIER_HEXAHEDRON:
      return {3, 8};
    case VTK_POLYHEDRON:
      return {3, -1};
    default:
      throw Error("cell {} is of type {} ({}); only linear polygons and polyhedra are supported", cell, type,
                  vtkCellTypeUtilities::GetClassNameFromTypeId(type));
  }
}

/// Returns the point count along the longest axis of a structured grid, or 0 for other data sets.
int get_max_axis_point_count(vtkDataSet& grid) {
  std::array<int, 3> point_counts{};
  if (auto* image = vtkImageData::SafeDownCast(&grid)) image->GetDimensions(point_counts.data());
  if (auto* rectilinear = vtkRectilinearGrid::SafeDownCast(&grid)) rectilinear->GetDimensions(point_counts.data());
  if (auto* structured = vtkStructuredGrid::SafeDownCast(&grid)) {
    structured->GetDimensions(point_counts.data());
    require(grid.GetNumberOfPoints() == vtkIdType{point_counts[0]} * point_counts[1] * point_counts[2],
            "point count {} does not match the grid dimensions {}", grid.GetNumberOfPoints(),
            fmt::join(point_counts, " x "));
  }
  return std::ranges::max(point_counts);
}

/// The arrays that mark ghost or blanked entries: those of VTK, of older VTK, of VisIt and of VTK's probe filter.
constexpr std::array kMaskArrayNames{"vtkGhostType", "vtkGhostLevels", "avtGhostZones", "vtkValidPointMask"};

bool is_hidden_point(uint8_t flags) { return (flags & vtkDataSetAttributes::HIDDENPOINT) != 0; }

/// Converts a value of one of kMaskArrayNames to vtkGhostType flags.
uint8_t to_ghost_flags(std::string_view array_name, double value, bool is_cell_data) {
  using Flags = vtkDataSetAttributes;
  if (array_name == Flags::GhostArrayName()) return value > 0 && value < 256 ? static_cast<uint8_t>(value) : 0;
  if (array_name == "vtkValidPointMask") {
    const uint8_t hidden = is_cell_data ? uint8_t{Flags::HIDDENCELL} : uint8_t{Flags::HIDDENPOINT};
    return value == 0 ? hidden : 0;
  }
  return value != 0 && is_cell_data ? Flags::DUPLICATECELL : 0;
}

int to_point_index(vtkIdType point_id, int cell, vtkIdType point_count) {
  require(point_id >= 0 && point_id < point_count, "cell {}: point index {} is outside [0, {})", cell, point_id,
          point_count);
  return static_cast<int>(point_id);
}

/// Returns the point indices of each face of `cell`. `buffer` is overwritten.
CsrArray read_polyhedron_faces(vtkDataSet& grid, int cell, vtkIdList& buffer) {
  buffer.Reset();
  if (auto* unstructured = vtkUnstructuredGrid::SafeDownCast(&grid)) unstructured->GetFaceStream(cell, &buffer);
  require(buffer.GetNumberOfIds() > 1, "cell {} is a polyhedron without faces", cell);
  const vtkIdType point_count = grid.GetNumberOfPoints();
  CsrArray faces;
  // The stream starts with the face count.
  for (auto remaining = std::span(buffer.begin(), buffer.end()).subspan(1); !remaining.empty();) {
    const vtkIdType corner_count = remaining[0];
    require(corner_count >= 0 && corner_count < std::ssize(remaining), "the face list of cell {} is corrupt", cell);
    for (const vtkIdType point_id : remaining.subspan(1, corner_count))
      faces.items.push_back(to_point_index(point_id, cell, point_count));
    faces.offsets.push_back(static_cast<int>(faces.items.size()));
    remaining = remaining.subspan(corner_count + 1);
  }
  return faces;
}

/// Copies the visible cells of the highest dimension to `elements`, and returns their indices in `grid`.
std::vector<int> copy_cells(vtkDataSet& grid, bool is_structured, std::span<const uint8_t> point_flags,
                            Elements& elements) {
  constexpr int kExcludedFlags =
      vtkDataSetAttributes::DUPLICATECELL | vtkDataSetAttributes::REFINEDCELL | vtkDataSetAttributes::HIDDENCELL;
  const std::vector<uint8_t> cell_flags = get_ghost_flags(*grid.GetCellData(), grid.GetNumberOfCells());
  const vtkIdType point_count = grid.GetNumberOfPoints();
  const vtkNew<vtkIdList> point_ids;
  std::vector<int> kept_indices;
  std::vector<int> vertices;
  bool has_lower_dimension_cells = false;
  for (int cell = 0; cell < grid.GetNumberOfCells(); ++cell) {
    const int type = grid.GetCellType(cell);
    if ((cell_flags[cell] & kExcludedFlags) != 0 || (is_structured && type == VTK_EMPTY_CELL)) continue;
    const CellTraits traits = get_cell_traits(type, cell);
    grid.GetCellPoints(cell, point_ids);
    const vtkIdType vertex_count = point_ids->GetNumberOfIds();
    require(traits.vertex_count < 0 || vertex_count == traits.vertex_count,
            "cell {} has {} points, but its type requires {}{}", cell, vertex_count, traits.vertex_count,
            type >= VTK_LAGRANGE_CURVE ? " at order 1; higher orders are not supported" : "");
    has_lower_dimension_cells |= traits.dimensions < elements.dimensions;
    if (traits.dimensions < elements.dimensions) continue;
    if (traits.dimensions > elements.dimensions) {
      elements = {traits.dimensions, {}, {}};
      kept_indices.clear();
    }
    vertices.resize(vertex_count);
    for (int index = 0; index < vertex_count; ++index) {
      vertices[index] = to_point_index(
          point_ids->GetId(type == VTK_PIXEL || type == VTK_VOXEL ? kVtkVertexOrder[index] : index), cell, point_count);
    }
    if (std::ranges::any_of(vertices, [&](int point) { return is_hidden_point(point_flags[point]); })) continue;
    if (type == VTK_POLYHEDRON) {
      elements.add_polyhedron(read_polyhedron_faces(grid, cell, *point_ids), vertices);
    } else {
      elements.corners.add(vertices);
    }
    kept_indices.push_back(cell);
  }
  require(!kept_indices.empty() || !has_lower_dimension_cells,
          "the mesh has only points and lines, and no 2D or 3D cells");
  return kept_indices;
}

void check_tuple_count(vtkDataArray& array, int64_t tuple_count) {
  require(array.GetNumberOfTuples() == tuple_count, "field '{}' has {} tuples, expected {}", array.GetName(),
          array.GetNumberOfTuples(), tuple_count);
}

}  // namespace

std::vector<uint8_t> get_ghost_flags(vtkDataSetAttributes& data, int64_t tuple_count) {
  const bool is_cell_data = vtkCellData::SafeDownCast(&data) != nullptr;
  std::vector<uint8_t> flags(tuple_count);
  for (const char* name : kMaskArrayNames) {
    vtkDataArray* array = data.GetArray(name);
    if (array == nullptr) continue;
    check_tuple_count(*array, tuple_count);
    for (int64_t index = 0; index < tuple_count; ++index) {
      flags[index] |= to_ghost_flags(name, array->GetComponent(index, 0), is_cell_data);
    }
  }
  return flags;
}

std::vector<Field> extract_fields(vtkFieldData& data, int64_t tuple_count, const std::vector<int>* rows) {
  std::vector<Field> fields;
  for (int array_index = 0; array_index < data.GetNumberOfArrays(); ++array_index) {
    vtkDataArray* array = data.GetArray(array_index);
    if (array == nullptr || array->GetName() == nullptr) continue;
    const FieldSpec spec{array->GetName(), Role::none, array->GetNumberOfComponents()};
    if (std::ranges::count(kMaskArrayNames, spec.name) > 0) continue;
    check_tuple_count(*array, tuple_count);
    const vtkNew<vtkDoubleArray> double_array;
    double_array->DeepCopy(array);
    const std::span<const double> values(double_array->GetPointer(0), double_array->GetNumberOfValues());
    fields.push_back({spec, rows != nullptr ? permute_rows(values, spec.components, *rows)
                                            : std::vector(values.begin(), values.end())});
  }
  return fields;
}

std::optional<double> read_stored_time(vtkFieldData& data) {
  for (const char* name : {"TimeValue", "TIME"}) {
    vtkDataArray* array = data.GetArray(name);
    if (array == nullptr || array->GetNumberOfValues() != 1) continue;
    require(std::abs(array->GetTuple1(0)) < kNoData, "{} is not finite", name);
    return array->GetTuple1(0);
  }
  return std::nullopt;
}

FileMesh extract_mesh(vtkDataSet& grid) {
  FileMesh mesh{.time = read_stored_time(*grid.GetFieldData()), .max_axis_point_count = get_max_axis_point_count(grid)};
  const std::vector<uint8_t> point_flags = get_ghost_flags(*grid.GetPointData(), grid.GetNumberOfPoints());
  const std::vector<int> kept_indices = copy_cells(grid, mesh.max_axis_point_count > 0, point_flags, mesh.elements);
  if (std::ssize(kept_indices) < grid.GetNumberOfCells()) mesh.max_axis_point_count = 0;
  mesh.cell_fields = extract_fields(*grid.GetCellData(), grid.GetNumberOfCells(), &kept_indices);
  mesh.point_fields = extract_fields(*grid.GetPointData(), grid.GetNumberOfPoints(), nullptr);
  mesh.elements.points.resize(grid.GetNumberOfPoints());
  for (vtkIdType point = 0; point < grid.GetNumberOfPoints(); ++point) {
    grid.GetPoint(point, mesh.elements.points[point].data());
    if (!is_hidden_point(point_flags[point])) continue;
    // The values of a blanked point are arbitrary, and must not affect roles or marker checks.
    for (Field& field : mesh.point_fields) std::fill_n(&field.values[point * field.components], field.components, 0);
  }
  return mesh;
}

}  // namespace gnnengine::vtk
