#include "model/rollout/batch_stepper.hpp"

#include <algorithm>

#include "model/rollout/time_step.hpp"

namespace gnnengine {

RolloutInput::RolloutInput(const Model& model, const SimulationCase& simulation_case, EnsembleOptions ensemble_options)
    : packed_case(build_input_graph(model, simulation_case, LossTables::omitted)),
      initial_state(simulation_case.initial),
      start_time(simulation_case.start_time),
      get_dirichlet_values(simulation_case.get_dirichlet_values),
      ensemble(ensemble_options) {}

std::span<const float> FrameBlock::get_state(size_t case_index, int step) const {
  return std::span(values).subspan((step - steps.first) * case_offsets.back() + case_offsets[case_index],
                                   case_offsets[case_index + 1] - case_offsets[case_index]);
}

BatchStepper::BatchStepper(const Model& model, const Network& network, Parameters& parameters, Capacity capacity)
    : backend_(parameters.backend()),
      model_(model),
      network_(network),
      parameters_(parameters),
      capacity_policy_(capacity) {}

void BatchStepper::reserve_batch(std::span<const std::vector<int>> set_sizes) {
  BatchCapacity required_capacity = BatchCapacity::fit_all(set_sizes);
  if (pass_ && capacity_.contains(required_capacity)) return;
  // Free the old buffers before allocating, to reduce peak memory.
  pass_.reset();
  batch_.reset();
  initial_states_ = {};
  history_ = {};
  if (capacity_policy_ == Capacity::reusable) required_capacity = capacity_.grow_to_contain(required_capacity);
  capacity_ = std::move(required_capacity);
  batch_ = std::make_unique<Batch>(backend_, model_, cases_[0], capacity_);
  initial_states_ = Buffer<float>(backend_, static_cast<size_t>(batch_->node_extent().capacity) * batch_->state().cols);
  auto pass = std::make_unique<ForwardPass>(parameters_,
                                            [&](Tape& tape) { record_rollout_step(tape, model_, network_, *batch_); });
  pass->prepare();
  pass_ = std::move(pass);
  // An asynchronous device buffers several frames in `history_`, which reduces host synchronisations.
  if (!backend_.get_properties().supports_graph_capture) return;
  constexpr size_t kMaxHistoryBytes = size_t{64} << 20;
  const size_t history_bytes = std::min(kMaxHistoryBytes, backend_.get_available_bytes() / 4);
  max_history_frame_count_ = history_bytes / (initial_states_.size() * sizeof(float));
}

void BatchStepper::load(std::span<RolloutInput* const> inputs) {
  std::vector<std::vector<int>> set_sizes;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (index == cases_.size()) cases_.emplace_back(backend_);
    cases_[index].assign(inputs[index]->packed_case, capacity_policy_ == Capacity::reusable);
    set_sizes.insert(set_sizes.end(), inputs[index]->ensemble.member_count, cases_[index].graph().schema().sizes);
  }
  reserve_batch(set_sizes);
  entries_.clear();
  start_times_.clear();
  member_keys_.clear();
  dirichlet_functions_.clear();
  case_offsets_.assign(1, 0);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const RolloutInput& input = *inputs[index];
    size_t offset = case_offsets_.back();
    for (int member = 0; member < input.ensemble.member_count; ++member, offset += input.initial_state.size()) {
      initial_states_.upload(input.initial_state, offset);
      start_times_.push_back(input.start_time - model_.clock_start);
      member_keys_.push_back(derive_key(derive_key(0, input.ensemble.seed), member));
      entries_.push_back(
          {&cases_[index], cases_[index].make_item(initial_states_.data() + offset, start_times_.back())});
    }
    dirichlet_functions_.push_back(input.get_dirichlet_values);
    case_offsets_.push_back(offset);
  }
  batch_->select(entries_);
  batch_->collate();
  current_step_ = 0;
  noise_index_ = 0;
  queued_steps_ = {-1, -1};
}

void BatchStepper::run_step() {
  for (size_t index = 0; index < entries_.size(); ++index)
    entries_[index].item.noise_key = derive_key(member_keys_[index], noise_index_);
  ++noise_index_;
  if (model_.config.network.clock || model_.config.network.is_stochastic()) batch_->select(entries_);
  pass_->run();
}

void BatchStepper::upload_dirichlet_values(size_t case_index, std::span<const float> values) {
  float* table = batch_->graph().table(batch_->schema().dirichlet_values).row(0);
  for (size_t offset = case_offsets_[case_index]; offset < case_offsets_[case_index + 1]; offset += values.size())
    backend_.upload(table + offset, values.data(), values.size_bytes());
}

void BatchStepper::queue_frames(StepRange steps) {
  const int first_step = std::max(steps.first, queued_steps_.last + 1);
  const size_t frame_count = std::clamp<size_t>(max_history_frame_count_, 1, steps.last + 1 - first_step);
  if (frame_count > 1 && history_.size() < frame_count * initial_states_.size())
    history_ = Buffer<float>(backend_, frame_count * initial_states_.size());
  queued_steps_ = {first_step, first_step + static_cast<int>(frame_count) - 1};
  const size_t frame_size = case_offsets_.back();
  for (int step = first_step; step <= queued_steps_.last; ++step) {
    for (; current_step_ < step; ++current_step_) {
      for (size_t index = 0; index < entries_.size(); ++index)
        entries_[index].item.time = static_cast<float>(start_times_[index] + current_step_ * model_.time_step);
      for (size_t index = 0; index < dirichlet_functions_.size(); ++index) {
        if (const auto& get_values = dirichlet_functions_[index])
          upload_dirichlet_values(index, get_values(current_step_ + 1));
      }
      run_step();
    }
    if (frame_count == 1) continue;
    backend_.copy(history_.data() + (step - first_step) * frame_size, batch_->state().data, frame_size * sizeof(float));
  }
}

void BatchStepper::download_frames(FrameBlock& frames) {
  const size_t frame_count = queued_steps_.last + 1 - queued_steps_.first;
  frames.steps = queued_steps_;
  frames.case_offsets = case_offsets_;
  frames.values.resize(frame_count * case_offsets_.back());
  backend_.download(frames.values.data(), frame_count > 1 ? history_.data() : batch_->state().data,
                    frames.values.size() * sizeof(float));
}

void BatchStepper::advance(double time) {
  for (Batch::Entry& entry : entries_) entry.item.time = static_cast<float>(time - model_.clock_start);
  run_step();
}

void BatchStepper::step(std::span<float> state, double time) { step(state, time, {}, {}); }

void BatchStepper::step(std::span<float> state, double time, std::span<const float> dirichlet_before,
                        std::span<const float> dirichlet_after) {
  initial_states_.upload(state);
  if (!dirichlet_before.empty()) upload_dirichlet_values(0, dirichlet_before);
  batch_->collate_state();
  if (!dirichlet_after.empty()) upload_dirichlet_values(0, dirichlet_after);
  advance(time);
  backend_.download(state.data(), batch_->state().data, state.size_bytes());
}

}  // namespace gnnengine
