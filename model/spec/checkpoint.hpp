// A checkpoint is a model file that also stores the state needed to resume training. See docs/reference/formats.md.
#pragma once

#include "model/spec/model_file.hpp"

namespace gnnengine {

struct TrainerState {
  AdamSnapshot adam;
  uint64_t request_count = 0;  ///< Number of requests taken from the RolloutSampler.
  std::vector<float> rollout_states = {};
  double first_joined_request = INFINITY;  ///< See RolloutSampler::join_held_out_runs.

  int64_t get_step_count() const { return adam.counters.steps + adam.counters.skipped_steps; }
};

/// The weights with the lowest validation loss so far. Keeping them takes the place of early stopping.
struct BestWeights {
  std::string data_fingerprint = {};
  double loss = INFINITY;
  NamedArrays weights = {};
};

struct Checkpoint {
  Model model;
  TrainerState trainer = {};
  /// Sum of the --init model's weights. 0 without --init, and NaN in checkpoints up to version 0.3.0.
  double init_checksum = NAN;
  double minutes = 0;  ///< Duration of the learning rate schedule; 0 if it spans training.steps.
  double seconds = 0;  ///< Elapsed training time.
  BestWeights best_weights = {};
  std::vector<double> metrics = {};  ///< The rows of metrics.csv; NaN for an empty cell.
};

/// Error messages do not include the path of `file`.
void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& file);
/// Error messages include the path of `file`.
Checkpoint load_checkpoint(const std::filesystem::path& file);

}  // namespace gnnengine
