#include "core/mesh/surface.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/base/error.hpp"

namespace gnnengine {

namespace {

struct DirectedEdge {
  std::array<int, 2> points;  ///< In ascending order.
  int cell;
  bool is_reversed;
};

std::vector<DirectedEdge> list_sorted_edges(const Elements& surface) {
  std::vector<DirectedEdge> edges;
  for (int cell = 0; cell < std::ssize(surface); ++cell) {
    const Face face = surface.corners[cell];
    for (size_t index = 0; index < face.size(); ++index) {
      const int first = face[index];
      const int second = face[(index + 1) % face.size()];
      if (first != second) edges.push_back({{std::min(first, second), std::max(first, second)}, cell, second < first});
    }
  }
  std::ranges::sort(edges, {}, [](const DirectedEdge& edge) { return std::tie(edge.points, edge.cell); });
  return edges;
}

/// `cells` are a connected part with consistent normals. `signs` is -1 for those that differ from their winding order.
bool faces_inwards(std::span<const FaceGeometry> faces, std::span<const int> cells, std::span<const double> signs) {
  double area = 0;
  double agreement = 0;
  Point moment{};
  for (const int cell : cells) {
    const double cell_area = compute_length(faces[cell].area_normal);
    area += cell_area;
    agreement += signs[cell] * cell_area;
    moment = moment + cell_area * faces[cell].centre;
  }
  double volume = 0;
  for (const int cell : cells)
    volume += signs[cell] * dot(faces[cell].centre - 1 / area * moment, faces[cell].area_normal);
  constexpr double kMinRelativeVolume = 1e-5;
  return (std::abs(volume) > kMinRelativeVolume * area * std::sqrt(area) ? volume : agreement) < 0;
}

/// Each row of `links` has a cell's neighbours, as ~index for those of the opposite winding order.
void orient_outwards(const std::vector<std::vector<int>>& links, std::span<FaceGeometry> faces) {
  std::vector<double> signs(faces.size());
  for (int seed = 0; seed < std::ssize(faces); ++seed) {
    if (signs[seed] != 0) continue;
    signs[seed] = 1;
    std::vector<int> cells{seed};
    for (size_t head = 0; head < cells.size(); ++head) {
      for (const int link : links[cells[head]]) {
        const int neighbour = link < 0 ? ~link : link;
        if (signs[neighbour] != 0) continue;
        signs[neighbour] = link < 0 ? -signs[cells[head]] : signs[cells[head]];
        cells.push_back(neighbour);
      }
    }
    const double part_sign = faces_inwards(faces, cells, signs) ? -1 : 1;
    for (const int cell : cells) faces[cell].area_normal = part_sign * signs[cell] * faces[cell].area_normal;
  }
}

double compute_max_cell_edge_length(const Elements& surface, Face face) {
  double length = 0;
  for (size_t index = 0; index < face.size(); ++index)
    length =
        std::max(length, compute_length(surface.points[face[index]] - surface.points[face[(index + 1) % face.size()]]));
  return length;
}

constexpr size_t kMaxSubdividedCellCount = 20'000'000;

void require_subdivided_count(double cell_count, double max_edge_length) {
  require(cell_count <= kMaxSubdividedCellCount,
          "subdividing the surface to edges of length {:g} needs more than {} cells; it may be in other units",
          max_edge_length, kMaxSubdividedCellCount);
}

/// Both cells on an edge bisect it alike, because only its length decides.
void bisect_triangle(std::array<int, 3> corners, double max_edge_length, Elements& result) {
  const auto get_length = [&](int first) {
    return compute_length(result.points[corners[first]] - result.points[corners[(first + 1) % 3]]);
  };
  const int longest = std::ranges::max({0, 1, 2}, {}, get_length);
  if (get_length(longest) <= max_edge_length) {
    require_subdivided_count(static_cast<double>(result.size()), max_edge_length);
    return result.corners.add(corners);
  }
  std::ranges::rotate(corners, corners.begin() + longest);
  const auto midpoint = static_cast<int>(result.points.size());
  result.points.push_back(0.5 * (result.points[corners[0]] + result.points[corners[1]]));
  bisect_triangle({corners[0], midpoint, corners[2]}, max_edge_length, result);
  bisect_triangle({midpoint, corners[1], corners[2]}, max_edge_length, result);
}

}  // namespace

SurfaceGeometry analyse_surface(const Elements& surface) {
  SurfaceGeometry geometry;
  for (size_t cell = 0; cell < surface.size(); ++cell)
    geometry.faces.push_back(compute_face_geometry(surface.points, surface.corners[cell]));
  const std::vector<DirectedEdge> edges = list_sorted_edges(surface);
  std::vector<std::vector<int>> links(surface.size());
  for (size_t begin = 0, end = 0; begin < edges.size(); begin = end) {
    while (end < edges.size() && edges[end].points == edges[begin].points)
      geometry.edges.push_back(edges[end++].points);
    const DirectedEdge& first = edges[begin];
    const DirectedEdge& second = edges[end - 1];
    if (end - begin != 2 || first.cell == second.cell) continue;
    geometry.neighbour_pairs.push_back({first.cell, second.cell});
    // Cells with the same winding order traverse their shared edge in opposite directions.
    const bool is_consistent = first.is_reversed != second.is_reversed;
    links[first.cell].push_back(is_consistent ? second.cell : ~second.cell);
    links[second.cell].push_back(is_consistent ? first.cell : ~first.cell);
  }
  orient_outwards(links, geometry.faces);
  return geometry;
}

int find_facing_side(const Point& normal) {
  // The margin prevents rounding errors from splitting a plane at 45 degrees.
  constexpr double kMargin = 1.01;
  int axis = 0;
  for (int other = 1; other < 3; ++other)
    axis = std::abs(normal[other]) > kMargin * std::abs(normal[axis]) ? other : axis;
  return 2 * axis + (normal[axis] > 0 ? 1 : 0);
}

double compute_max_edge_length(const Elements& surface) {
  double length = 0;
  for (size_t cell = 0; cell < surface.size(); ++cell)
    length = std::max(length, compute_max_cell_edge_length(surface, surface.corners[cell]));
  return length;
}

Elements subdivide_surface(const Elements& surface, double max_edge_length) {
  double area = 0;
  for (size_t cell = 0; cell < surface.size(); ++cell)
    area += compute_length(compute_face_geometry(surface.points, surface.corners[cell]).area_normal);
  require_subdivided_count(2 * area / (max_edge_length * max_edge_length), max_edge_length);
  Elements result{.dimensions = 3, .points = surface.points, .is_surface = true};
  for (size_t cell = 0; cell < surface.size(); ++cell) {
    const Face face = surface.corners[cell];
    if (compute_max_cell_edge_length(surface, face) <= max_edge_length) {
      result.corners.add(face);
      continue;
    }
    for (size_t index = 2; index < face.size(); ++index)
      bisect_triangle({face[0], face[index - 1], face[index]}, max_edge_length, result);
  }
  return result;
}

}  // namespace gnnengine
