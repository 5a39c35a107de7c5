// Unstructured mesh cells, defined by their corner points.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "core/mesh/tree.hpp"

namespace gnnengine {

inline constexpr int kMaxCornerCount = 1000;  ///< Of a cell or a face.
inline constexpr int kMaxFaceCount = 1000;    ///< Of a polyhedron.
/// The corners of a quad or hexahedron in VTK order. Bit `axis` is set if the corner is at the upper end of that axis.
inline constexpr std::array kVtkVertexOrder{0, 1, 3, 2, 4, 5, 7, 6};

/// Rows of integers of variable length, in compressed sparse row (CSR) format.
struct CsrArray {
  std::vector<int> offsets{0};
  std::vector<int> items;

  size_t size() const { return offsets.size() - 1; }
  std::span<const int> operator[](size_t row) const {
    return std::span(items).subspan(offsets[row], offsets[row + 1] - offsets[row]);
  }
  void add(std::span<const int> row);
  /// Returns, for each value in [0, `value_count`), the indices of the rows that contain it.
  CsrArray transpose(size_t value_count) const;

  friend bool operator==(const CsrArray&, const CsrArray&) = default;
};

/// Polygons in 2D. In 3D: general polyhedra, and tetrahedra, pyramids, wedges and hexahedra with their corners in VTK
/// order. Adjacent corners may be the same point, as in a wedge that is stored as a hexahedron.
struct Elements {
  int dimensions = 2;
  std::vector<Point> points;
  CsrArray corners;
  /// One row for each cell up to the last general polyhedron; empty for other cell types. A row has, for each face, its
  /// corner count and then its corners as indices into the cell's row of `corners`. Renumbering points therefore leaves
  /// it valid. The faces may have any winding order.
  CsrArray face_streams = {};
  bool is_surface = false;  ///< The cells are polygons in 3D, which Element does not support.

  size_t size() const { return corners.size(); }
  int get_cell_dimensions() const { return is_surface ? 2 : dimensions; }
  /// Returns an empty span unless `cell` is a general polyhedron.
  std::span<const int> get_face_stream(size_t cell) const {
    return cell < face_streams.size() ? face_streams[cell] : std::span<const int>();
  }

  /// Adds a general polyhedron. Each row of `faces` has the point indices of one face, in cyclic order. `cell_corners`
  /// lists the points of the cell; if it is empty, they are listed in their order in `faces`.
  void add_polyhedron(const CsrArray& faces, std::span<const int> cell_corners = {});
  /// Adds cell `cell` of `other`, with unchanged point indices. `other` must be a different object.
  void add_cell(const Elements& other, size_t cell);
  /// Adds the points and cells of `other`, which must be a different object with the same `dimensions`.
  void append(const Elements& other);
  /// Returns all points, and the cells with `cell_indices` in that order.
  Elements select_cells(std::span<const int> cell_indices) const;

  /// Checks the preconditions of the other functions. Throws on invalid counts, point indices out of range and
  /// non-finite points.
  void check() const;
  /// Runs only the checks of check() that need neither `points` nor `corners.items`.
  void check_offsets() const;

  friend bool operator==(const Elements&, const Elements&) = default;
};

/// Converts `coordinates`, with layout [point, axis], to points.
std::vector<Point> make_points(std::span<const double> coordinates, int dimensions);

/// Converts tree cells to quads or hexahedra that share their points.
Elements make_tree_elements(const Domain& domain, const Cells& cells);

/// The point indices of a face, in cyclic order. A face of a 2D cell has two.
using Face = std::span<const int>;

/// Calls visit(face) for each face in `face_stream`, which has the layout of a valid row of Elements::face_streams.
template <class Visit>
void for_each_stream_face(std::span<const int> face_stream, const Visit& visit) {
  for (size_t index = 0; index < face_stream.size(); index += face_stream[index] + 1)
    visit(face_stream.subspan(index + 1, face_stream[index]));
}

struct FaceGeometry {
  Point centre;  ///< The area centroid.
  /// The normal times the area. It follows the right-hand rule; in 2D, it points to the right of the edge.
  Point area_normal;
};

Point compute_mean_point(std::span<const Point> points, std::span<const int> point_indices);
/// A face may be non-planar or concave. Its surface is the triangle fan about the mean of its corners.
FaceGeometry compute_face_geometry(std::span<const Point> points, Face face);
/// Returns a hash that does not depend on the first corner of a polygon. Reversing `face` negates it modulo 2^64, and
/// the hashes of a closed, consistently oriented surface sum to zero.
uint64_t compute_face_hash(Face face);

/// One cell of a mesh, with its geometric queries. It refers to the points of the mesh.
class Element {
 public:
  Element(const Elements& mesh, size_t cell_index);

  /// Excludes faces that repeated corners have collapsed to an edge or a point.
  int face_count() const { return static_cast<int>(faces_.size()); }
  /// The result is valid as long as this object. It has no repeated corners, and its normal points outwards.
  Face face(int face_index) const& { return faces_[face_index]; }
  Face face(int face_index) const&& = delete;
  Point compute_face_centre(Face face) const { return compute_face_geometry(mesh_.points, face).centre; }
  /// Returns the outward normal of `face`, scaled by its area.
  Point compute_area_normal(Face face) const;

  double volume() const { return volume_; }
  Point centroid() const { return centroid_; }
  bool contains(const Point& point) const;
  /// Throws if the cell is degenerate (collapsed) or not closed.
  void check() const;
  /// Throws if the faces of the cell intersect. General polyhedra always pass.
  void check_not_twisted() const;

 private:
  /// Calls visit(signed_volume, corners) for each triangle or tetrahedron between `face` and `apex`.
  template <class Visit>
  void for_each_simplex(Face face, const Point& apex, const Visit& visit) const;
  bool is_twisted() const;

  const Elements& mesh_;
  size_t cell_index_;
  std::span<const int> corners_;
  CsrArray faces_;
  Point apex_;
  Point centroid_{};
  double volume_ = 0;
};

inline Point operator+(const Point& a, const Point& b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }
inline Point operator-(const Point& a, const Point& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }
inline Point operator*(double factor, const Point& a) { return {factor * a[0], factor * a[1], factor * a[2]}; }
inline double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double compute_length(const Point& a) { return std::sqrt(dot(a, a)); }
inline Point cross(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

}  // namespace gnnengine
