#include "io/dataset/midplane.hpp"

#include <algorithm>
#include <numbers>

#include "io/dataset/mesh_axes.hpp"

namespace gnnengine {
namespace {

Point normalise_vector(const Point& vector) { return 1 / compute_length(vector) * vector; }

/// Returns the unit vector along `vector`, with the components that are only rounding errors set to zero.
Point snap_direction(const Point& vector) {
  Point direction = normalise_vector(vector);
  for (double& component : direction) component = std::abs(component) < 1e-5 ? 0 : component;
  return normalise_vector(direction);
}

/// Returns `direction` or its opposite. The irrational weights avoid a tie at common angles.
Point orient_direction(const Point& direction) {
  return dot(direction, {std::numbers::pi, 1, std::numbers::sqrt2}) > 0 ? direction : Point{} - direction;
}

struct BoundingPlane {
  Point normal;  ///< Outward, of unit length.
  Point point;

  double compute_depth(const Point& other) const { return dot(normal, point - other); }
};

/// The front and the back of a mesh.
using PlanePair = std::array<BoundingPlane, 2>;

BoundingPlane make_face_plane(const Element& element, int face_index) {
  const Face face = element.face(face_index);
  return {normalise_vector(element.compute_area_normal(face)), element.compute_face_centre(face)};
}

double compute_gap(const PlanePair& planes, const Point& point) {
  return planes[0].compute_depth(point) + planes[1].compute_depth(point);
}

Point compute_midplane_normal(const PlanePair& planes) { return normalise_vector(planes[0].normal - planes[1].normal); }

double compute_opening_angle(const PlanePair& planes) {
  return 2 * std::asin(std::min(compute_length(planes[0].normal + planes[1].normal) / 2, 1.0));
}

/// Returns the index of the face whose outward normal is nearest to `direction`.
int find_facing_face(const Element& element, const Point& direction) {
  int best_index = 0;
  double max_cosine = -1;
  for (int face_index = 0; face_index < element.face_count(); ++face_index) {
    const double cosine = dot(normalise_vector(element.compute_area_normal(element.face(face_index))), direction);
    if (cosine > max_cosine) std::tie(max_cosine, best_index) = std::pair(cosine, face_index);
  }
  return best_index;
}

/// Returns the planes of the pairs of opposite faces of one cell, with those nearest to constant z first.
std::vector<PlanePair> list_candidate_planes(const Elements& mesh, double max_angle) {
  const Element element(mesh, mesh.size() / 2);
  std::vector<PlanePair> candidates;
  for (int front = 0; front < element.face_count(); ++front) {
    for (int back = 0; back < front; ++back) {
      const PlanePair planes{make_face_plane(element, front), make_face_plane(element, back)};
      if (compute_opening_angle(planes) <= max_angle) candidates.push_back(planes);
    }
  }
  std::ranges::sort(candidates, {}, [](const PlanePair& planes) {
    const Point normal = compute_midplane_normal(planes);
    return -2 * std::abs(normal[2]) - std::abs(normal[1]);
  });
  return candidates;
}

/// Returns whether each corner is within `tolerance`, plus `slope` times its distance from the planes' points, of one
/// of `planes`.
bool are_corners_on_planes(const Elements& mesh, const PlanePair& planes, double tolerance, double slope) {
  return std::ranges::all_of(mesh.corners.items, [&](int corner) {
    const Point& point = mesh.points[corner];
    return std::min(std::abs(planes[0].compute_depth(point)), std::abs(planes[1].compute_depth(point))) <=
           tolerance + slope * compute_length(point - planes[0].point);
  });
}

/// One layer of cells between two planes.
struct CellLayer {
  PlanePair planes{};
  CsrArray front_corners;
  double min_gap = HUGE_VAL;
  double max_gap = 0;
  double tolerance = 0;  ///< The accepted error of a coordinate.
};

/// Fits planes to the faces of all cells that point along the normals of `estimate`. Returns nullopt unless each cell
/// is symmetric about the midplane, and has all corners on the planes.
std::optional<CellLayer> fit_cell_layer(const Elements& mesh, const PlanePair& estimate) {
  // This rejects most 3D meshes after a few corners.
  if (!are_corners_on_planes(mesh, estimate, 0.25 * compute_gap(estimate, estimate[0].point), 0.02))
    return std::nullopt;
  CellLayer layer;
  std::array<double, 2> areas{};
  std::vector<Point> centre_offsets(mesh.size());
  for (size_t cell = 0; cell < mesh.size(); ++cell) {
    const Element element(mesh, cell);
    for (int side = 0; side < 2; ++side) {
      const Face face = element.face(find_facing_face(element, estimate[side].normal));
      const auto [centre, area_normal] = compute_face_geometry(mesh.points, face);
      areas[side] += compute_length(area_normal);
      layer.planes[side].normal = layer.planes[side].normal + area_normal;
      layer.planes[side].point = layer.planes[side].point + compute_length(area_normal) * centre;
      centre_offsets[cell] = centre - centre_offsets[cell];
      if (side == 0) layer.front_corners.add(face);
    }
    // The front of a polyhedron may consist of several faces.
    const Point front = compute_face_geometry(mesh.points, layer.front_corners[cell]).area_normal;
    if (!(std::abs(std::abs(dot(front, centre_offsets[cell])) / element.volume() - 1) < 0.05)) return std::nullopt;
  }
  for (int side = 0; side < 2; ++side)
    layer.planes[side] = {normalise_vector(layer.planes[side].normal), 1 / areas[side] * layer.planes[side].point};
  double max_distance = 0;
  for (const int corner : mesh.corners.items) {
    const double gap = compute_gap(layer.planes, mesh.points[corner]);
    layer.min_gap = std::min(layer.min_gap, gap);
    layer.max_gap = std::max(layer.max_gap, gap);
    max_distance = std::max(max_distance, compute_length(mesh.points[corner]));
  }
  layer.tolerance = std::min(0.1 * layer.max_gap, 1e-3 * layer.max_gap + 1e-5 * max_distance);
  const Point normal = compute_midplane_normal(layer.planes);
  const bool is_symmetric = std::ranges::all_of(
      centre_offsets, [&](const Point& offset) { return compute_length(cross(offset, normal)) <= layer.tolerance; });
  if (!is_symmetric || layer.min_gap < -layer.tolerance ||
      !are_corners_on_planes(mesh, layer.planes, layer.tolerance, 0))
    return std::nullopt;
  return layer;
}

/// The mesh's x is the projection of the file's x, or of its y if the slab is thin along x.
FileTransform make_slab_transform(const CellLayer& layer) {
  const Point normal = snap_direction(compute_midplane_normal(layer.planes));
  const Point file_axis = std::abs(normal[0]) < 0.9 ? Point{1, 0, 0} : Point{0, 1, 0};
  const Point y_axis = orient_direction(normalise_vector(cross(normal, file_axis)));
  const Point z_axis = dot(cross(y_axis, normal), file_axis) > 0 ? normal : Point{} - normal;
  return {.axes = {cross(y_axis, z_axis), y_axis, z_axis},
          .origin = dot(z_axis, layer.planes[0].point + layer.planes[1].point) / 2 * z_axis,
          .thickness = dot(normal, layer.planes[0].point - layer.planes[1].point)};
}

/// The origin is the point of the wedge's axis that is nearest to the file's origin.
FileTransform make_wedge_transform(const CellLayer& layer) {
  const auto& [front, back] = layer.planes;
  const Point direction = cross(front.normal, back.normal);
  Point origin = 1 / dot(direction, direction) *
                 (dot(front.normal, front.point) * cross(back.normal, direction) +
                  dot(back.normal, back.point) * cross(direction, front.normal));
  const double radius = compute_length(cross(front.point - origin, normalise_vector(direction)));
  for (double& coordinate : origin) coordinate = std::abs(coordinate) < 1e-5 * radius ? 0 : coordinate;
  const Point x_axis = orient_direction(snap_direction(direction));
  const Point z_axis = snap_direction(cross(front.normal + back.normal, x_axis));
  return {.axes = {x_axis, normalise_vector(cross(z_axis, x_axis)), z_axis},
          .origin = origin,
          .wedge_angle = compute_opening_angle(layer.planes)};
}

Elements project_front_faces(const Elements& mesh, const CellLayer& layer, const FileTransform& transform) {
  const bool is_wedge = transform.wedge_angle > 0;
  const double axis_tolerance = is_wedge ? 1e-4 * layer.max_gap / transform.wedge_angle : 0;
  Elements polygons{.dimensions = 2, .corners = layer.front_corners};
  std::vector<int> point_indices(mesh.points.size(), -1);
  for (int& corner : polygons.corners.items) {
    if (point_indices[corner] < 0) {
      point_indices[corner] = static_cast<int>(polygons.points.size());
      const Point point = to_mesh_point(transform, mesh.points[corner]);
      polygons.points.push_back({point[0], is_wedge && point[1] < axis_tolerance ? 0 : point[1], 0});
    }
    corner = point_indices[corner];
  }
  return polygons;
}

/// Returns the first wedge patch, or else the first empty one. A wedge's axis may be an empty patch.
const Patch* find_deciding_patch(std::span<const Patch> patches) {
  for (const PatchType type : {PatchType::wedge, PatchType::empty}) {
    for (const Patch& patch : patches) {
      if (patch.type == type && !patch.faces.empty()) return &patch;
    }
  }
  return nullptr;
}

bool has_front_or_back_face(const Patch& patch, const FileTransform& transform) {
  return !std::ranges::all_of(patch.faces,
                              [&](const BoundaryFace& face) { return is_lateral_face(transform, face.centre); });
}

/// Returns whether the front or the back is in a patch, such as a wall, that makes the flow three-dimensional.
bool has_physical_front(std::span<const Patch> patches, const FileTransform& transform) {
  return std::ranges::any_of(patches, [&](const Patch& patch) {
    return patch.type != PatchType::unknown && patch.type != PatchType::symmetry &&
           has_front_or_back_face(patch, transform);
  });
}

}  // namespace

std::optional<Midplane> find_midplane(const Elements& elements, std::span<const Patch> patches) {
  constexpr double kMaxInferredAngle = 15.5 * std::numbers::pi / 180;
  constexpr double kMaxDeclaredAngle = 60.5 * std::numbers::pi / 180;
  const Patch* declared = find_deciding_patch(patches);
  const bool is_declared_wedge = declared != nullptr && declared->type == PatchType::wedge;
  for (const PlanePair& estimate :
       list_candidate_planes(elements, is_declared_wedge ? kMaxDeclaredAngle : kMaxInferredAngle)) {
    const std::optional<CellLayer> layer = fit_cell_layer(elements, estimate);
    if (!layer) continue;
    const bool is_wedge =
        layer->max_gap - layer->min_gap > (is_declared_wedge ? 1e-5 * layer->max_gap : layer->tolerance);
    const FileTransform transform = is_wedge ? make_wedge_transform(*layer) : make_slab_transform(*layer);
    if (declared != nullptr ? is_wedge != is_declared_wedge || !has_front_or_back_face(*declared, transform)
                            : has_physical_front(patches, transform))
      continue;
    return Midplane{project_front_faces(elements, *layer, transform), transform};
  }
  if (declared == nullptr) return std::nullopt;
  throw Error(
      "patch '{}' is of type {}, but the mesh is not one layer of cells between two {} planes; set import.keep_3d = "
      "true to read it as 3D",
      declared->name, kPatchTypeNames[static_cast<size_t>(declared->type)],
      is_declared_wedge ? "intersecting" : "parallel");
}

bool is_lateral_face(const FileTransform& transform, const Point& file_centre) {
  const Point centre = to_mesh_point(transform, file_centre);
  if (transform.wedge_angle == 0) return transform.thickness == 0 || std::abs(centre[2]) < transform.thickness / 4;
  const bool is_on_axis = centre[1] <= 1e-7 * compute_length(file_centre);
  return !is_on_axis && std::abs(centre[2]) < centre[1] * transform.wedge_angle / 4;
}

}  // namespace gnnengine
