#include "model/rollout/field_bounds.hpp"
#include "model/two_phase/constraints.hpp"

namespace gnnengine {

StepConstraints make_step_constraints(const ModelDefinition& model) {
  const Config& config = model.config;
  StepConstraints constraints;
  constraints.push_back(make_field_bounds(model.fields, config.bounds));
  if (find_first_channel(model.fields, Role::volume_fraction) >= 0) constraints.push_back(make_phase_bounds(model));
  if (config.two_phase.transport_liquid) constraints.push_back(make_liquid_transport(model));
  if (config.two_phase.conserve_liquid) constraints.push_back(make_volume_conservation(model));
  if (config.two_phase.interface_density && config.training.total_interface_weight > 0)
    constraints.push_back(make_interface_area_loss(model));
  return constraints;
}

}  // namespace gnnengine
