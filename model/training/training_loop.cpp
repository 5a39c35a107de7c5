#include "model/training/training_loop.hpp"

#include <chrono>

namespace gnnengine {
namespace {

constexpr int kMetricsRowCount = 200;
constexpr double kSecondsBetweenRows = 60;
constexpr double kSecondsBetweenMetricsWrites = 5;
constexpr double kSecondsBetweenCheckpoints = 600;
constexpr int kStepsBetweenChecks = 100;
constexpr int kMaxConsecutiveSkippedSteps = 10;
static_assert(kStepsBetweenChecks + kMaxConsecutiveSkippedSteps < Trainer::kSampleHistoryLength);

/// is_due returns true at most once per period.
class PeriodicTimer {
 public:
  PeriodicTimer(double period_seconds, double start_seconds)
      : period_seconds_(period_seconds), last_due_seconds_(start_seconds) {}

  bool is_due(double seconds) {
    if (seconds - last_due_seconds_ < period_seconds_) return false;
    last_due_seconds_ = seconds;
    return true;
  }

 private:
  double period_seconds_;
  double last_due_seconds_;
};

/// Returns whether a boundary between `interval_count` equal intervals of the training lies in (`previous`, `current`].
bool crosses_interval_boundary(const TrainingProgress& previous, const TrainingProgress& current, int interval_count) {
  return std::floor(current.fraction * interval_count) > std::floor(previous.fraction * interval_count);
}

}  // namespace

TrainingLoop::TrainingLoop(const Context& context, Checkpoint checkpoint)
    : context_(context),
      checkpoint_(std::move(checkpoint)),
      initial_progress_{checkpoint_.trainer.get_step_count(), checkpoint_.seconds,
                        compute_completed_fraction(checkpoint_.trainer.get_step_count(), checkpoint_.seconds)},
      metrics_(checkpoint_.model, std::move(checkpoint_.metrics), checkpoint_.trainer.adam.counters),
      last_status_progress_(initial_progress_),
      last_status_state_(checkpoint_.trainer.adam.counters),
      last_reported_skipped_step_(checkpoint_.trainer.adam.counters.last_skipped_step) {
  checkpoint_.trainer = {};
}

double TrainingLoop::compute_completed_fraction(int64_t step, double seconds) const {
  return std::min(1.0, checkpoint_.minutes > 0
                           ? seconds / (60 * checkpoint_.minutes)
                           : static_cast<double>(step) / checkpoint_.model.config.training.step_count);
}

kernels::AdamState TrainingLoop::fetch_checked_optimiser_state(const TrainingProgress& current) {
  const kernels::AdamState state = context_.trainer.state();
  if (state.last_skipped_step == std::exchange(last_reported_skipped_step_, state.last_skipped_step)) return state;
  const int64_t first_skipped_step = state.last_skipped_step - state.consecutive_skipped_steps + 1;
  const int64_t reported_step = std::max(first_skipped_step, initial_progress_.step + 1);
  require(
      state.consecutive_skipped_steps < kMaxConsecutiveSkippedSteps && (state.steps > 0 || current.fraction < 1),
      "training diverged: the loss or its gradient is not finite from step {} on, first with {}; check those frames, "
      "or lower training.rate",
      first_skipped_step, context_.trainer.describe_samples(reported_step));
  context_.callbacks.log_line("warning: step {} was skipped, as its loss or gradient is not finite with {}",
                              reported_step, context_.trainer.describe_samples(reported_step));
  return state;
}

void TrainingLoop::report_status(const TrainingProgress& current, const kernels::AdamState& state) {
  const TrainingProgress previous = std::exchange(last_status_progress_, current);
  const kernels::AdamState previous_state = std::exchange(last_status_state_, state);
  context_.callbacks.report_status(
      {.step = current.step,
       .loss = compute_mean_loss(previous_state, state),
       .seconds = current.seconds,
       .progress = current.fraction,
       .remaining_seconds = (current.seconds - initial_progress_.seconds) * (1 - current.fraction) /
                            (current.fraction - initial_progress_.fraction),
       .interval = {.step_count = current.step - previous.step,
                    .skipped_step_count = state.skipped_steps - previous_state.skipped_steps,
                    .seconds = current.seconds - previous.seconds}});
}

// The stored loss may come from another validation set, device or engine version.
void TrainingLoop::reevaluate_best_weights() {
  BestWeights& best_weights = checkpoint_.best_weights;
  if (best_weights.weights.empty()) return;
  checkpoint_.model.weights = best_weights.weights;
  best_weights.data_fingerprint = context_.validation_trajectories.fingerprint;
  best_weights.loss =
      compute_rollout_errors(context_.backend, checkpoint_.model, context_.validation_trajectories).loss;
  if (!std::isfinite(best_weights.loss)) best_weights = {};
}

void TrainingLoop::run_validation(const TrainingProgress& current) {
  Model& model = checkpoint_.model;
  model.weights = context_.trainer.weights();
  const RolloutErrors errors = compute_rollout_errors(context_.backend, model, context_.validation_trajectories);
  metrics_.add_validation(errors);
  std::string error_summary;
  for (size_t field_index = 0; field_index < errors.fields.size(); ++field_index) {
    if (model.fields[field_index].role != Role::input)
      error_summary += fmt::format("  {} {:.3e}", model.fields[field_index].name, errors.fields[field_index]);
  }
  if (errors.metric_error)
    error_summary += fmt::format("  {} {:.2f}%", errors.metric_label, 100 * *errors.metric_error);
  const bool is_best = errors.loss < checkpoint_.best_weights.loss;
  context_.callbacks.log_line("step {}  validation{}: loss {:.4f}{}{}", current.step,
                              model.is_steady() ? "" : " rollout", errors.loss, error_summary,
                              is_best ? "  (best)" : "");
  if (is_best) checkpoint_.best_weights = {context_.validation_trajectories.fingerprint, errors.loss, model.weights};
}

void TrainingLoop::save_checkpoint(const TrainingProgress& current) {
  checkpoint_.trainer = context_.trainer.get_checkpoint_state();
  checkpoint_.model.weights = context_.trainer.weights();
  checkpoint_.seconds = current.seconds;
  checkpoint_.metrics = metrics_.rows();
  context_.directory.save(checkpoint_);
  checkpoint_.trainer = {};
}

bool TrainingLoop::run() {
  const TrainingSettings& settings = checkpoint_.model.config.training;
  Trainer& trainer = context_.trainer;
  const bool has_validation = !context_.validation_trajectories.runs.empty();
  const bool has_steps_left = initial_progress_.fraction < 1;
  // The stored best weights may become the result only if they have been compared with the final weights.
  if (has_validation) {
    reevaluate_best_weights();
    if (!has_steps_left && !trainer.has_joined_held_out_runs()) {
      if (!metrics_.ends_at(initial_progress_.step)) metrics_.add_row(initial_progress_, trainer.state());
      run_validation(initial_progress_);
    }
  } else if (!checkpoint_.best_weights.weights.empty() &&
             (has_steps_left || !metrics_.ends_with_validation_at(initial_progress_.step))) {
    context_.callbacks.log_line(
        "without {}, the result is the last weights instead of the best ones of the earlier validation",
        context_.options.names.validation_path);
    checkpoint_.best_weights = {};
  }
  const int checkpoint_interval = context_.options.checkpoint_interval.value_or(0);
  const auto start_time = std::chrono::steady_clock::now();
  PeriodicTimer row_timer(kSecondsBetweenRows, initial_progress_.seconds);
  PeriodicTimer metrics_write_timer(kSecondsBetweenMetricsWrites, initial_progress_.seconds);
  PeriodicTimer check_timer(1, initial_progress_.seconds);
  PeriodicTimer checkpoint_timer(kSecondsBetweenCheckpoints, initial_progress_.seconds);
  TrainingProgress current = initial_progress_;
  for (bool should_stop = !has_steps_left; !should_stop;) {
    trainer.step(compute_completed_fraction(current.step + 1, current.seconds));
    // All ranks must take the same branches, so the elapsed time and the cancellation flag are all-reduced.
    std::array seconds_and_cancellation{
        initial_progress_.seconds +
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count(),
        context_.callbacks.is_cancelled() ? 1.0 : 0.0};
    context_.communicator.all_reduce_max(seconds_and_cancellation);
    const TrainingProgress previous =
        std::exchange(current, {current.step + 1, seconds_and_cancellation[0],
                                compute_completed_fraction(current.step + 1, seconds_and_cancellation[0])});

    should_stop = current.fraction >= 1 || seconds_and_cancellation[1] > 0;
    const bool should_save = should_stop || (checkpoint_interval > 0 ? current.step % checkpoint_interval == 0
                                                                     : checkpoint_timer.is_due(current.seconds));
    const bool is_holding_out = !trainer.has_joined_held_out_runs();
    const bool should_join = is_holding_out && settings.trains_on_held_out_runs() &&
                             current.fraction >= settings.validation_end && current.fraction < 1;
    const bool should_validate =
        has_validation && is_holding_out &&
        (should_join || crosses_interval_boundary(previous, current, settings.validation_count));
    if (should_join) trainer.join_held_out_runs();
    const bool should_add_row = row_timer.is_due(current.seconds) || should_stop || should_validate ||
                                crosses_interval_boundary(previous, current, kMetricsRowCount);
    // Reading the optimiser state synchronises the host with the device.
    if (!check_timer.is_due(current.seconds) && !should_save && !should_add_row && !should_join &&
        current.step % kStepsBetweenChecks != 0)
      continue;
    const kernels::AdamState state = fetch_checked_optimiser_state(current);
    if (context_.communicator.get_layout().is_root_rank()) report_status(current, state);
    if (should_add_row) metrics_.add_row(current, state);
    if (should_validate) run_validation(current);
    if (should_join) context_.callbacks.log_line("step {}  the held-out runs join the training", current.step);
    if (should_save) save_checkpoint(current);
    if (!should_stop && should_add_row && metrics_write_timer.is_due(current.seconds))
      metrics_.write_files(context_.directory);
  }
  const bool is_finished = current.fraction >= 1;
  Model& model = checkpoint_.model;
  const bool selects_best_weights = is_finished && !trainer.has_joined_held_out_runs() && !best_weights().empty();
  model.weights = selects_best_weights ? best_weights() : trainer.weights();
  model.config.training.step_count = static_cast<int>(std::min<int64_t>(current.step, kMaxTrainingStepCount));
  context_.directory.save(model);
  metrics_.write_files(context_.directory);
  return is_finished;
}

}  // namespace gnnengine
