#pragma once

#include "model/data/step_constraint.hpp"

namespace gnnengine {

/// Clamps the predicted fields that `bounds` names. A bound applies to each component.
std::unique_ptr<StepConstraint> make_field_bounds(std::span<const FieldSpec> fields, BoundSettings bounds);

}  // namespace gnnengine
