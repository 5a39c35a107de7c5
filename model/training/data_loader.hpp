// The data loader: transfers a rank's part of each training batch to its device, from memory or by prefetching from the
// scratch file.
#pragma once

#include <deque>
#include <memory>

#include "model/data/batch.hpp"
#include "model/training/rollout_sampler.hpp"

namespace gnnengine {

/// The sample requests of one training step, and the rank assigned to each. A rollout stays on the same rank if that
/// rank has capacity.
struct BatchAssignment {
  std::vector<SampleRequest> requests;
  std::vector<int> ranks;

  static BatchAssignment sample_batch(RolloutSampler& sampler, int batch_size, int rank_count);
  static int get_local_batch_size(int batch_size, int rank, int rank_count) {
    return (batch_size + rank_count - 1 - rank) / rank_count;
  }
};

class DataLoader {
 public:
  static constexpr size_t kPrefetchDepth = 3;  ///< In batches.

  struct Item {
    SampleRequest request;
    const DeviceCase* simulation_case;
    const float* states;  ///< Device pointer to the sample's frame and the next training.unroll frames.
  };

  /// The states stay on the host if they exceed `resident_bytes`; 0 for a quarter of the free device memory.
  DataLoader(Backend& backend, const Model& model, const TrajectoryCache& trajectories, int rank, int rank_count,
             size_t resident_bytes);
  DataLoader(const DataLoader&) = delete;
  DataLoader& operator=(const DataLoader&) = delete;
  ~DataLoader();

  /// Returns a batch with capacity for this rank's items of any step.
  Batch make_batch() const;
  /// Must be called before the first advance().
  void start(RolloutSampler sampler) { sampler_.emplace(std::move(sampler)); }
  void join_held_out_runs(double first_request) {
    if (sampler_) sampler_->join_held_out_runs(first_request);
  }
  /// Loads the next batch. The previous training step must have been enqueued.
  const BatchAssignment& advance();
  /// This rank's items of the current step.
  std::span<const Item> items() const { return items_; }

 private:
  /// The parts of a sample that were read from the scratch file. Parts that are already in memory are empty.
  struct LoadedSample {
    std::optional<PackedCase> simulation_case;
    std::vector<float> states;
  };
  struct PendingBatch;

  size_t frames_per_sample() const { return model_.config.training.unroll_step_count + 1; }
  LoadedSample load_sample(Sample sample) const;
  void prefetch_batches();
  void upload_states();

  Backend& backend_;
  const Model& model_;
  const TrajectoryCache& trajectories_;
  int rank_;
  int rank_count_;
  std::vector<std::unique_ptr<DeviceCase>> cases_;  ///< Indexed by run; null for streamed cases.
  std::vector<std::vector<int>> row_counts_;
  std::vector<Buffer<float>> resident_states_;
  std::unique_ptr<Prefetcher> prefetcher_;
  std::optional<RolloutSampler> sampler_;
  std::deque<std::unique_ptr<PendingBatch>> pending_batches_;
  BatchAssignment assignment_;
  std::vector<Item> items_;
  std::deque<DeviceCase> streamed_cases_;  ///< Indexed by item. Device memory is reused in each step.
  std::vector<std::vector<float>> streamed_states_;
};

}  // namespace gnnengine
