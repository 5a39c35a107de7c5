// Lower bounds on standard deviations, which prevent normalisation from amplifying round-off error.
#pragma once

#include "model/spec/model_file.hpp"

namespace gnnengine {

/// A component's standard deviation below this fraction of the vector's largest is round-off or solver tolerance.
inline constexpr double kVectorRoundOff = 1e-4;
/// A standard deviation below these fractions of a value's magnitude is floating-point round-off.
inline constexpr double kFloat32RoundOff = 2e-7;
inline constexpr double kFloat64RoundOff = 1e-12;

/// Replaces each standard deviation of `model.normalisation` that is zero or round-off by the scale of its vector, of
/// the mesh or of its mean, and lists such state channels in `constant_channels`. Other values are unchanged.
void floor_standard_deviations(Model& model);

}  // namespace gnnengine
