#include "model/data/frame_summary.hpp"

#include <algorithm>

#include "io/dataset/midplane.hpp"

namespace gnnengine {
namespace {

void include_finite_values(Interval& bounds, std::span<const double> values) {
  for (const double value : values) {
    if (std::abs(value) < kNoData) bounds.extend(value);
  }
}

FieldRange compute_field_range(const Field& field, std::span<const float> fluid) {
  FieldRange range{field, {}};
  const bool includes_solid_nodes = field.role == Role::fluid_fraction || field.role == Role::marker;
  for (size_t node = 0; node < fluid.size(); ++node) {
    if (fluid[node] == 0 && !includes_solid_nodes) continue;
    include_finite_values(range, std::span(field.values).subspan(node * field.components, field.components));
  }
  return range;
}

PatchSummary summarise_patch(const Patch& patch) {
  PatchSummary summary{patch.name, patch.type, patch.neighbour, patch.faces.size()};
  for (const PatchCondition& condition : patch.conditions) {
    summary.conditions.push_back({condition.field, condition.type, condition.solver_type});
    include_finite_values(summary.conditions.back().bounds, condition.values);
  }
  return summary;
}

void convert_to_file_coordinates(FrameSummary& summary) {
  const FileTransform& transform = summary.file_transform;
  const double wedge_fraction = std::tan(transform.wedge_angle / 2) / std::numbers::pi;
  const double slab_factor = summary.domain.axisymmetric ? 1 : transform.thickness;
  if (summary.liquid_volume) *summary.liquid_volume *= transform.wedge_angle > 0 ? wedge_fraction : slab_factor;
  if (summary.liquid_centroid) summary.liquid_centroid = transform.to_file_point(*summary.liquid_centroid);
  if (summary.mean_velocity) summary.mean_velocity = transform.to_file_vector(*summary.mean_velocity);
}

}  // namespace

FrameSummary summarise_frame(const Frame& frame) {
  FrameSummary summary{frame.time,        frame.domain,
                       frame.node_kind(), frame.unstructured ? frame.unstructured->elements.size() : frame.size(),
                       frame.size(),      frame.file_transform,
                       frame.is_surface()};
  const std::vector<float> fluid = frame.compute_fluid_fractions();
  for (const Field& field : frame.fields) summary.fields.push_back(compute_field_range(field, fluid));
  for (const Patch& patch : frame.patches) summary.patches.push_back(summarise_patch(patch));

  const Field* volume_fraction = frame.find(Role::volume_fraction);
  const Field* velocity = frame.find(Role::velocity);
  const Field* swirl = is_midplane(frame.file_transform)
                           ? frame.find(FieldSpec{get_swirl_name(get_field_specs(frame.fields))})
                           : nullptr;
  double fluid_volume = 0;
  double liquid_volume = 0;
  Point first_moment{};
  Point velocity_integral{};
  for (size_t node = 0; node < frame.size(); ++node) {
    if (fluid[node] == 0) continue;
    const double weight = fluid[node] * frame.volume(node);
    fluid_volume += weight;
    if (volume_fraction != nullptr && volume_fraction->values[node] != 0) {
      liquid_volume += weight * volume_fraction->values[node];
      first_moment = first_moment + weight * volume_fraction->values[node] * frame.centre(node);
    }
    for (int axis = 0; velocity != nullptr && axis < velocity->components; ++axis) {
      velocity_integral[axis] += weight * velocity->values[node * velocity->components + axis];
    }
    if (swirl != nullptr) velocity_integral[2] += weight * swirl->values[node];
  }
  if (volume_fraction != nullptr) summary.liquid_volume = liquid_volume;
  if (liquid_volume > 0) summary.liquid_centroid = 1 / liquid_volume * first_moment;
  if (velocity != nullptr && fluid_volume > 0) summary.mean_velocity = 1 / fluid_volume * velocity_integral;
  if (is_midplane(frame.file_transform)) convert_to_file_coordinates(summary);
  return summary;
}

}  // namespace gnnengine
