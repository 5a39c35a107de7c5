#include "io/dataset/file_patches.hpp"

#include <algorithm>

#include "io/dataset/face_matching.hpp"
#include "io/dataset/field_roles.hpp"
#include "io/dataset/mesh_axes.hpp"
#include "io/dataset/midplane.hpp"

namespace gnnengine {
namespace {

size_t count_condition_components(const Patch& patch, const PatchCondition& condition) {
  const size_t component_count = condition.values.size() / patch.faces.size();
  require(component_count * patch.faces.size() == condition.values.size(),
          "patch '{}' has {} values of field '{}' for {} faces", patch.name, condition.values.size(), condition.field,
          patch.faces.size());
  return component_count;
}

void append_patch_part(Patch& patch, const Patch& part) {
  require(std::tie(patch.type, patch.neighbour) == std::tie(part.type, part.neighbour) &&
              patch.conditions.size() == part.conditions.size(),
          "the parts of patch '{}' differ in their types or fields", patch.name);
  for (PatchCondition& condition : patch.conditions) {
    const PatchCondition* other = part.find_condition(condition.field);
    require(other != nullptr && other->type == condition.type,
            "the parts of patch '{}' differ in their conditions for field '{}'", patch.name, condition.field);
    const std::array counts{count_condition_components(patch, condition), count_condition_components(part, *other)};
    // A Neumann condition without values has a zero gradient.
    require(counts[0] == counts[1] || (condition.type == ConditionType::neumann && std::ranges::min(counts) == 0),
            "the parts of patch '{}' have {} components of field '{}'", patch.name, fmt::join(counts, " and "),
            condition.field);
    condition.values.resize(std::ranges::max(counts) * patch.faces.size());
    condition.values.insert(condition.values.end(), other->values.begin(), other->values.end());
    condition.values.resize(std::ranges::max(counts) * (patch.faces.size() + part.faces.size()));
  }
  patch.faces.insert(patch.faces.end(), part.faces.begin(), part.faces.end());
}

void convert_patch(Patch& patch, const FileTransform& transform, int dimensions) {
  const bool is_constraint = patch.type == PatchType::empty || patch.type == PatchType::wedge;
  std::vector<int> kept_indices;
  std::vector<BoundaryFace> faces;
  for (int index = 0; index < std::ssize(patch.faces); ++index) {
    const BoundaryFace& face = patch.faces[index];
    const bool is_collapsed = is_constraint && face.area_normal == Point{};
    if (is_collapsed || !is_lateral_face(transform, face.centre)) continue;
    kept_indices.push_back(index);
    faces.push_back({face.node, to_mesh_point(transform, face.centre), to_mesh_vector(transform, face.area_normal)});
    if (dimensions == 2) faces.back().centre[2] = faces.back().area_normal[2] = 0;
  }
  for (PatchCondition& condition : patch.conditions) {
    if (is_constraint) condition = {condition.field, ConditionType::slip, condition.solver_type};
    if (condition.values.empty()) continue;
    const size_t component_count = count_condition_components(patch, condition);
    condition.values = permute_rows(condition.values, static_cast<int>(component_count), kept_indices);
    if (is_midplane(transform)) rotate_to_mesh_axes(transform, component_count, condition.values);
  }
  if (is_constraint) patch.type = PatchType::symmetry;
  patch.faces = std::move(faces);
}

}  // namespace

void merge_patches(std::vector<Patch>& patches, std::span<const Patch> piece_patches) {
  const auto has_no_faces = [](const Patch& patch) { return patch.faces.empty(); };
  std::erase_if(patches, has_no_faces);
  for (const Patch& part : piece_patches) {
    if (has_no_faces(part)) continue;
    const auto patch = std::ranges::find(patches, part.name, &Patch::name);
    patch != patches.end() ? append_patch_part(*patch, part) : patches.push_back(part);
  }
}

std::vector<Patch> normalise_patches(std::vector<Patch> patches) {
  for (Patch& patch : patches) {
    require_finite_faces(patch);
    patch.name = sanitise_name(patch.name);
    if (!patch.neighbour.empty()) patch.neighbour = sanitise_name(patch.neighbour);
    for (PatchCondition& condition : patch.conditions) condition.field = sanitise_name(condition.field);
    std::ranges::sort(patch.conditions, {}, &PatchCondition::field);
  }
  std::vector<Patch> merged;
  merge_patches(merged, patches);
  std::ranges::sort(merged, {}, &Patch::name);
  return merged;
}

void convert_to_mesh_coordinates(std::vector<Patch>& patches, const FileTransform& transform, int dimensions) {
  for (Patch& patch : patches) convert_patch(patch, transform, dimensions);
  std::erase_if(patches, [](const Patch& patch) { return patch.faces.empty(); });
}

void extract_swirl_conditions(Frame& frame) {
  const std::string swirl_name = get_swirl_name(get_field_specs(frame.fields));
  if (swirl_name.empty()) return;
  const std::string velocity_name = frame.find(Role::velocity)->name;
  std::vector<std::pair<Patch*, PatchCondition>> swirl_conditions;
  bool has_boundary_swirl = false;
  for (Patch& patch : frame.patches) {
    const auto velocity = std::ranges::find(patch.conditions, velocity_name, &PatchCondition::field);
    if (velocity == patch.conditions.end()) continue;
    PatchCondition swirl{swirl_name, velocity->type, velocity->solver_type};
    if (velocity->values.size() == 3 * patch.faces.size()) swirl.values = extract_third_component(velocity->values);
    has_boundary_swirl |= std::ranges::any_of(swirl.values, [](double value) { return value != 0; });
    const bool lacks_third_component = swirl.values.empty() && !velocity->values.empty();
    if (!lacks_third_component && patch.find_condition(swirl_name) == nullptr)
      swirl_conditions.emplace_back(&patch, std::move(swirl));
  }
  if (frame.find(FieldSpec{swirl_name}) == nullptr) {
    if (!has_boundary_swirl) return;
    frame.fields.push_back({{swirl_name}, std::vector<double>(frame.size())});
  }
  for (auto& [patch, swirl] : swirl_conditions) {
    patch->conditions.push_back(std::move(swirl));
    std::ranges::sort(patch->conditions, {}, &PatchCondition::field);
  }
}

}  // namespace gnnengine
