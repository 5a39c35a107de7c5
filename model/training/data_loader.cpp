#include "model/training/data_loader.hpp"

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <future>

namespace gnnengine {

BatchAssignment BatchAssignment::sample_batch(RolloutSampler& sampler, int batch_size, int rank_count) {
  BatchAssignment assignment{{}, std::vector<int>(batch_size, -1)};
  std::vector<int> free_slots(rank_count);
  for (int rank = 0; rank < rank_count; ++rank) free_slots[rank] = get_local_batch_size(batch_size, rank, rank_count);
  for (int& rank : assignment.ranks) {
    const std::optional<size_t> rollout_index = assignment.requests.emplace_back(sampler.next()).rollout_index;
    if (rollout_index && free_slots[*rollout_index % rank_count] > 0)
      --free_slots[rank = static_cast<int>(*rollout_index % rank_count)];
  }
  for (int& rank : assignment.ranks) {
    if (rank < 0) --free_slots[rank = static_cast<int>(std::ranges::max_element(free_slots) - free_slots.begin())];
  }
  return assignment;
}

struct DataLoader::PendingBatch {
  BatchAssignment assignment;
  /// Indexed by request; invalid if there is nothing to read. Each stores its result or its exception.
  std::vector<std::packaged_task<LoadedSample()>> loads;
  /// Created by the first load, so that training on data in memory does not start oneTBB's scheduler.
  std::optional<tbb::task_group> tasks;

  ~PendingBatch() {
    if (tasks) tasks->cancel();
    wait_for_loads();
  }

  /// Unlike task_group::run, enqueue starts a worker thread even on one core, so the read overlaps the training step.
  void enqueue_load(size_t index) {
    if (!tasks) tasks.emplace();
    tbb::this_task_arena::enqueue(tasks->defer([this, index] { loads[index](); }));
  }

  void wait_for_loads() {
    if (tasks) tasks->wait();
  }
};

DataLoader::DataLoader(Backend& backend, const Model& model, const TrajectoryCache& trajectories, int rank,
                       int rank_count, size_t resident_bytes)
    : backend_(backend),
      model_(model),
      trajectories_(trajectories),
      rank_(rank),
      rank_count_(rank_count),
      cases_(trajectories.runs.size()) {
  size_t total_float_count = 0;
  size_t max_state_size = 0;
  for (size_t run = 0; run < cases_.size(); ++run) {
    InputGraph input_graph = build_input_graph(model, *trajectories.get_case(run));
    row_counts_.push_back(input_graph.graph.sizes);
    // Run 0 is always resident, as the prototype of the batch.
    if (run == 0 || trajectories.runs[run].simulation_case)
      cases_[run] = std::make_unique<DeviceCase>(backend, std::move(input_graph));
    total_float_count += trajectories.runs[run].states.size();
    max_state_size = std::max(max_state_size, trajectories.runs[run].state_size);
  }
  prefetcher_ = backend.make_prefetcher(
      sizeof(float) * frames_per_sample() * max_state_size *
      BatchAssignment::get_local_batch_size(model.config.training.batch_size, rank, rank_count));
  const size_t resident_budget = resident_bytes > 0 ? resident_bytes : backend.get_available_bytes() / 4;
  if (!prefetcher_ || trajectories.streamed_bytes() > 0 || total_float_count * sizeof(float) > resident_budget) return;
  prefetcher_.reset();
  for (const Trajectory& run : trajectories.runs) resident_states_.emplace_back(backend, run.states);
}

DataLoader::~DataLoader() = default;

Batch DataLoader::make_batch() const {
  return {backend_, model_, *cases_[0], row_counts_,
          model_.config.training.get_member_count() *
              BatchAssignment::get_local_batch_size(model_.config.training.batch_size, rank_, rank_count_)};
}

DataLoader::LoadedSample DataLoader::load_sample(Sample sample) const {
  LoadedSample loaded;
  if (!trajectories_.runs[sample.run].simulation_case)
    loaded.simulation_case.emplace(build_input_graph(model_, *trajectories_.get_case(sample.run)));
  if (trajectories_.runs[sample.run].states.empty())
    loaded.states = trajectories_.read_states(sample.run, sample.frame, frames_per_sample());
  return loaded;
}

void DataLoader::prefetch_batches() {
  while (sampler_ && pending_batches_.size() < kPrefetchDepth) {
    PendingBatch& batch = *pending_batches_.emplace_back(std::make_unique<PendingBatch>());
    batch.assignment = BatchAssignment::sample_batch(*sampler_, model_.config.training.batch_size, rank_count_);
    batch.loads.resize(batch.assignment.requests.size());
    for (size_t index = 0; index < batch.loads.size(); ++index) {
      const Sample sample = batch.assignment.requests[index].sample;
      const Trajectory& run = trajectories_.runs[sample.run];
      if (batch.assignment.ranks[index] != rank_ || (run.simulation_case && !run.states.empty())) continue;
      batch.loads[index] = std::packaged_task<LoadedSample()>([this, sample] { return load_sample(sample); });
      batch.enqueue_load(index);
    }
  }
}

void DataLoader::upload_states() {
  const auto get_float_count = [&](const Item& item) {
    return frames_per_sample() * trajectories_.runs[item.request.sample.run].state_size;
  };
  auto* const staging_begin = static_cast<float*>(prefetcher_->stage());
  float* staging_end = staging_begin;
  for (const Item& item : items_) staging_end = std::copy_n(item.states, get_float_count(item), staging_end);
  const auto* device_states =
      static_cast<const float*>(prefetcher_->send((staging_end - staging_begin) * sizeof(float)));
  for (Item& item : items_) item.states = std::exchange(device_states, device_states + get_float_count(item));
}

const BatchAssignment& DataLoader::advance() {
  prefetch_batches();
  const std::unique_ptr<PendingBatch> current = std::move(pending_batches_.front());
  pending_batches_.pop_front();
  current->wait_for_loads();
  assignment_ = std::move(current->assignment);
  items_.clear();
  streamed_states_.clear();
  for (size_t index = 0; index < current->loads.size(); ++index) {
    if (assignment_.ranks[index] != rank_) continue;
    const Sample sample = assignment_.requests[index].sample;
    const Trajectory& run = trajectories_.runs[sample.run];
    LoadedSample loaded = current->loads[index].valid() ? current->loads[index].get_future().get() : LoadedSample{};
    Item& item = items_.emplace_back(Item{assignment_.requests[index], nullptr, nullptr});
    if (const DeviceCase* resident = cases_[sample.run].get()) {
      item.simulation_case = resident;
    } else if (loaded.simulation_case) {
      while (streamed_cases_.size() < items_.size()) streamed_cases_.emplace_back(backend_);
      DeviceCase& streamed = streamed_cases_[items_.size() - 1];
      streamed.assign(*loaded.simulation_case, true);
      item.simulation_case = &streamed;
    }
    if (run.states.empty()) {
      item.states = streamed_states_.emplace_back(std::move(loaded.states)).data();
    } else {
      const float* run_states = resident_states_.empty() ? run.states.data() : resident_states_[sample.run].data();
      item.states = run_states + sample.frame * run.state_size;
    }
  }
  if (prefetcher_) upload_states();
  return assignment_;
}

}  // namespace gnnengine
