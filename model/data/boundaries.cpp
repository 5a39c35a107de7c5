#include "model/data/boundaries.hpp"

#include <algorithm>

#include "model/data/patch_features.hpp"

namespace gnnengine {

std::vector<BoundaryFace> find_marked_faces(const ModelMesh& mesh, Marker marker) {
  std::vector<BoundaryFace> faces = mesh.unstructured->boundary_faces;
  std::erase_if(faces, [&](const BoundaryFace& face) {
    return mesh.markers[face.node] != marker || dot(face.area_normal, face.area_normal) == 0;
  });
  const auto get_unit_normal = [](const BoundaryFace& face) {
    return 1 / compute_length(face.area_normal) * face.area_normal;
  };
  std::vector<Point> own_normals(mesh.size());
  for (const BoundaryFace& face : faces) own_normals[face.node] = own_normals[face.node] + get_unit_normal(face);
  std::vector<Point> normals = own_normals;
  for (int edge = 0; edge < mesh.graph.edges(); ++edge) {
    Point& normal = normals[mesh.graph.receivers[edge]];
    normal = normal + own_normals[mesh.graph.senders[edge]];
  }
  const auto compute_alignment = [&](const BoundaryFace& face) {
    return dot(get_unit_normal(face), normals[face.node]);
  };
  std::vector<double> max_alignments(mesh.size());
  for (const BoundaryFace& face : faces)
    max_alignments[face.node] = std::max(max_alignments[face.node], compute_alignment(face));
  constexpr double kMinRelativeAlignment = 0.85;
  std::erase_if(faces, [&](const BoundaryFace& face) {
    return compute_alignment(face) < kMinRelativeAlignment * max_alignments[face.node];
  });
  return faces;
}

std::vector<Patch> list_boundaries(const ModelDefinition& model, const ModelMesh& mesh) {
  std::vector<Patch> patches = mesh.patches;
  if (!mesh.unstructured || has_typed_patches(patches)) return patches;
  for (const Marker marker : {Marker::wall, Marker::inlet, Marker::outlet}) {
    Patch patch{std::string(kMarkerNames[static_cast<size_t>(marker)])};
    if (!mesh.is_surface()) patch.faces = find_marked_faces(mesh, marker);
    if (mesh.is_surface() && marker == Marker::wall) patch.faces = mesh.unstructured->boundary_faces;
    for (BoundaryFace& face : patch.faces)
      face.area_normal = (model.config.import_options.fluid_inside ? -1 : 1) * face.area_normal;
    if (!patch.faces.empty() && std::ranges::count(patches, patch.name, &Patch::name) == 0)
      patches.push_back(std::move(patch));
  }
  return patches;
}

WallTreatment find_wall_treatment(const ModelDefinition& model, const Patch& wall) {
  const PatchCondition* condition = wall.find_condition("nut");
  if (condition == nullptr || condition->type == ConditionType::dirichlet ||
      condition->solver_type == "nutLowReWallFunction")
    return WallTreatment::resolved;
  const bool has_energy = std::ranges::count(model.fields, "k", &FieldSpec::name) > 0;
  return has_energy && condition->solver_type == "nutkWallFunction" ? WallTreatment::log_law : WallTreatment::unknown;
}

void choose_metric_defaults(Model& model, const ModelMesh& mesh, const Design& design) {
  MetricSettings& settings = model.config.metrics;
  const auto is_explicit = [&](std::string_view key) {
    return model.config.explicit_keys.contains(fmt::format("metrics.{}", key));
  };
  const std::array lists{&settings.walls, &settings.inlets, &settings.outlets};
  const std::vector<Patch> boundaries = list_boundaries(model, mesh);
  std::vector<std::string> names;
  std::ranges::transform(boundaries, std::back_inserter(names), &Patch::name);
  for (const std::vector<std::string>* list : lists) {
    for (const std::string& name : *list) {
      require(std::ranges::count(names, name) > 0, "[metrics] names the boundary '{}', but the boundaries are: {}",
              name, fmt::join(names, ", "));
      std::erase(names, name);
    }
  }
  bool has_known_friction = mesh.node_kind() == NodeKind::cells && has_typed_patches(boundaries);
  for (const Patch& patch : boundaries) {
    const bool is_listed = std::ranges::count(names, patch.name) == 0;
    const std::string kind = patch.type == PatchType::unknown
                                 ? patch.name
                                 : std::string(kMarkerNames[static_cast<size_t>(classify_patch(model, patch))]);
    for (size_t index = 0; const std::string_view list_kind : {"wall", "inlet", "outlet"}) {
      if (kind == list_kind && !is_listed && !is_explicit(kind + "s")) lists[index]->push_back(patch.name);
      ++index;
    }
    has_known_friction &= std::ranges::count(settings.walls, patch.name) == 0 ||
                          find_wall_treatment(model, patch) != WallTreatment::unknown;
  }
  if (has_known_friction && design.contains(kViscosityName) && !is_explicit("viscosity"))
    settings.viscosity = design.at(kViscosityName);
}

}  // namespace gnnengine
