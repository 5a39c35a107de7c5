#include "model/data/patch_inputs.hpp"

#include <algorithm>
#include <cmath>

namespace gnnengine {

namespace {

void require_component_count(const Patch& patch, const PatchCondition& condition, size_t component_count) {
  require(condition.values.size() == patch.faces.size() * component_count,
          "the condition for '{}' on patch '{}' does not have the {} components that the model expects",
          condition.field, patch.name, component_count);
}

std::vector<double> broadcast_patch_mean(const Frame& frame, const PatchInput& input, size_t component_count) {
  const auto patch = std::ranges::find(frame.patches, input.patch, &Patch::name);
  const PatchCondition* condition = patch != frame.patches.end() ? patch->find_condition(input.field) : nullptr;
  require(condition != nullptr && condition->type != ConditionType::computed,
          "the model requires a prescribed value of '{}' on a patch named '{}', as in its training runs", input.field,
          input.patch);
  std::vector<double> mean(component_count);
  if (!condition->values.empty()) {
    require_component_count(*patch, *condition, component_count);
    mean = compute_patch_mean(*patch, *condition);
  }
  std::vector<double> values;
  values.reserve(frame.size() * component_count);
  for (size_t node = 0; node < frame.size(); ++node) values.insert(values.end(), mean.begin(), mean.end());
  return values;
}

/// A condition of unknown type counts as prescribed only if training found it to be, and then the model has its mean.
bool is_source_of(const PatchInput& input, const Patch& patch, const PatchCondition& condition,
                  std::span<const FieldSpec> fields) {
  if (condition.values.empty()) return false;
  if (condition.type == ConditionType::unknown) {
    const std::string mean_name = PatchInput{PatchInput::Kind::mean, input.field, patch.name}.make_spec(1).name;
    return input.kind == PatchInput::Kind::value && std::ranges::count(fields, mean_name, &FieldSpec::name) > 0;
  }
  return (condition.type == ConditionType::neumann) == (input.kind == PatchInput::Kind::gradient);
}

/// Averages over all boundary faces of a node, with zero for those that have no prescribed value.
std::vector<double> average_face_values(const Frame& frame, const PatchInput& input, size_t component_count,
                                        std::span<const FieldSpec> fields) {
  const auto source = std::ranges::find(fields, input.field, &FieldSpec::name);
  const bool has_offsets = source != fields.end() && input.kind == PatchInput::Kind::value;
  std::vector<double> values(frame.size() * component_count);
  std::vector<double> areas(frame.size());
  for (const Patch& patch : frame.patches) {
    const PatchCondition* condition = patch.find_condition(input.field);
    const bool has_values = condition != nullptr && is_source_of(input, patch, *condition, fields);
    if (has_values) require_component_count(patch, *condition, component_count);
    for (size_t index = 0; index < patch.faces.size(); ++index) {
      const BoundaryFace& face = patch.faces[index];
      const double area = compute_length(face.area_normal);
      areas[face.node] += area;
      for (size_t component = 0; has_values && component < component_count; ++component) {
        const double offset = has_offsets ? source->get_offset(static_cast<int>(component)) : 0;
        values[face.node * component_count + component] +=
            area * (condition->values[index * component_count + component] - offset);
      }
    }
  }
  for (size_t entry = 0; entry < values.size(); ++entry) {
    if (values[entry] != 0) values[entry] /= areas[entry / component_count];
  }
  return values;
}

std::vector<double> compute_prescribed_inflow(const Frame& frame, const PatchInput& input,
                                              std::span<const FieldSpec> fields) {
  const size_t dimensions = frame.domain.dimensions;
  std::vector<double> rates(frame.size());
  for (const Patch& patch : frame.patches) {
    const PatchCondition* velocity = patch.find_condition(fields[0].name);
    const PatchCondition* fraction = patch.find_condition(input.field);
    if (patch.type != PatchType::generic || velocity == nullptr || velocity->type != ConditionType::dirichlet ||
        velocity->values.empty() || fraction == nullptr || !is_source_of(input, patch, *fraction, fields))
      continue;
    require_component_count(patch, *velocity, dimensions);
    for (size_t index = 0; index < patch.faces.size(); ++index) {
      double rate = 0;
      for (size_t axis = 0; axis < dimensions; ++axis)
        rate -= velocity->values[index * dimensions + axis] * patch.faces[index].area_normal[axis];
      rates[patch.faces[index].node] += std::max(rate, 0.0) * fraction->values[index];
    }
  }
  return rates;
}

}  // namespace

std::vector<double> compute_patch_mean(const Patch& patch, const PatchCondition& condition) {
  std::vector<double> mean(condition.values.size() / patch.faces.size());
  double total_area = 0;
  // A running mean keeps a uniform value exact.
  for (size_t index = 0; index < patch.faces.size(); ++index) {
    const double area = compute_length(patch.faces[index].area_normal);
    total_area += area;
    for (size_t component = 0; area > 0 && component < mean.size(); ++component)
      mean[component] += area / total_area * (condition.values[index * mean.size() + component] - mean[component]);
  }
  return mean;
}

std::vector<double> compute_patch_input(const Frame& frame, const PatchInput& input, int component_count,
                                        std::span<const FieldSpec> fields) {
  if (input.kind == PatchInput::Kind::mean) return broadcast_patch_mean(frame, input, component_count);
  if (input.kind == PatchInput::Kind::inflow) return compute_prescribed_inflow(frame, input, fields);
  return average_face_values(frame, input, component_count, fields);
}

}  // namespace gnnengine
