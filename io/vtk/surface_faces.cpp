#include "io/vtk/surface_faces.hpp"

#include <algorithm>

#include "core/mesh/point_search.hpp"

namespace gnnengine::vtk {
namespace {

/// Returns, for each point of `mesh`, the cells of `surface` that have a corner at its position.
CsrArray map_points_to_surface_cells(const Elements& mesh, const Elements& surface) {
  // As fractions of the size of the mesh: the rounding errors of 6 decimal digits, and of float32.
  constexpr double kMaxDistance = 1e-5;
  constexpr double kCoincidentDistance = 1e-7;
  const Box bounds = compute_bounding_box(mesh, mesh.corners.items);
  const double size = compute_length(bounds.upper - bounds.lower);
  const Point radius = kMaxDistance * size * Point{1, 1, 1};
  const PointSearch<AxisPartitioner> search(surface.points, {});
  const auto for_each_nearby = [&](const Point& point, const auto& visit) {
    search.for_each_in(Box{point - radius, point + radius},
                       [&](int index) { visit(index, compute_length(surface.points[index] - point)); });
  };
  // The cells at a wall can be thinner than the search radius, so only the nearest points match.
  std::vector<double> min_distances(surface.points.size(), HUGE_VAL);
  std::vector<bool> is_near(mesh.points.size());
  for (size_t point = 0; point < mesh.points.size(); ++point) {
    for_each_nearby(mesh.points[point], [&](int index, double distance) {
      min_distances[index] = std::min(min_distances[index], distance);
      is_near[point] = true;
    });
  }
  const CsrArray cells_by_surface_point = surface.corners.transpose(surface.points.size());
  CsrArray cells_by_point;
  std::vector<int> cells;
  for (size_t point = 0; point < mesh.points.size(); ++point) {
    cells.clear();
    if (is_near[point]) {
      for_each_nearby(mesh.points[point], [&](int index, double distance) {
        if (distance > min_distances[index] + kCoincidentDistance * size) return;
        std::ranges::copy(cells_by_surface_point[index], std::back_inserter(cells));
      });
      std::ranges::sort(cells);
      cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
    }
    cells_by_point.add(cells);
  }
  return cells_by_point;
}

Point compute_surface_normal(const Elements& surface, size_t cell) {
  const Face face = surface.corners[cell];
  return face.size() < 2 ? Point{} : compute_face_geometry(surface.points, face).area_normal;
}

/// The two sides of an interior face have opposite normals, so they cover nothing.
bool covers_surface(std::span<const SurfaceFace> faces, const Elements& surface) {
  constexpr double kRelativeTolerance = 0.05;
  std::vector<Point> sums(surface.size());
  for (const SurfaceFace& face : faces) sums[face.surface_cell] = sums[face.surface_cell] + face.face.area_normal;
  for (size_t cell = 0; cell < surface.size(); ++cell) {
    const double area = compute_length(compute_surface_normal(surface, cell));
    if (!(std::abs(compute_length(sums[cell]) - area) <= kRelativeTolerance * area)) return false;
  }
  return true;
}

}  // namespace

std::optional<std::vector<SurfaceFace>> find_surface_faces(const Elements& mesh, const Elements& surface,
                                                           bool allows_baffles) {
  const auto is_finite = [](const Point& point) { return std::isfinite(dot(point, point)); };
  if (surface.dimensions != mesh.dimensions - 1 || !std::ranges::all_of(surface.points, is_finite)) return std::nullopt;
  const CsrArray cells_by_point = map_points_to_surface_cells(mesh, surface);
  const auto is_on_surface = [&](int point) { return !cells_by_point[point].empty(); };
  std::vector<SurfaceFace> faces;
  for (int cell = 0; cell < static_cast<int>(mesh.size()); ++cell) {
    if (std::ranges::count_if(mesh.corners[cell], is_on_surface) < mesh.dimensions) continue;
    const Element element(mesh, cell);
    for (int face_index = 0; face_index < element.face_count(); ++face_index) {
      const Face face = element.face(face_index);
      for (const int surface_cell : cells_by_point[face[0]]) {
        const auto is_corner = [&](int point) {
          return std::ranges::binary_search(cells_by_point[point], surface_cell);
        };
        if (!std::ranges::all_of(face, is_corner)) continue;
        faces.push_back(
            {surface_cell,
             cell,
             face_index,
             {.centre = element.compute_face_centre(face), .area_normal = element.compute_area_normal(face)}});
      }
    }
  }
  std::ranges::stable_sort(faces, {}, &SurfaceFace::surface_cell);
  if (allows_baffles && !covers_surface(faces, surface)) {
    std::erase_if(faces, [&](const SurfaceFace& face) {
      return dot(face.face.area_normal, compute_surface_normal(surface, face.surface_cell)) < 0;
    });
  }
  if (faces.empty() || !covers_surface(faces, surface)) return std::nullopt;
  return faces;
}

}  // namespace gnnengine::vtk
