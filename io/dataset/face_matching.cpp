#include "io/dataset/face_matching.hpp"

#include <algorithm>

#include "core/mesh/nearest_points.hpp"
#include "core/mesh/tree_detection.hpp"

namespace gnnengine {
namespace {

/// Returns the centres of `faces`, moved by `distance` along their normals.
std::vector<Point> list_offset_centres(std::span<const BoundaryFace> faces, double distance) {
  std::vector<Point> centres;
  centres.reserve(faces.size());
  for (const BoundaryFace& face : faces) {
    const double area = compute_length(face.area_normal);
    centres.push_back(area > 0 ? face.centre + distance / area * face.area_normal : face.centre);
  }
  return centres;
}

/// Returns, for each of `faces`, the index of the coincident face with the opposite normal, or else its own index.
std::vector<int> find_opposite_faces(std::span<const BoundaryFace> faces, const Domain& domain) {
  const double distance = 1e-5 * domain.root_size;
  std::vector<int> indices =
      find_nearest_points(list_offset_centres(faces, -distance), list_offset_centres(faces, distance));
  for (int index = 0; index < std::ssize(faces); ++index) {
    if (dot(faces[index].area_normal, faces[indices[index]].area_normal) >= 0) indices[index] = index;
  }
  return indices;
}

/// The tolerance allows for a centroid in place of the mean of the corners, and for coordinates in float32.
bool is_same_face(const Elements& elements, const BoundaryFace& mesh_face, const BoundaryFace& face) {
  const auto [lower, upper] = compute_bounding_box(elements, elements.corners[mesh_face.node]);
  const Point offset = face.centre - mesh_face.centre;
  const Point skew = cross(face.area_normal, mesh_face.area_normal);
  return dot(offset, offset) <= dot(upper - lower, upper - lower) / 25 &&
         dot(skew, skew) <= std::pow(dot(face.area_normal, mesh_face.area_normal), 2);
}

}  // namespace

std::vector<Point> list_face_centres(std::span<const Patch> patches) {
  std::vector<Point> centres;
  for (const Patch& patch : patches) {
    for (const BoundaryFace& face : patch.faces) centres.push_back(face.centre);
  }
  return centres;
}

void require_finite_faces(const Patch& patch) {
  for (const BoundaryFace& face : patch.faces) {
    require(std::isfinite(dot(face.centre, face.centre) + dot(face.area_normal, face.area_normal)),
            "patch '{}' has a face that is not finite", patch.name);
  }
}

void match_patch_faces(const Mesh& mesh, std::span<Patch> patches) {
  if (patches.empty()) return;
  const std::vector<BoundaryFace>& mesh_faces = mesh.unstructured->boundary_faces;
  const std::vector<int> nearest_indices =
      find_nearest_points(list_offset_centres(mesh_faces, 0), list_face_centres(patches));
  const std::vector<int> opposite_indices = find_opposite_faces(mesh_faces, mesh.domain);
  std::vector<const Patch*> owners(mesh_faces.size());
  auto nearest_index = nearest_indices.begin();
  for (Patch& patch : patches) {
    for (BoundaryFace& face : patch.faces) {
      int index = *nearest_index++;
      const bool is_reversed = dot(face.area_normal, mesh_faces[index].area_normal) < 0;
      if (owners[index] != nullptr || (is_reversed && owners[opposite_indices[index]] == nullptr))
        index = opposite_indices[index];
      const bool is_match = is_same_face(mesh.unstructured->elements, mesh_faces[index], face);
      if (!is_match || owners[index] != nullptr) {
        throw Error(
            "the face of patch '{}' at ({:g}) is {}", patch.name,
            fmt::join(mesh.file_transform.to_file_point(face.centre), ", "),
            is_match ? fmt::format("already in patch '{}'", owners[index]->name) : "not a boundary face of the mesh");
      }
      owners[index] = &patch;
      face = mesh_faces[index];
    }
  }
}

bool have_same_faces(std::span<const Patch> a, std::span<const Patch> b) {
  const auto get_key = [](const Patch& patch) {
    return std::tie(patch.name, patch.type, patch.neighbour, patch.faces);
  };
  return std::ranges::equal(a, b, {}, get_key, get_key);
}

}  // namespace gnnengine
