// Time-steps batches of simulation cases. Device memory, the program and captured CUDA graphs are reused across
// batches.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "model/data/batch.hpp"
#include "model/network/passes.hpp"
#include "model/rollout/ensemble.hpp"

namespace gnnengine {

/// The host data that a rollout uploads. Construction does not use the device, so it can run on any thread.
struct RolloutInput {
  RolloutInput(const Model& model, const SimulationCase& simulation_case, EnsembleOptions ensemble_options = {});

  PackedCase packed_case;
  std::vector<float> initial_state;
  double start_time;
  DirichletValuesFunction get_dirichlet_values;
  EnsembleOptions ensemble;  ///< Each member is an item of the batch.
};

/// The inclusive range of steps whose states are downloaded. Step 0 is the initial state.
struct StepRange {
  int first = 0;
  int last = 0;
};

/// A host copy of a batch's states at consecutive steps.
struct FrameBlock {
  StepRange steps;
  std::vector<size_t> case_offsets;  ///< Offset of each case within one step's values, followed by their size.
  std::vector<float> values;

  /// Returns the state of case `case_index` at `step` as [member, cell, channel].
  std::span<const float> get_state(size_t case_index, int step) const;
};

/// `model`, `network` and `parameters` must outlive the stepper.
class BatchStepper {
 public:
  enum class Capacity : uint8_t {
    exact,     ///< Sized for one batch, so its matrices have no padding rows.
    reusable,  ///< Has headroom, so a later batch of similar size needs no allocation or graph capture.
  };

  BatchStepper(const Model& model, const Network& network, Parameters& parameters, Capacity capacity);

  /// Replaces the batch and resets its state to step 0. `inputs` may be destroyed afterwards.
  void load(std::span<RolloutInput* const> inputs);
  const Batch& batch() const { return *batch_; }

  /// Enqueues the time steps through the end of the next frame block of `steps`, without synchronising.
  void queue_frames(StepRange steps);
  /// Waits for the enqueued block and downloads it. The rollout is complete when `frames.steps.last` equals the
  /// `steps.last` passed to `queue_frames`.
  void download_frames(FrameBlock& frames);

  /// Makes the next step draw the noise of the step after `step_count` others.
  void seek_noise(uint64_t step_count) { noise_index_ = step_count; }
  /// Enqueues one time step of the batch's state, starting at `time`.
  void advance(double time);
  /// Advances `state` ([member, cell, channel], at `time`) by one step in place. The batch must have exactly one case.
  void step(std::span<float> state, double time);
  /// Also sets the Dirichlet values at the start and end of the step. Both have the layout of
  /// SimulationCase::dirichlet_values.
  void step(std::span<float> state, double time, std::span<const float> dirichlet_before,
            std::span<const float> dirichlet_after);

 private:
  void reserve_batch(std::span<const std::vector<int>> set_sizes);
  void run_step();
  void upload_dirichlet_values(size_t case_index, std::span<const float> values);

  Backend& backend_;
  const Model& model_;
  const Network& network_;
  Parameters& parameters_;
  Capacity capacity_policy_;

  BatchCapacity capacity_;
  std::deque<DeviceCase> cases_;
  std::unique_ptr<Batch> batch_;
  std::unique_ptr<ForwardPass> pass_;
  Buffer<float> initial_states_;
  Buffer<float> history_;
  size_t max_history_frame_count_ = 1;

  std::vector<Batch::Entry> entries_;
  /// By entry. The times are relative to Model::clock_start.
  std::vector<double> start_times_;
  std::vector<uint64_t> member_keys_;
  uint64_t noise_index_ = 0;  ///< The number of steps since load().
  std::vector<DirichletValuesFunction> dirichlet_functions_;
  std::vector<size_t> case_offsets_;
  int current_step_ = 0;
  StepRange queued_steps_;
};

}  // namespace gnnengine
