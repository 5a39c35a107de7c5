#include "model/data/patch_features.hpp"

#include <algorithm>
#include <cmath>

#include "core/mesh/nearest_points.hpp"

namespace gnnengine {

namespace {

struct PatchFlag {
  std::string name;
  std::function<bool(const Patch&)> is_set;
};

std::vector<PatchFlag> make_patch_flags(const ModelDefinition& model) {
  std::vector<PatchFlag> flags;
  for (const PatchType type : {PatchType::wall, PatchType::symmetry, PatchType::periodic}) {
    flags.push_back({fmt::format("{} patches", kPatchTypeNames[static_cast<size_t>(type)]),
                     [type](const Patch& patch) { return patch.type == type; }});
  }
  for (const FieldSpec& field : model.fields) {
    if (!is_predicted(field.role) || field.role == Role::output) continue;
    for (const ConditionType type :
         {ConditionType::dirichlet, ConditionType::neumann, ConditionType::open, ConditionType::slip}) {
      if (type == ConditionType::slip && field.role != Role::velocity) continue;
      flags.push_back({fmt::format("{} conditions for {}", kConditionTypeNames[static_cast<size_t>(type)], field.name),
                       [type, name = field.name](const Patch& patch) {
                         const PatchCondition* condition = patch.find_condition(name);
                         return condition != nullptr && condition->type == type;
                       }});
    }
  }
  return flags;
}

/// Each face is approximated by a disc, or in 2D by a line segment, of the same area.
std::vector<double> compute_wall_distances(const Frame& frame) {
  const bool has_walls = std::ranges::any_of(
      frame.patches, [](const Patch& patch) { return patch.type == PatchType::wall && !patch.faces.empty(); });
  std::vector<Point> face_centres;
  std::vector<Point> area_normals;
  for (const Patch& patch : frame.patches) {
    if (has_walls ? patch.type != PatchType::wall : patch.type == PatchType::periodic) continue;
    for (const BoundaryFace& face : patch.faces) {
      if (dot(face.area_normal, face.area_normal) == 0) continue;
      face_centres.push_back(face.centre);
      area_normals.push_back(1 / frame.domain.axisymmetric_factor(face.centre[1]) * face.area_normal);
    }
  }
  std::vector<double> distances(frame.size());
  if (face_centres.empty()) return distances;
  const std::vector<Point> centres = frame.compute_centres();
  const std::vector<int> nearest = find_nearest_points(face_centres, centres);
  for (size_t node = 0; node < centres.size(); ++node) {
    const Point offset = centres[node] - face_centres[nearest[node]];
    const Point& area_normal = area_normals[nearest[node]];
    const double area = compute_length(area_normal);
    const double radius = frame.domain.dimensions == 2 ? area / 2 : std::sqrt(area / std::numbers::pi);
    const double normal_distance = dot(offset, area_normal) / area;
    const double tangential_distance =
        std::sqrt(std::max(0.0, dot(offset, offset) - normal_distance * normal_distance));
    distances[node] = std::hypot(normal_distance, std::max(0.0, tangential_distance - radius));
  }
  return distances;
}

}  // namespace

bool has_typed_patches(std::span<const Patch> patches) {
  return std::ranges::any_of(patches, [](const Patch& patch) { return patch.type != PatchType::unknown; });
}

const PatchCondition* find_role_condition(const ModelDefinition& model, const Patch& patch, Role role) {
  const auto field = std::ranges::find(model.fields, role, &FieldSpec::role);
  return field != model.fields.end() ? patch.find_condition(field->name) : nullptr;
}

Marker classify_patch(const ModelDefinition& model, const Patch& patch) {
  if (patch.type == PatchType::wall) return Marker::wall;
  if (patch.type == PatchType::periodic) return Marker::fluid;
  const PatchCondition* velocity = find_role_condition(model, patch, Role::velocity);
  if (patch.type != PatchType::generic || velocity == nullptr || velocity->type == ConditionType::slip)
    return Marker::far_field;
  return velocity->type == ConditionType::dirichlet ? Marker::inlet : Marker::outlet;
}

void mark_patch_nodes(const ModelDefinition& model, std::span<const Patch> patches, std::span<Marker> markers) {
  // In ascending precedence.
  for (const Marker marker : {Marker::fluid, Marker::far_field, Marker::wall, Marker::outlet, Marker::inlet}) {
    for (const Patch& patch : patches) {
      if (patch.type == PatchType::unknown || classify_patch(model, patch) != marker) continue;
      for (const BoundaryFace& face : patch.faces) {
        if (markers[face.node] != Marker::solid) markers[face.node] = marker;
      }
    }
  }
}

std::vector<std::string> list_patch_flags(const ModelDefinition& model) {
  std::vector<std::string> names;
  std::ranges::transform(make_patch_flags(model), std::back_inserter(names), &PatchFlag::name);
  return names;
}

Features compute_patch_features(const ModelDefinition& model, const Frame& frame) {
  const std::vector<PatchFlag> flags = make_patch_flags(model);
  const size_t dimensions = frame.domain.dimensions;
  const size_t cols = flags.size() + dimensions + 1;
  std::vector<double> sums(frame.size() * cols);
  std::vector<double> areas(frame.size());
  for (const Patch& patch : frame.patches) {
    std::vector<size_t> set_cols;
    for (size_t col = 0; col < flags.size(); ++col) {
      if (flags[col].is_set(patch)) set_cols.push_back(col);
    }
    for (const BoundaryFace& face : patch.faces) {
      const double area = compute_length(face.area_normal);
      const auto row = std::span(sums).subspan(face.node * cols, cols);
      areas[face.node] += area;
      for (const size_t col : set_cols) row[col] += area;
      for (size_t axis = 0; axis < dimensions; ++axis) row[flags.size() + axis] += face.area_normal[axis];
    }
  }
  const std::vector<double> distances = compute_wall_distances(frame);
  Features features{static_cast<int>(cols), {}};
  features.values.reserve(sums.size());
  for (size_t node = 0; node < frame.size(); ++node) {
    for (size_t col = 0; col + 1 < cols; ++col)
      features.values.push_back(areas[node] > 0 ? static_cast<float>(sums[node * cols + col] / areas[node]) : 0);
    features.values.push_back(static_cast<float>(distances[node]));
  }
  return features;
}

void require_same_condition_types(const Frame& first_frame, const Frame& frame) {
  for (const Patch& patch : frame.patches) {
    const auto first_patch = std::ranges::find(first_frame.patches, patch.name, &Patch::name);
    if (first_patch == first_frame.patches.end()) continue;
    for (const PatchCondition& condition : patch.conditions) {
      const PatchCondition* first = first_patch->find_condition(condition.field);
      if (first == nullptr || first->type == condition.type) continue;
      throw Error("the condition for '{}' on patch '{}' changes from {} to {} at time {:g}; only its values may change",
                  condition.field, patch.name, kConditionTypeNames[static_cast<size_t>(first->type)],
                  kConditionTypeNames[static_cast<size_t>(condition.type)], frame.time);
    }
  }
}

}  // namespace gnnengine
