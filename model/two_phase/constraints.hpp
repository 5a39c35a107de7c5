// The step constraints of models with a volume fraction.
#pragma once

#include "model/data/step_constraint.hpp"

namespace gnnengine {

/// Loss weight of the liquid volume's relative error. The state error has weight 1.
inline constexpr float kVolumeLossWeight = 2;

/// Keeps the volume fraction in [0, 1] and the interface density non-negative.
std::unique_ptr<StepConstraint> make_phase_bounds(const ModelDefinition& model);
/// model.conserve_liquid: each step changes the liquid volume by inflow minus outflow.
std::unique_ptr<StepConstraint> make_volume_conservation(const ModelDefinition& model);
/// model.transport_liquid: each step starts from the liquid after it has moved along its own velocity.
std::unique_ptr<StepConstraint> make_liquid_transport(const ModelDefinition& model);
/// training.total_interface_weight: a loss on the total interface area.
std::unique_ptr<StepConstraint> make_interface_area_loss(const ModelDefinition& model);

}  // namespace gnnengine
