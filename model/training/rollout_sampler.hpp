// Samples the training inputs: ground-truth frames, and states reached by the model's own rollouts.
#pragma once

#include <optional>
#include <vector>

#include <cmath>
#include "model/data/trajectory_cache.hpp"

namespace gnnengine {

struct SampleRequest {
  uint64_t sequence_index;  ///< Position in the sampler's sequence of requests.
  Sample sample;
  std::optional<size_t> rollout_index;  ///< The rollout that stores the predicted state.
  bool continues_rollout = false;       ///< Whether the input is that rollout's state instead of the ground truth.
};

/// Rollouts advance round-robin, by one request each, so reaching a rollout state costs no extra forward pass.
class RolloutSampler {
 public:
  RolloutSampler(const TrajectoryCache& trajectories, const TrainingSettings& settings, uint64_t key);

  size_t rollout_count() const { return rollouts_.size(); }
  /// The requests from the sequence index `first_request` on also sample the held-out runs.
  void join_held_out_runs(double first_request) { first_joined_request_ = first_request; }
  SampleRequest next();

 private:
  struct Rollout {
    size_t sample_index = 0;
    int remaining_step_count = 0;
    bool has_started = false;
  };

  void find_eligible_samples(bool includes_held_out_runs);
  size_t take_next_sample();

  const TrajectoryCache& trajectories_;
  TrainingSettings settings_;
  uint64_t key_;
  std::vector<size_t> eligible_samples_;  ///< Samples followed by at least training.unroll steps.
  std::vector<size_t> epoch_order_;
  std::vector<Rollout> rollouts_;
  double first_joined_request_ = INFINITY;
  uint64_t request_count_ = 0;
  uint64_t taken_sample_count_ = 0;
  uint64_t rollout_request_count_ = 0;
};

}  // namespace gnnengine
