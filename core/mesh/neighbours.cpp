#include "core/mesh/neighbours.hpp"

#include <algorithm>

#include "core/mesh/face_records.hpp"
#include "core/mesh/point_search.hpp"

namespace gnnengine {
namespace {

/// Returns each point's minimum distance to a corner of the same cell that does not coincide with it, or infinity for
/// an unused point.
std::vector<double> compute_shortest_edge_lengths(const Elements& mesh) {
  // Corners coincide if their distance is below this fraction of the cell's diameter.
  constexpr double kMinRelativeLength = 1e-12;
  std::vector<double> lengths(mesh.points.size(), HUGE_VAL);
  for (size_t cell = 0; cell < mesh.size(); ++cell) {
    const std::span<const int> corners = mesh.corners[cell];
    const auto [lower, upper] = compute_bounding_box(mesh, corners);
    const double squared_diameter = dot(upper - lower, upper - lower);
    for (size_t i = 0; i < corners.size(); ++i) {
      lengths[corners[i]] = std::min(lengths[corners[i]], squared_diameter);
      for (const int other : corners.first(i)) {
        const Point edge = mesh.points[corners[i]] - mesh.points[other];
        if (dot(edge, edge) < kMinRelativeLength * kMinRelativeLength * squared_diameter) continue;
        for (const int endpoint : {corners[i], other}) lengths[endpoint] = std::min(lengths[endpoint], dot(edge, edge));
      }
    }
  }
  for (double& length : lengths) length = std::sqrt(length);
  return lengths;
}

[[noreturn]] void throw_overlap_error(int cell, int other) {
  throw Error("cells {} and {} overlap", std::min(cell, other), std::max(cell, other));
}

/// Pairs the cells that share a face, and lists all other faces in `boundary`, in cell order.
Neighbours match_shared_faces(const Elements& mesh, std::span<const FaceRecord> records) {
  Neighbours neighbours;
  std::vector<FaceRecord> unmatched;
  for (size_t index = 0; index < records.size(); ++index) {
    const FaceRecord& record = records[index];
    const FaceRecord* previous = index > 0 && records[index - 1].key == record.key ? &records[index - 1] : nullptr;
    if (previous == nullptr) {
      if (index + 1 == records.size() || records[index + 1].key != record.key) unmatched.push_back(record);
    } else if (previous->is_reversed == record.is_reversed) {
      throw_overlap_error(previous->cell, record.cell);
    } else if (previous->is_patch_face && record.is_patch_face) {
      unmatched.insert(unmatched.end(), {*previous, record});
    } else if (previous->cell != record.cell) {
      neighbours.pairs.push_back({previous->cell, record.cell});
    }
  }
  std::ranges::sort(unmatched, {}, [](const FaceRecord& record) { return std::pair(record.cell, record.face_index); });
  for (const FaceRecord& record : unmatched) {
    const Element element(mesh, record.cell);
    const Face face = element.face(record.face_index);
    neighbours.boundary.push_back({record.cell, {face.begin(), face.end()}, record.is_patch_face});
    if (record.is_patch_face) neighbours.patch_face_centres.push_back(element.compute_face_centre(face));
  }
  return neighbours;
}

/// Throws if a cell is twisted and most of its faces are unmatched, as they are if its corners are in the wrong order.
void check_unmatched_cells(const Elements& mesh, std::span<const Neighbours::UnmatchedFace> faces) {
  std::vector<int> unmatched_counts(mesh.size());
  for (const Neighbours::UnmatchedFace& face : faces) unmatched_counts[face.cell] += face.is_patch_face ? 0 : 1;
  for (size_t cell = 0; cell < mesh.size(); ++cell) {
    if (unmatched_counts[cell] == 0) continue;
    const Element element(mesh, cell);
    if (2 * unmatched_counts[cell] > element.face_count()) element.check_not_twisted();
  }
}

/// Returns the outward unit normal of `face` times the height of its cell.
Point compute_height_vector(const Elements& mesh, const Neighbours::UnmatchedFace& face) {
  const Element element(mesh, face.cell);
  const Point normal = element.compute_area_normal(face.corners);
  require(dot(normal, normal) > 0, "cell {} has collapsed: a face has zero area", face.cell);
  const Point mean_point = compute_mean_point(mesh.points, face.corners);
  // For a small face of a large cell, the volume divided by the area exceeds the extent along the normal.
  double prism_volume = 0;
  for (const int corner : mesh.corners[face.cell])
    prism_volume = std::max(prism_volume, std::abs(dot(mesh.points[corner] - mean_point, normal)));
  return std::min(element.volume(), prism_volume) / dot(normal, normal) * normal;
}

/// Probe points slightly outside and inside each unmatched face that is not a patch face. The outer probes find
/// neighbours at hanging nodes. The inner probes detect overlaps: if all shared faces are valid, cells can overlap only
/// where an unmatched face passes through another cell.
struct FaceProbes {
  struct Owner {
    int face;
    bool is_outside;
  };

  FaceProbes(const Elements& mesh, std::span<const Neighbours::UnmatchedFace> faces) {
    // Offsets in units of the cell height. The inner offset allows for hanging nodes on curved faces.
    constexpr double kOuterOffset = 0.01;
    constexpr double kInnerOffset = 0.1;
    constexpr double kCornerWeight = 0.7;
    for (int face_index = 0; face_index < std::ssize(faces); ++face_index) {
      const Neighbours::UnmatchedFace& face = faces[face_index];
      if (face.is_patch_face) continue;
      const Point height = compute_height_vector(mesh, face);
      // Unlike the centroid, this point lies on a non-planar face.
      const Point face_centre = compute_mean_point(mesh.points, face.corners);
      const auto add_probe = [&](const Point& point, bool is_outside) {
        points.push_back(point);
        cell_indices.push_back(face.cell);
        owners.push_back({face_index, is_outside});
      };
      add_probe(face_centre + kOuterOffset * height, true);
      add_probe(face_centre - kInnerOffset * height, false);
      for (const int corner : face.corners) {
        add_probe(face_centre + kCornerWeight * (mesh.points[corner] - face_centre) - kInnerOffset * height, false);
      }
    }
  }

  std::vector<Point> points;
  std::vector<int> cell_indices;
  std::vector<Owner> owners;
};

/// Returns whether each cell may overlap other cells. A mesher that snaps cells to a surface, and therefore makes
/// general polyhedra, can move the two sides of a thin wall through each other.
std::vector<bool> find_snapped_cells(const Elements& mesh, std::span<const Neighbours::UnmatchedFace> faces) {
  std::vector<bool> is_snapped(mesh.size());
  if (mesh.face_streams.items.empty()) return is_snapped;
  std::vector<bool> is_boundary_point(mesh.points.size());
  for (const Neighbours::UnmatchedFace& face : faces) {
    for (const int point : face.corners) is_boundary_point[point] = true;
  }
  for (size_t cell = 0; cell < mesh.size(); ++cell)
    is_snapped[cell] = std::ranges::any_of(mesh.corners[cell], [&](int point) { return is_boundary_point[point]; });
  return is_snapped;
}

void probe_unmatched_faces(const Elements& mesh, Neighbours& neighbours) {
  const FaceProbes probes(mesh, neighbours.boundary);
  if (probes.points.empty()) return;
  const std::vector<bool> is_snapped = find_snapped_cells(mesh, neighbours.boundary);
  const PointSearch search(probes.points, CellPartitioner{mesh, probes.cell_indices});
  // Axis-aligned boxes exclude most cells at a fraction of the cost of oriented boxes.
  const PointSearch coarse_search(probes.points, AxisPartitioner{});
  std::vector<bool> has_neighbour(neighbours.boundary.size());
  for (int cell = 0; cell < std::ssize(mesh); ++cell) {
    if (!coarse_search.has_point_in(compute_padded_box(mesh, cell, 1e-6))) continue;
    const Element element(mesh, cell);
    search.for_each_in(OrientedBox(mesh, cell), [&](int probe) {
      const auto [face, is_outside] = probes.owners[probe];
      const int owner = probes.cell_indices[probe];
      if (owner == cell || (!is_outside && is_snapped[cell]) || !element.contains(probes.points[probe])) return;
      if (is_outside) {
        neighbours.pairs.push_back({cell, owner});
        has_neighbour[face] = true;
      } else if (Element(mesh, owner).contains(probes.points[probe])) {
        // The inner probe of a skewed cell may lie outside that cell, in which case it does not indicate an overlap.
        throw_overlap_error(cell, owner);
      }
    });
  }
  std::erase_if(neighbours.boundary,
                [&, index = size_t{0}](const auto& /*face*/) mutable { return has_neighbour[index++]; });
}

}  // namespace

std::vector<int> merge_points(Elements& mesh) {
  // Relative to the shortest edge. Two cells may round the coordinates of the same corner differently.
  constexpr double kMergeTolerance = 1e-3;
  std::vector<double> lengths = compute_shortest_edge_lengths(mesh);
  for (size_t point = 0; point < lengths.size(); ++point) {
    // Outside the coordinate range that Elements::check accepts.
    constexpr double kUnusedCoordinate = 1e30;
    if (std::isinf(lengths[point])) mesh.points[point].fill(kUnusedCoordinate);
  }
  const PointSearch search(mesh.points, AxisPartitioner{});
  const auto for_each_duplicate = [&](int point, const auto& visit) {
    const Point half_extent = kMergeTolerance * lengths[point] * Point{1, 1, 1};
    search.for_each_in(Box{mesh.points[point] - half_extent, mesh.points[point] + half_extent}, [&](int other) {
      if (other != point) visit(other);
    });
  };
  // Queries in the order of the search tree are several times faster than in the order of the points.
  std::vector<bool> has_duplicate(mesh.points.size());
  for (const IndexedPoint& entry : search.get_entries()) {
    if (has_duplicate[entry.index] || std::isinf(lengths[entry.index])) continue;
    for_each_duplicate(entry.index,
                       [&](int duplicate) { has_duplicate[duplicate] = has_duplicate[entry.index] = true; });
  }
  std::vector<int> merged_indices(mesh.points.size(), -1);
  std::vector<int> kept_indices;
  std::vector<Point> points;
  for (int point = 0; point < std::ssize(merged_indices); ++point) {
    if (merged_indices[point] >= 0 || std::isinf(lengths[point])) continue;
    merged_indices[point] = static_cast<int>(kept_indices.size());
    if (has_duplicate[point]) {
      // The tolerance of a large cell may exceed the height of an adjacent thin cell.
      for_each_duplicate(point, [&](int other) { lengths[point] = std::min(lengths[point], lengths[other]); });
      for_each_duplicate(point, [&](int duplicate) {
        if (merged_indices[duplicate] < 0) merged_indices[duplicate] = merged_indices[point];
      });
    }
    kept_indices.push_back(point);
    points.push_back(mesh.points[point]);
  }
  for (int& corner : mesh.corners.items) corner = merged_indices[corner];
  mesh.points = std::move(points);
  return kept_indices;
}

Neighbours find_neighbours(const Elements& mesh, std::span<const Point> patch_face_centres) {
  Neighbours neighbours = match_shared_faces(mesh, list_face_records(mesh, patch_face_centres));
  check_unmatched_cells(mesh, neighbours.boundary);
  probe_unmatched_faces(mesh, neighbours);
  std::vector<Point>& centres = neighbours.patch_face_centres;
  std::ranges::sort(centres);
  centres.erase(std::ranges::unique(centres).begin(), centres.end());
  return neighbours;
}

}  // namespace gnnengine
