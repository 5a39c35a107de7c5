// The training loop: optimiser steps, validation, metrics and checkpoints.
#pragma once

#include "model/training/communicator.hpp"
#include "model/training/metrics_log.hpp"
#include "model/training/trainer.hpp"
#include "model/training/training_options.hpp"

namespace gnnengine {

class TrainingLoop {
 public:
  struct Context {
    const TrainingOptions& options;
    const TrainingCallbacks& callbacks;
    const Communicator& communicator;
    Backend& backend;
    OutputDirectory& directory;
    Trainer& trainer;
    const TrajectoryCache& validation_trajectories;  ///< Empty without a validation set and on non-root ranks.
  };

  TrainingLoop(const Context& context, Checkpoint checkpoint);

  /// Trains until completion or cancellation, then saves the model. Returns whether training completed.
  bool run();
  const Model& model() const { return checkpoint_.model; }
  /// The weights with the lowest validation loss. Empty without a validation.
  const NamedArrays& best_weights() const { return checkpoint_.best_weights.weights; }

 private:
  double compute_completed_fraction(int64_t step, double seconds) const;
  kernels::AdamState fetch_checked_optimiser_state(const TrainingProgress& current);
  void report_status(const TrainingProgress& current, const kernels::AdamState& state);
  void reevaluate_best_weights();
  void run_validation(const TrainingProgress& current);
  void save_checkpoint(const TrainingProgress& current);

  Context context_;
  Checkpoint checkpoint_;
  TrainingProgress initial_progress_;
  MetricsLog metrics_;
  TrainingProgress last_status_progress_;
  kernels::AdamState last_status_state_;
  int64_t last_reported_skipped_step_;
};

}  // namespace gnnengine
