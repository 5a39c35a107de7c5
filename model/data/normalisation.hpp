#pragma once

#include "model/data/trajectory_cache.hpp"

namespace gnnengine {

/// Computes the model's normalisation, input ranges and wall encoding from `trajectories`.
void fit_normalisation(Model& model, const TrajectoryCache& trajectories);

}  // namespace gnnengine
