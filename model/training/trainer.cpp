#include "model/training/trainer.hpp"

#include <algorithm>

#include "core/base/random.hpp"
#include "model/rollout/time_step.hpp"

namespace gnnengine {
namespace {

enum RandomStream : uint8_t { kWeightStream, kSamplingStream, kNoiseStream };

kernels::AdamSettings make_adam_settings(const TrainingSettings& training) {
  return {.weight_decay = static_cast<float>(training.weight_decay),
          .clip_norm = static_cast<float>(training.clip_norm),
          .averaged_fraction = static_cast<float>(training.averaged_fraction),
          .muon = training.optimiser == Optimiser::muon};
}

}  // namespace

Trainer::Trainer(Backend& backend, const Model& model, const TrajectoryCache& trajectories,
                 const TrainerOptions& options)
    : backend_(backend),
      model_(model),
      trajectories_(trajectories),
      seed_(options.seed),
      process_group_(options.process_group),
      network_(model.get_network_config()),
      parameters_(backend, network_.parameters(),
                  model.weights.empty() ? make_initial_values(network_.parameters(), derive_key(seed_, kWeightStream))
                                        : model.weights),
      adam_(parameters_, make_adam_settings(model.config.training), process_group_),
      loader_(backend, model, trajectories, rank(), process_group_ != nullptr ? process_group_->size() : 1,
              options.resident_bytes),
      batch_(loader_.make_batch()) {
  RolloutSampler sampler(trajectories, model.config.training, derive_key(seed_, kSamplingStream));
  rollout_states_ = Buffer<float>::zeros(backend, sampler.rollout_count() * get_rollout_state_size());
  rollout_owners_.assign(sampler.rollout_count(), kAllRanks);
  if (const TrainerState* state = options.resume_state) {
    require(state->rollout_states.size() == rollout_states_.size(),
            "training.batch cannot change on resume if it exceeds training.rollouts");
    adam_.restore(state->adam);
    rollout_states_.upload(state->rollout_states);
    step_count_ = state->get_step_count();
    sampler.join_held_out_runs(first_joined_request_ = state->first_joined_request);
    // The sampler's state is determined by the seed and the sample count, so replaying the samples restores it.
    for (; sample_count_ < state->request_count; ++sample_count_) sampler.next();
  }
  loader_.start(std::move(sampler));
  const auto memory_budget = static_cast<size_t>(model.config.training.memory_gib * (1 << 30));
  training_step_ = std::make_unique<TrainingStep>(
      parameters_, &adam_,
      [&](Tape& tape, Loss& loss) {
        record_training_steps(tape, model, network_, batch_, loss, *make_loss_function(model));
      },
      PassOptions{
          .prologue = [this] { batch_.collate(); }, .memory_budget = memory_budget, .process_group = process_group_});
}

void Trainer::broadcast_rollout_state(size_t rollout_index) {
  const int owner_rank = std::exchange(rollout_owners_[rollout_index], kAllRanks);
  if (process_group_ == nullptr || owner_rank == kAllRanks) return;
  if (owner_rank != rank()) backend_.zero(get_rollout_state(rollout_index), get_rollout_state_size() * sizeof(float));
  process_group_->all_reduce_sum(get_rollout_state(rollout_index), get_rollout_state_size());
}

void Trainer::step(double progress) {
  const auto& [requests, ranks] = loader_.advance();
  sample_count_ += requests.size();
  recent_requests_[++step_count_ % kSampleHistoryLength] = requests;
  for (size_t index = 0; index < requests.size(); ++index) {
    const std::optional<size_t> rollout_index = requests[index].rollout_index;
    if (!rollout_index) continue;
    if (requests[index].continues_rollout && rollout_owners_[*rollout_index] != ranks[index])
      broadcast_rollout_state(*rollout_index);
    rollout_owners_[*rollout_index] = ranks[index];
  }
  entries_.clear();
  for (const auto& [request, simulation_case, target_states] : loader_.items()) {
    const std::optional<size_t> rollout_index = request.rollout_index;
    float* member_states = rollout_index ? get_rollout_state(*rollout_index) : nullptr;
    for (int member = 0; member < get_member_count(); ++member) {
      // Each member continues its own rollout, so the score does not penalise the persistence of its random details.
      float* rollout_state = member_states != nullptr ? member_states + member * get_state_size() : nullptr;
      kernels::BatchItem item = simulation_case->make_item(
          request.continues_rollout ? rollout_state : target_states,
          trajectories_.runs[request.sample.run].times[request.sample.frame] - model_.clock_start);
      item.target_states = target_states;
      item.final_state = rollout_state;
      item.noise_key =
          derive_key(derive_key(seed_, kNoiseStream), request.sequence_index * get_member_count() + member);
      entries_.push_back({simulation_case, item});
    }
  }
  batch_.select(entries_);
  adam_.set_learning_rate(model_.config.training.learning_rate.evaluate(progress));
  training_step_->run();
}

void Trainer::join_held_out_runs() {
  first_joined_request_ =
      static_cast<double>(sample_count_ + DataLoader::kPrefetchDepth * model_.config.training.batch_size);
  loader_.join_held_out_runs(first_joined_request_);
}

TrainerState Trainer::get_checkpoint_state() {
  for (size_t rollout_index = 0; rollout_index < rollout_owners_.size(); ++rollout_index)
    broadcast_rollout_state(rollout_index);
  return {adam_.create_snapshot(), sample_count_, rollout_states_.to_vector(), first_joined_request_};
}

std::string Trainer::describe_samples(int64_t step) const {
  std::vector<std::string> descriptions;
  for (const SampleRequest& request : recent_requests_[step % kSampleHistoryLength]) {
    const Trajectory& run = trajectories_.runs[request.sample.run];
    descriptions.push_back(fmt::format("run {} at time {:g}", run.name, run.times[request.sample.frame]));
  }
  return fmt::format("{}", fmt::join(descriptions, ", "));
}

}  // namespace gnnengine
