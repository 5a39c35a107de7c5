#include "model/two_phase/openings.hpp"

#include <algorithm>
#include <cmath>

#include "core/mesh/nearest_points.hpp"
#include "model/data/boundaries.hpp"
#include "model/data/patch_features.hpp"

namespace gnnengine {

namespace {

void add_inlet_face(const BoundaryFace& face, int dimensions, Openings& openings) {
  for (int axis = 0; axis < dimensions; ++axis)
    openings.inlet_faces.push_back({face.node, axis, -face.area_normal[axis]});
}

void add_patch_openings(const ModelDefinition& model, const Patch& patch, int dimensions, Openings& openings) {
  const PatchCondition* velocity = find_role_condition(model, patch, Role::velocity);
  const PatchCondition* fraction = find_role_condition(model, patch, Role::volume_fraction);
  if (patch.type != PatchType::generic || velocity == nullptr || velocity->type == ConditionType::slip) return;
  const bool has_fraction =
      fraction != nullptr && fraction->type != ConditionType::neumann && !fraction->values.empty();
  for (size_t index = 0; index < patch.faces.size(); ++index) {
    const BoundaryFace& face = patch.faces[index];
    if (velocity->type != ConditionType::dirichlet) {
      if (has_fraction && fraction->values[index] > 0) {
        add_inlet_face(face, dimensions, openings);
      } else {
        openings.outlet_faces.push_back(face);
      }
      continue;
    }
    Point face_velocity{};
    std::copy_n(&velocity->values[index * dimensions], dimensions, face_velocity.begin());
    const double flux = dot(face_velocity, face.area_normal);
    // A prescribed outflow may start from rest. If it stays at rest, the network learns a gain of zero.
    if (flux > 0 || face_velocity == Point{}) openings.outlet_faces.push_back(face);
    if (flux < 0 && !has_fraction) add_inlet_face(face, dimensions, openings);
  }
}

}  // namespace

Openings find_openings(const ModelDefinition& model, const SimulationCase& simulation_case) {
  const ModelMesh& mesh = simulation_case.mesh;
  Openings openings;
  if (has_typed_patches(simulation_case.mesh.patches)) {
    for (const Patch& patch : simulation_case.mesh.patches)
      add_patch_openings(model, patch, mesh.domain.dimensions, openings);
  } else {
    for (const BoundaryFace& face : find_marked_faces(mesh, Marker::inlet))
      add_inlet_face(face, mesh.domain.dimensions, openings);
    openings.outlet_faces = find_marked_faces(mesh, Marker::outlet);
  }
  std::erase_if(openings.outlet_faces,
                [](const BoundaryFace& face) { return dot(face.area_normal, face.area_normal) == 0; });
  return openings;
}

std::vector<OutletOffset> measure_outlet_offsets(const ModelMesh& mesh, std::span<const BoundaryFace> outlet_faces) {
  if (outlet_faces.empty()) return {};
  std::vector<Point> face_centres(outlet_faces.size());
  std::ranges::transform(outlet_faces, face_centres.begin(), &BoundaryFace::centre);
  const std::vector<Point>& centres = mesh.unstructured->centres;
  const std::vector<int> nearest = find_nearest_points(face_centres, centres);
  std::vector<OutletOffset> offsets;
  offsets.reserve(centres.size());
  for (size_t node = 0; node < centres.size(); ++node) {
    const BoundaryFace& face = outlet_faces[nearest[node]];
    const double area = compute_length(face.area_normal);
    const Point offset = face.centre - centres[node];
    offsets.push_back({compute_length(offset), 1 / area * face.area_normal, mesh.volume(face.node) / area});
  }
  return offsets;
}

}  // namespace gnnengine
