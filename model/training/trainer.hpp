#pragma once

#include <memory>
#include <vector>

#include "model/network/passes.hpp"
#include "model/spec/checkpoint.hpp"
#include "model/training/data_loader.hpp"

namespace gnnengine {

struct TrainerOptions {
  uint64_t seed = 0;
  /// Device memory budget for trajectory states; the remainder stays on the host and is prefetched. 0 selects a quarter
  /// of the free device memory.
  size_t resident_bytes = 0;
  /// Null for single-process training. Otherwise `training.batch` is split across the ranks (data parallelism), and all
  /// ranks must make the same calls.
  ProcessGroup* process_group = nullptr;
  const TrainerState* resume_state = nullptr;
};

/// `model` and `trajectories` must outlive the trainer.
class Trainer {
 public:
  /// Number of recent steps whose samples `describe_samples` can report.
  static constexpr int kSampleHistoryLength = 256;

  /// Initialises the parameters from `model.weights`, or randomly if that is empty.
  Trainer(Backend& backend, const Model& model, const TrajectoryCache& trajectories, const TrainerOptions& options);

  /// Enqueues one training step. `progress`, in [0, 1], selects the learning rate from the schedule.
  void step(double progress);

  /// Adds the held-out runs to the training, after the batches that may have been prefetched.
  void join_held_out_runs();
  bool has_joined_held_out_runs() const { return std::isfinite(first_joined_request_); }

  /// These four functions synchronise with the device.
  kernels::AdamState state() const { return adam_.state(); }
  NamedArrays weights() const { return adam_.get_averaged_values(); }
  NamedArrays gradients() const { return parameters_.gradients(); }
  TrainerState get_checkpoint_state();

  const TrainingStep& training_step() const { return *training_step_; }
  /// Lists the samples of a recent `step` (1-based), for example "run a at time 0.5".
  std::string describe_samples(int64_t step) const;

 private:
  static constexpr int kAllRanks = -1;

  int rank() const { return process_group_ != nullptr ? process_group_->rank() : 0; }
  int get_member_count() const { return model_.config.training.get_member_count(); }
  size_t get_state_size() const { return static_cast<size_t>(batch_.max_node_count()) * batch_.state().cols; }
  size_t get_rollout_state_size() const { return get_member_count() * get_state_size(); }
  float* get_rollout_state(size_t rollout_index) const {
    return rollout_states_.data() + rollout_index * get_rollout_state_size();
  }
  void broadcast_rollout_state(size_t rollout_index);

  Backend& backend_;
  const Model& model_;
  const TrajectoryCache& trajectories_;
  uint64_t seed_;
  ProcessGroup* process_group_;
  Network network_;
  Parameters parameters_;
  Adam adam_;
  DataLoader loader_;
  Batch batch_;
  std::unique_ptr<TrainingStep> training_step_;
  std::vector<Batch::Entry> entries_;
  Buffer<float> rollout_states_;
  std::vector<int> rollout_owners_;  ///< The rank that holds each rollout's current state, or kAllRanks.
  double first_joined_request_ = INFINITY;
  uint64_t sample_count_ = 0;
  int64_t step_count_ = 0;
  std::vector<std::vector<SampleRequest>> recent_requests_{kSampleHistoryLength};
};

}  // namespace gnnengine
