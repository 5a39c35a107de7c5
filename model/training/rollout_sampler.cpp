#include "model/training/rollout_sampler.hpp"

#include <algorithm>

#include "core/base/random.hpp"

namespace gnnengine {

RolloutSampler::RolloutSampler(const TrajectoryCache& trajectories, const TrainingSettings& settings, uint64_t key)
    : trajectories_(trajectories),
      settings_(settings),
      key_(key),
      rollouts_(settings.rollout_fraction > 0 ? std::max(settings.rollout_count, settings.batch_size) : 0) {
  find_eligible_samples(false);
}

void RolloutSampler::find_eligible_samples(bool includes_held_out_runs) {
  eligible_samples_.clear();
  taken_sample_count_ = 0;
  for (size_t index = 0; index < trajectories_.samples.size(); ++index) {
    const Sample& sample = trajectories_.samples[index];
    if (sample.steps_after >= settings_.unroll_step_count &&
        (includes_held_out_runs || !trajectories_.runs[sample.run].is_held_out))
      eligible_samples_.push_back(index);
  }
  require(!eligible_samples_.empty(), "training.unroll is {0}, but no run has {0} consecutive time steps",
          settings_.unroll_step_count);
}

/// Returns a sample index. Each epoch visits every eligible sample once, in an order that depends only on `key_` and
/// the epoch index.
size_t RolloutSampler::take_next_sample() {
  if (taken_sample_count_ % eligible_samples_.size() == 0) {
    epoch_order_ = eligible_samples_;
    shuffle(std::span(epoch_order_), derive_key(key_, taken_sample_count_ / eligible_samples_.size()));
  }
  return epoch_order_[taken_sample_count_++ % eligible_samples_.size()];
}

SampleRequest RolloutSampler::next() {
  const uint64_t sequence_index = request_count_++;
  if (static_cast<double>(sequence_index) == first_joined_request_) find_eligible_samples(true);
  if (static_cast<double>(rollout_request_count_ + 1) >
      settings_.rollout_fraction * static_cast<double>(request_count_)) {
    return {sequence_index, trajectories_.samples[take_next_sample()]};
  }
  const size_t rollout_index = rollout_request_count_++ % rollouts_.size();
  Rollout& rollout = rollouts_[rollout_index];
  const bool continues_rollout = rollout.remaining_step_count >= settings_.unroll_step_count;
  if (!continues_rollout) {
    size_t start_index = take_next_sample();
    // Each rollout first starts at a random frame, so that the rollouts are staggered in time.
    if (settings_.horizon == 0 && rollout.has_started) start_index -= trajectories_.samples[start_index].steps_before;
    const int step_count = trajectories_.samples[start_index].steps_after;
    rollout = {start_index, settings_.horizon > 0 ? std::min(step_count, settings_.horizon) : step_count, true};
  }
  rollout.remaining_step_count -= settings_.unroll_step_count;
  return {
      sequence_index,
      trajectories_.samples[std::exchange(rollout.sample_index, rollout.sample_index + settings_.unroll_step_count)],
      rollout_index, continues_rollout};
}

}  // namespace gnnengine
