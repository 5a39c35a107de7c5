#include "core/mesh/periodic.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/mesh/nearest_points.hpp"

namespace gnnengine {

namespace {

/// The area-weighted centroid and the mean normal of a boundary.
struct BoundarySummary {
  explicit BoundarySummary(std::span<const BoundaryFace> faces) {
    for (const BoundaryFace& face : faces) {
      const double face_area = compute_length(face.area_normal);
      area += face_area;
      centroid = centroid + face_area * face.centre;
      normal = normal + face.area_normal;
    }
    require(dot(normal, normal) > 0, "one of the two boundaries has no faces");
    centroid = 1 / area * centroid;
    normal = 1 / compute_length(normal) * normal;
  }

  double area = 0;
  Point centroid = {};
  Point normal = {};
};

/// Returns the motion that maps `source` onto `target` and makes their normals opposite, with the smallest rotation.
RigidMotion fit_motion(const BoundarySummary& source, const BoundarySummary& target) {
  const Point scaled_axis = cross(target.normal, source.normal);
  const double cosine = -dot(source.normal, target.normal);
  constexpr double kMinCosine = -1 + 1e-9;
  require(cosine > kMinCosine,
          "the two boundaries face the same way, as in a sector of 180 degrees, which is not supported");
  RigidMotion motion;
  // Rodrigues' formula, where the length of `scaled_axis` is the sine of the angle.
  for (Point& axis : motion.rotated_axes)
    axis = cosine * axis + cross(scaled_axis, axis) + dot(scaled_axis, axis) / (1 + cosine) * scaled_axis;
  motion.translation = target.centroid - motion.move_point(source.centroid);
  return motion;
}

}  // namespace

void Periodicity::join_boundaries(std::span<const BoundaryFace> first, std::span<const BoundaryFace> second,
                                  Graph& graph) {
  std::set<std::pair<int, int>> new_edges;
  for (const auto& [source, target] : {std::pair{first, second}, {second, first}}) {
    const BoundarySummary source_summary(source);
    const BoundarySummary target_summary(target);
    constexpr double kMaxAreaRatio = 1.1;
    require(source_summary.area < kMaxAreaRatio * target_summary.area,
            "the two boundaries have the areas {:g} and {:g}", source_summary.area, target_summary.area);
    const RigidMotion& motion = motions_.emplace_back(fit_motion(source_summary, target_summary));
    std::vector<Point> images;
    std::vector<Point> centres;
    for (const BoundaryFace& face : source) images.push_back(motion.move_point(face.centre));
    for (const BoundaryFace& face : target) centres.push_back(face.centre);
    const std::vector<int> nearest = find_nearest_points(centres, images);
    for (size_t index = 0; index < source.size(); ++index) {
      const int node = source[index].node;
      const int partner = target[nearest[index]].node;
      if (node != partner) new_edges.insert({{node, partner}, {partner, node}});
    }
  }
  for (int edge = 0; edge < graph.edges(); ++edge) new_edges.erase({graph.senders[edge], graph.receivers[edge]});
  for (const auto& [sender, receiver] : new_edges) {
    graph.senders.push_back(sender);
    graph.receivers.push_back(receiver);
  }
  sort_symmetric(graph);
}

Point Periodicity::find_nearest_image(const Point& point, const Point& origin) const {
  Point nearest = point;
  for (const RigidMotion& motion : motions_) {
    const Point image = motion.move_point(point);
    // The margin keeps rounding errors from deciding between two images at equal distance.
    constexpr double kMargin = 1 - 1e-6;
    if (dot(image - origin, image - origin) < kMargin * dot(nearest - origin, nearest - origin)) nearest = image;
  }
  return nearest;
}

std::vector<BoundaryFace> find_side_faces(const Mesh& mesh, int side) {
  const Domain& domain = mesh.domain;
  const int axis = side / 2;
  const double coordinate = (side % 2 == 0 ? domain.lower : domain.upper)[axis];
  std::vector<BoundaryFace> faces;
  if (mesh.unstructured) {
    for (BoundaryFace face : mesh.unstructured->boundary_faces) {
      if (std::abs(face.centre[axis] - coordinate) > 1e-6 * domain.root_size) continue;
      if (mesh.node_kind() == NodeKind::points) face.centre = mesh.centre(face.node);
      faces.push_back(face);
    }
    return faces;
  }
  for (int node = 0; node < std::ssize(mesh); ++node) {
    if (!domain.touches(mesh.cells[node], side)) continue;
    BoundaryFace& face = faces.emplace_back(BoundaryFace{node, mesh.centre(node)});
    face.centre[axis] = coordinate;
    face.area_normal[axis] = (side % 2 == 0 ? -1 : 1) * domain.face_area(mesh.cells[node], side);
  }
  return faces;
}

}  // namespace gnnengine
