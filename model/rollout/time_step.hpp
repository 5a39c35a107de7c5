// Records a time step of a batch's physical state on a tape, for rollouts and for training.
#pragma once

#include "model/rollout/loss_function.hpp"

namespace gnnengine {

/// Records one time step that advances the batch's state in place.
void record_rollout_step(Tape& tape, const Model& model, const Network& network, const Batch& batch);

/// Records `training.unroll` steps from the batch's state, their loss against the target states, and the backward pass.
/// If `training.rollout_share` > 0, also stores the final state in BatchItem::final_state.
void record_training_steps(Tape& tape, const Model& model, const Network& network, const Batch& batch, Loss& loss,
                           const LossFunction& loss_function = MeanSquaredError());

}  // namespace gnnengine
