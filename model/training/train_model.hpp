// A complete training run, from the data set to the model file.
#pragma once

#include "model/evaluation/validation.hpp"
#include "model/training/communicator.hpp"
#include "model/training/training_options.hpp"

namespace gnnengine {

struct TrainingResult {
  /// False if the training was cancelled. `model` then has the current weights, and `resume` continues the training.
  bool is_finished = false;
  Model model;
  std::filesystem::path model_path;
  /// One entry per field of `model`. Empty without a validation set, after cancellation and on non-root ranks.
  std::vector<OneStepError> validation_errors;
  size_t validation_sample_count = 0;
  /// On the validation runs, or without any on a few training runs. Empty after cancellation and on non-root ranks.
  RolloutErrors rollout_errors = {};
};

using BackendFactory = std::function<std::unique_ptr<Backend>()>;

/// Trains a model, and writes it with its checkpoints, metrics table and loss plot to `options.output_directory`.
/// `open_backend` is called once, after the paths have been checked. Cancellation throws Cancelled before the first
/// step, and afterwards saves a checkpoint and returns. Concurrent calls need different output directories.
TrainingResult train_model(const TrainingOptions& options, const BackendFactory& open_backend,
                           const TrainingCallbacks& callbacks = {},
                           const Communicator& communicator = SingleProcessCommunicator());

}  // namespace gnnengine
