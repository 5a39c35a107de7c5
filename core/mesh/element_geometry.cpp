// The geometric queries of elements.hpp.
#include <algorithm>
#include <numbers>

#include "core/mesh/cell_faces.hpp"

namespace gnnengine {
namespace {

using Simplex = std::array<Point, 4>;

double compute_signed_volume(const Simplex& corners, int dimensions) {
  const Point normal = cross(corners[1] - corners[0], corners[2] - corners[0]);
  return dimensions == 2 ? normal[2] / 2 : dot(normal, corners[3] - corners[0]) / 6;
}

/// Calls visit(first, second) for the ends of each edge of a polygon.
template <class Visit>
void for_each_polygon_edge(std::span<const Point> points, Face face, const Visit& visit) {
  for (size_t index = 0; index < face.size(); ++index)
    visit(points[face[index]], points[face[index + 1 < face.size() ? index + 1 : 0]]);
}

Point compute_face_area_normal(std::span<const Point> points, Face face) {
  const Point& origin = points[face[0]];
  if (face.size() == 2) return cross(points[face[1]] - origin, {0, 0, 1});
  Point sum{};
  for (size_t index = 2; index < face.size(); ++index)
    sum = sum + cross(points[face[index - 1]] - origin, points[face[index]] - origin);
  return 0.5 * sum;
}

/// Returns whether `face` is a quad that folds back along both diagonals. A concave quad does so along only one.
bool is_self_intersecting_quad(std::span<const Point> points, Face face) {
  if (face.size() != 4) return false;
  constexpr double kMaxFoldCosine = -0.5;
  const auto is_folded = [&](int first) {
    const Point& origin = points[face[first]];
    const Point diagonal = points[face[first + 2]] - origin;
    const Point left = cross(points[face[first + 1]] - origin, diagonal);
    const Point right = cross(diagonal, points[face[(first + 3) % 4]] - origin);
    return dot(left, right) < 0 && dot(left, right) < kMaxFoldCosine * compute_length(left) * compute_length(right);
  };
  return is_folded(0) && is_folded(1);
}

/// Returns whether the turning number of the polygon with `edges` is 1 or -1, as it is without self-intersections.
bool has_unit_turning_number(std::span<const Point> points, const CsrArray& edges) {
  const auto get_direction = [&](size_t edge) { return points[edges[edge][1]] - points[edges[edge][0]]; };
  double total_angle = 0;
  for (size_t edge = 0; edge < edges.size(); ++edge) {
    const Point incoming = get_direction(edge);
    const Point outgoing = get_direction((edge + 1) % edges.size());
    total_angle += std::atan2(cross(incoming, outgoing)[2], dot(incoming, outgoing));
  }
  return std::abs(std::abs(total_angle) - 2 * std::numbers::pi) < 1;
}

/// The test is geometric, because an edge of one face may correspond to several collinear edges of other faces.
bool is_closed_surface(std::span<const Point> points, const CsrArray& faces) {
  constexpr double kMaxRelativeGap = 1e-3;
  Point normal_sum{};
  double area = 0;
  for (size_t face_index = 0; face_index < faces.size(); ++face_index) {
    const Point normal = compute_face_area_normal(points, faces[face_index]);
    normal_sum = normal_sum + normal;
    area += compute_length(normal);
  }
  return compute_length(normal_sum) <= kMaxRelativeGap * area;
}

/// Returns whether a face visits a point twice. In 2D, it tests the boundary of the cell.
bool has_repeated_point(const CsrArray& faces, int dimensions) {
  if (dimensions == 2)
    return std::ranges::any_of(faces.items, [&](int point) { return std::ranges::count(faces.items, point) > 2; });
  for (size_t face_index = 0; face_index < faces.size(); ++face_index) {
    const Face face = faces[face_index];
    for (size_t index = 2; index < face.size(); ++index) {
      if (std::ranges::count(face.first(index - 1), face[index]) > 0) return true;
    }
  }
  return false;
}

}  // namespace

Point compute_mean_point(std::span<const Point> points, std::span<const int> point_indices) {
  Point sum{};
  for (const int index : point_indices) sum = sum + points[index];
  return 1 / static_cast<double>(point_indices.size()) * sum;
}

FaceGeometry compute_face_geometry(std::span<const Point> points, Face face) {
  const Point mean_point = compute_mean_point(points, face);
  const Point normal = compute_face_area_normal(points, face);
  if (face.size() < 4 || dot(normal, normal) == 0) return {mean_point, normal};
  // Each triangle is weighted by its signed area in the projection along `normal`.
  Point moment{};
  for_each_polygon_edge(points, face, [&](const Point& first, const Point& second) {
    const double weight = dot(cross(first - mean_point, second - mean_point), normal);
    moment = moment + weight * ((first - mean_point) + (second - mean_point));
  });
  return {mean_point + 1 / (6 * dot(normal, normal)) * moment, normal};
}

template <class Visit>
void Element::for_each_simplex(Face face, const Point& apex, const Visit& visit) const {
  const std::vector<Point>& points = mesh_.points;
  const auto visit_simplex = [&](const Simplex& corners) {
    visit(compute_signed_volume(corners, mesh_.dimensions), corners);
  };
  if (face.size() < 4)
    return visit_simplex({apex, points[face[0]], points[face[1]], face.size() == 3 ? points[face[2]] : Point{}});
  // A face may be non-planar. A triangle fan about its mean point is the same surface for both adjacent cells.
  const Point mean_point = compute_mean_point(points, face);
  for_each_polygon_edge(
      points, face, [&](const Point& first, const Point& second) { visit_simplex({apex, first, second, mean_point}); });
}

Element::Element(const Elements& mesh, size_t cell_index)
    : mesh_(mesh),
      cell_index_(cell_index),
      corners_(mesh.corners[cell_index]),
      faces_(list_cell_faces(mesh, cell_index)),
      apex_(compute_mean_point(mesh.points, corners_)) {
  double signed_volume = 0;
  Point moment{};
  for (size_t face_index = 0; face_index < faces_.size(); ++face_index) {
    for_each_simplex(faces_[face_index], apex_, [&](double volume, const Simplex& corners) {
      signed_volume += volume;
      moment = moment + volume * (corners[1] - apex_) + volume * (corners[2] - apex_);
      if (mesh.dimensions == 3) moment = moment + volume * (corners[3] - apex_);
    });
  }
  volume_ = std::abs(signed_volume);
  centroid_ = apex_ + 1 / (signed_volume * (mesh.dimensions + 1)) * moment;
  for (size_t face_index = 0; signed_volume < 0 && face_index < faces_.size(); ++face_index)
    reverse_face(faces_, face_index);
}

Point Element::compute_area_normal(Face face) const { return compute_face_area_normal(mesh_.points, face); }

// In a concave cell, simplices of opposite sign cancel.
bool Element::contains(const Point& point) const {
  constexpr double kTolerance = 1e-9;
  // A point between two simplices counts for both. With an irregular apex, symmetry does not put points there.
  Point apex = apex_;
  double weight = 0.1;
  for (const int corner : corners_) apex = apex + (weight /= std::numbers::phi) * (mesh_.points[corner] - apex_);
  int winding = 0;
  for (size_t face_index = 0; face_index < faces_.size(); ++face_index) {
    for_each_simplex(faces_[face_index], apex, [&](double volume, const Simplex& corners) {
      for (int corner = mesh_.dimensions; corner >= 0; --corner) {
        Simplex subsimplex = corners;
        subsimplex[corner] = point;
        if (volume == 0 || compute_signed_volume(subsimplex, mesh_.dimensions) / volume < -kTolerance) return;
      }
      winding += volume > 0 ? 1 : -1;
    });
  }
  return winding > 0;
}

bool Element::is_twisted() const {
  if (mesh_.dimensions == 2) return faces_.size() > 3 && !has_unit_turning_number(mesh_.points, faces_);
  // A general polyhedron may be concave to any degree.
  if (!mesh_.get_face_stream(cell_index_).empty()) return false;
  // Mesh generators produce slightly concave cells and warped faces, which finite volume solvers accept.
  constexpr double kMaxInvertedFraction = 0.25;
  double inverted_volume = 0;
  for (size_t face_index = 0; face_index < faces_.size(); ++face_index) {
    const Face face = faces_[face_index];
    if (is_self_intersecting_quad(mesh_.points, face)) return true;
    double cone_volume = 0;
    for_each_simplex(face, apex_, [&](double volume, const Simplex& /*corners*/) { cone_volume += volume; });
    inverted_volume += std::max(-cone_volume, 0.0);
  }
  return inverted_volume > kMaxInvertedFraction * volume_;
}

void Element::check() const {
  constexpr double kMinRelativeVolume = 1e-13;
  require(!has_repeated_point(faces_, mesh_.dimensions), "cell {} has collapsed: two non-adjacent corners coincide",
          cell_index_);
  require(mesh_.get_face_stream(cell_index_).empty() || is_closed_surface(mesh_.points, faces_),
          "cell {} is not closed: a face is missing or has a wrong corner", cell_index_);
  double squared_radius = 0;
  for (const int corner : corners_)
    squared_radius = std::max(squared_radius, dot(mesh_.points[corner] - apex_, mesh_.points[corner] - apex_));
  require(volume_ > kMinRelativeVolume * squared_radius * (mesh_.dimensions == 3 ? std::sqrt(squared_radius) : 1),
          "cell {} has collapsed or is twisted: its volume is zero", cell_index_);
}

void Element::check_not_twisted() const {
  require(!is_twisted(), "cell {} is twisted: its faces intersect", cell_index_);
}

}  // namespace gnnengine
