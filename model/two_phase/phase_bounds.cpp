#include "model/rollout/field_bounds.hpp"
#include "model/two_phase/constraints.hpp"

namespace gnnengine {

std::unique_ptr<StepConstraint> make_phase_bounds(const ModelDefinition& model) {
  BoundSettings bounds;
  for (const FieldSpec& field : model.fields) {
    if (field.role == Role::volume_fraction || field.role == Role::interface_density) bounds.min_values[field.name] = 0;
    if (field.role == Role::volume_fraction) bounds.max_values[field.name] = 1;
  }
  return make_field_bounds(model.fields, std::move(bounds));
}

}  // namespace gnnengine
