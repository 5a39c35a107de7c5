#include "io/hdf5/mesh_group.hpp"

#include <algorithm>
#include <utility>

#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

void write_point_array(const hdf5::Object& group, const std::string& name, std::span<const Point> points,
                       int dimensions) {
  std::vector<double> coordinates;
  for (const Point& point : points) coordinates.insert(coordinates.end(), point.begin(), point.begin() + dimensions);
  group.add_array(name, coordinates, dimensions);
}

CsrArray read_face_streams(const hdf5::Object& group, size_t cell_count) {
  if (!group.has("faces") && !group.has("face_offsets")) return {};
  const size_t offset_count = group["face_offsets"].shape().size();
  require(offset_count > 0 && offset_count <= cell_count + 1, "{}/face_offsets has {} entries, expected 1 to {}",
          group.path(), offset_count, cell_count + 1);
  std::vector<int> offsets = group["face_offsets"].read<int>();
  require(std::cmp_equal(group["faces"].shape().size(), offsets.back()),
          "{}/faces has {} entries, but face_offsets ends at {}", group.path(), group["faces"].shape().size(),
          offsets.back());
  return {std::move(offsets), group["faces"].read<int>()};
}

std::vector<Point> read_patch_face_centres(const hdf5::Object& group, const Elements& elements) {
  if (!group.has("patch_face_centres")) return {};
  const auto [row_count, column_count] = group["patch_face_centres"].shape();
  // A polyhedron has fewer than two faces per corner.
  const size_t max_row_count = 2 * elements.corners.items.size();
  require(std::cmp_equal(column_count, elements.dimensions) && row_count <= max_row_count,
          "{}/patch_face_centres must have {} columns and at most {} rows", group.path(), elements.dimensions,
          max_row_count);
  const std::vector<double> coordinates = group["patch_face_centres"].read<double>();
  require(std::ranges::all_of(coordinates, [](double coordinate) { return std::isfinite(coordinate); }),
          "{}/patch_face_centres is not finite", group.path());
  return make_points(coordinates, elements.dimensions);
}

}  // namespace

void write_domain(const hdf5::Object& group, const Domain& domain) {
  group.set_attribute("lower", std::span(domain.lower).first(domain.dimensions));
  group.set_attribute("upper", std::span(domain.upper).first(domain.dimensions));
  group.set_attribute("root_size", domain.root_size);
  if (domain.axisymmetric) group.set_attribute("axisymmetric", 1);
}

bool is_axisymmetric(const hdf5::Object& group) {
  return group.has_attribute("axisymmetric") && group.read_integer("axisymmetric", 0, 1) == 1;
}

bool is_surface_group(const hdf5::Object& group) {
  return group.has_attribute("surface") && group.read_integer("surface", 0, 1) == 1;
}

Domain read_domain(const hdf5::Object& group) {
  const std::vector<double> lower = group.read_numbers("lower");
  const std::vector<double> upper = group.read_numbers("upper");
  require((lower.size() == 2 || lower.size() == 3) && upper.size() == lower.size(),
          "attributes lower and upper of {} must both have 2 or 3 elements", group.path());
  Domain domain{.dimensions = static_cast<int>(lower.size()),
                .root_size = group.read_number("root_size"),
                .axisymmetric = is_axisymmetric(group)};
  for (int axis = 0; axis < domain.dimensions; ++axis) {
    domain.lower[axis] = lower[axis];
    domain.upper[axis] = upper[axis];
    const double extent = upper[axis] - lower[axis];
    require(extent > 0 && extent < 1.001 * domain.root_size, "the root cell of {} does not cover its domain",
            group.path());
  }
  domain.check();
  return domain;
}

void write_cells(const hdf5::Object& group, const Domain& domain, const Cells& cells) {
  std::vector<uint8_t> levels;
  std::vector<int> indices;
  for (const Cell cell : cells) {
    const CellIndex index = domain.index(cell);
    levels.push_back(static_cast<uint8_t>(cell.level));
    indices.insert(indices.end(), index.begin(), index.begin() + domain.dimensions);
  }
  group.add_array("levels", levels);
  group.add_array("indices", indices, domain.dimensions);
}

Cells read_cells(const hdf5::Object& group, const Domain& domain) {
  const size_t cell_count = group["levels"].shape().size();
  require(cell_count <= kMaxCells, "{} has {} cells; the limit is {}", group.path(), cell_count, kMaxCells);
  require(group["indices"].shape().size() == cell_count * domain.dimensions,
          "{} needs {} indices for each of its {} levels", group.path(), domain.dimensions, cell_count);
  const auto levels = group["levels"].read<int>();
  const auto indices = group["indices"].read<int>();
  Cells cells(cell_count);
  for (size_t cell_index = 0; cell_index < cell_count; ++cell_index) {
    CellIndex index{};
    std::copy_n(&indices[cell_index * domain.dimensions], domain.dimensions, index.begin());
    const int level = levels[cell_index];
    if (level < 0 || level > kMaxLevel || std::ranges::min(index) < 0 || std::ranges::max(index) >= 1 << level) {
      throw Error("cell {} of {} lies outside the root cell, or deeper than level {}", cell_index, group.path(),
                  kMaxLevel);
    }
    cells[cell_index] = domain.cell(level, index);
  }
  return cells;
}

void write_mesh(const hdf5::Object& group, const Mesh& mesh) {
  if (!mesh.unstructured) return write_cells(group, mesh.domain, mesh.cells);
  const auto& [dimensions, points, corners, face_streams, is_surface] = mesh.unstructured->elements;
  if (is_surface) group.set_attribute("surface", 1);
  group.set_attribute("nodes", kNodeKindNames[static_cast<size_t>(mesh.node_kind())]);
  write_point_array(group, "points", points, dimensions);
  group.add_array("corners", corners.items);
  group.add_array("offsets", corners.offsets);
  if (!face_streams.items.empty()) {
    group.add_array("faces", face_streams.items);
    group.add_array("face_offsets", face_streams.offsets);
  }
  const std::vector<Point>& patch_face_centres = mesh.unstructured->patch_face_centres;
  if (!patch_face_centres.empty()) write_point_array(group, "patch_face_centres", patch_face_centres, dimensions);
}

const SortedMesh& read_unstructured(const hdf5::Object& group, bool axisymmetric, MeshCache& cache) {
  const auto node_kind = static_cast<NodeKind>(
      1 + find_name_index(group.read_string("nodes"), std::span(kNodeKindNames).subspan(1), "nodes"));
  const size_t dimensions = group["points"].shape().cols;
  require(dimensions == 2 || dimensions == 3, "{}/points must have 2 or 3 columns", group.path());
  const auto [row_count, corners_per_cell] = group["corners"].shape();
  const size_t listed_count = corners_per_cell > 0 ? row_count : group["offsets"].shape().size();
  require(listed_count <= kMaxCells, "{} has {} cells; the limit is {}", group.path(), listed_count, kMaxCells);

  Elements elements{
      static_cast<int>(dimensions), make_points(group["points"].read<double>(), static_cast<int>(dimensions)), {}};
  elements.corners.items = group["corners"].read<int>();
  if (corners_per_cell == 0) elements.corners.offsets = group["offsets"].read<int>();
  for (size_t cell = 1; corners_per_cell > 0 && cell <= row_count; ++cell) {
    elements.corners.offsets.push_back(static_cast<int>(cell * corners_per_cell));
  }
  elements.face_streams = read_face_streams(group, listed_count);
  elements.is_surface = is_surface_group(group);
  require(!elements.is_surface || dimensions == 3, "{}/points of a surface must have 3 columns", group.path());
  elements.check();
  const std::vector<Point> patch_face_centres = read_patch_face_centres(group, elements);
  return cache.get_sorted_mesh(std::move(elements), node_kind, axisymmetric, patch_face_centres);
}

}  // namespace gnnengine
