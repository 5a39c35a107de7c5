#include "core/mesh/elements.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "core/base/counting_sort.hpp"

namespace gnnengine {
namespace {

/// Appends `face_stream` as the row of the last cell of `mesh`.
void add_face_stream(Elements& mesh, std::span<const int> face_stream) {
  if (face_stream.empty()) return;
  const int item_count = mesh.face_streams.offsets.back();
  mesh.face_streams.offsets.resize(mesh.size(), item_count);
  mesh.face_streams.add(face_stream);
}

void check_polyhedron_size(size_t cell, size_t corner_count, size_t face_count) {
  require(corner_count <= kMaxCornerCount, "cell {} has more than the limit of {} corners", cell, kMaxCornerCount);
  require(face_count >= 4 && face_count <= kMaxFaceCount, "cell {} has {} faces, but a polyhedron has 4 to {}", cell,
          face_count, kMaxFaceCount);
}

void check_face_stream(const Elements& mesh, size_t cell) {
  const size_t corner_count = mesh.corners[cell].size();
  size_t face_count = 0;
  for (std::span<const int> remaining = mesh.get_face_stream(cell); !remaining.empty(); ++face_count) {
    const int face_size = remaining[0];
    require(face_size >= 3 && face_size <= kMaxCornerCount, "a face of cell {} has {} corners, expected 3 to {}", cell,
            face_size, kMaxCornerCount);
    require(face_size < std::ssize(remaining), "the face list of cell {} is truncated", cell);
    for (const int corner : remaining.subspan(1, face_size)) {
      require(corner >= 0 && std::cmp_less(corner, corner_count),
              "a face of cell {} references corner {}, but the corner count is {}", cell, corner, corner_count);
    }
    remaining = remaining.subspan(face_size + 1);
  }
  check_polyhedron_size(cell, corner_count, face_count);
}

}  // namespace

void CsrArray::add(std::span<const int> row) {
  constexpr size_t kMaxItemCount = std::numeric_limits<int>::max();
  require(items.size() + row.size() <= kMaxItemCount, "the total corner count of the cells exceeds the limit of {}",
          kMaxItemCount);
  items.insert(items.end(), row.begin(), row.end());
  offsets.push_back(static_cast<int>(items.size()));
}

CsrArray CsrArray::transpose(size_t value_count) const {
  CsrArray result{std::vector<int>(value_count + 1), std::vector<int>(items.size())};
  const auto get_item = [&](int index) { return items[index]; };
  auto row = static_cast<int>(size());
  counting_sort(static_cast<int>(items.size()), result.offsets, get_item, [&](int index, int sorted_index) {
    while (offsets[row] > index) --row;
    result.items[sorted_index] = row;
  });
  return result;
}

void Elements::add_polyhedron(const CsrArray& faces, std::span<const int> cell_corners) {
  check_polyhedron_size(size(), cell_corners.size(), faces.size());
  std::vector<int> point_indices(cell_corners.begin(), cell_corners.end());
  std::vector<int> face_stream;
  face_stream.reserve(faces.size() + faces.items.size());
  for (size_t face_index = 0; face_index < faces.size(); ++face_index) {
    face_stream.push_back(static_cast<int>(faces[face_index].size()));
    for (const int point : faces[face_index]) {
      face_stream.push_back(static_cast<int>(std::ranges::find(point_indices, point) - point_indices.begin()));
      if (face_stream.back() < std::ssize(point_indices)) continue;
      require(cell_corners.empty(), "a face of cell {} references point {}, which is not a corner of the cell", size(),
              point);
      point_indices.push_back(point);
      check_polyhedron_size(size(), point_indices.size(), faces.size());
    }
  }
  corners.add(point_indices);
  add_face_stream(*this, face_stream);
}

void Elements::add_cell(const Elements& other, size_t cell) {
  corners.add(other.corners[cell]);
  add_face_stream(*this, other.get_face_stream(cell));
}

void Elements::append(const Elements& other) {
  const size_t first_corner = corners.items.size();
  for (size_t cell = 0; cell < other.size(); ++cell) add_cell(other, cell);
  for (int& corner : std::span(corners.items).subspan(first_corner)) corner += static_cast<int>(points.size());
  points.insert(points.end(), other.points.begin(), other.points.end());
}

Elements Elements::select_cells(std::span<const int> cell_indices) const {
  Elements selection{dimensions, points, {}, {}, is_surface};
  for (const int cell : cell_indices) selection.add_cell(*this, cell);
  return selection;
}

void Elements::check_offsets() const {
  require(corners.offsets.size() > 1, "the mesh has no cells");
  require(size() <= kMaxCells, "the mesh has {} cells, more than the limit of {} cells", size(), kMaxCells);
  require(corners.offsets[0] == 0 && std::ranges::is_sorted(corners.offsets),
          "the cell offsets must start at 0 and be non-decreasing");
  const std::vector<int>& face_offsets = face_streams.offsets;
  require(!face_offsets.empty() && face_streams.size() <= size() && face_offsets[0] == 0 &&
              std::ranges::is_sorted(face_offsets) && face_offsets.back() == std::ssize(face_streams.items),
          "the face offsets must rise from 0 to the face list length {}, and have at most {} entries",
          face_streams.items.size(), size() + 1);
  require(get_cell_dimensions() == 3 || face_streams.items.empty(), "a 2D mesh cannot have polyhedra");
  for (size_t cell = 0; cell < size(); ++cell) {
    const int corner_count = corners.offsets[cell + 1] - corners.offsets[cell];
    const bool has_fixed_shape = get_cell_dimensions() == 3 && get_face_stream(cell).empty();
    require(corner_count > get_cell_dimensions() &&
                (has_fixed_shape ? corner_count <= 6 || corner_count == 8 : corner_count <= kMaxCornerCount),
            "cell {} has {} corners, which is invalid in {}D", cell, corner_count, get_cell_dimensions());
  }
}

void Elements::check() const {
  check_offsets();
  require(corners.offsets.back() == std::ssize(corners.items),
          "offsets[cell_count] is {}, expected the connectivity length {}", corners.offsets.back(),
          corners.items.size());
  for (size_t cell = 0; cell < size(); ++cell) {
    if (!get_face_stream(cell).empty()) check_face_stream(*this, cell);
    for (const int point : corners[cell]) {
      constexpr double kMaxDistance = 1e29;
      require(point >= 0 && point < std::ssize(points), "cell {} references point {}, but the point count is {}", cell,
              point, points.size());
      require(dot(points[point], points[point]) < kMaxDistance * kMaxDistance, "point {} is not finite", point);
    }
  }
}

std::vector<Point> make_points(std::span<const double> coordinates, int dimensions) {
  std::vector<Point> points(coordinates.size() / dimensions);
  for (size_t i = 0; i < points.size(); ++i) std::copy_n(&coordinates[i * dimensions], dimensions, points[i].begin());
  return points;
}

Elements make_tree_elements(const Domain& domain, const Cells& cells) {
  Elements mesh{domain.dimensions, {}, {}};
  std::unordered_map<uint64_t, int> point_indices(2 * cells.size());
  for (const Cell cell : cells) {
    const CellIndex index = domain.index(cell);
    std::array<int, 8> corners{};
    for (int corner = 0; corner < domain.child_count(); ++corner) {
      uint64_t point_key = 0;
      Point point = domain.lower;
      for (int axis = 0; axis < domain.dimensions; ++axis) {
        const int grid_index = index[axis] + (kVtkVertexOrder[corner] >> axis & 1);
        point_key = point_key << (kMaxLevel + 1) | static_cast<uint64_t>(grid_index) << (kMaxLevel - cell.level);
        point[axis] += grid_index * domain.size(cell);
      }
      const auto [entry, is_new] = point_indices.try_emplace(point_key, static_cast<int>(mesh.points.size()));
      if (is_new) mesh.points.push_back(point);
      corners[corner] = entry->second;
    }
    mesh.corners.add(std::span(corners).first(domain.child_count()));
  }
  return mesh;
}

}  // namespace gnnengine
