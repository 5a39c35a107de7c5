// What a training logs when it starts and when it ends.
#pragma once

#include "core/base/callbacks.hpp"
#include "model/evaluation/validation.hpp"
#include "model/training/trainer.hpp"

namespace gnnengine {

/// Logs the problem's size, and the inputs and settings that were inferred from the data.
void log_training_setup(const Model& model, const TrajectoryCache& trajectories, const Trainer& trainer, int rank_count,
                        const Callbacks& callbacks);

void log_held_out_runs(const TrajectoryCache& trajectories, const Callbacks& callbacks);

/// Logs each field's relative error beside that of no change, and a warning if the model is no better.
void log_relative_errors(const Model& model, const RolloutErrors& errors, std::string_view run_description,
                         const Callbacks& callbacks);

}  // namespace gnnengine
