#include "model/evaluation/validation.hpp"

#include <algorithm>
#include <cmath>

#include "model/evaluation/metric_set.hpp"
#include "model/rollout/predictor.hpp"

namespace gnnengine {
namespace {

class WeightedMean {
 public:
  void add(double value, double weight = 1) {
    sum_ += weight * value;
    weight_ += weight;
  }
  /// Adds the values of `other`, each multiplied by `scale`.
  void merge(const WeightedMean& other, double scale = 1) {
    sum_ += scale * other.sum_;
    weight_ += other.weight_;
  }
  bool empty() const { return weight_ == 0; }
  double value() const { return empty() ? 0 : sum_ / weight_; }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

std::shared_ptr<const SimulationCase> get_case_starting_at(const TrajectoryCache& trajectories, Sample sample) {
  if (sample.frame == 0) return trajectories.get_case(sample.run);
  const auto simulation_case = std::make_shared<SimulationCase>(*trajectories.get_case(sample.run));
  simulation_case->initial = trajectories.read_states(sample.run, sample.frame);
  simulation_case->dirichlet_values = simulation_case->merge_prescribed_values(simulation_case->initial);
  simulation_case->start_time = trajectories.runs[sample.run].times[sample.frame];
  return simulation_case;
}

std::vector<Sample> select_rollout_starts(const TrajectoryCache& trajectories, size_t max_count) {
  std::vector<Sample> starts = trajectories.samples;
  std::erase_if(starts, [](const Sample& sample) { return sample.steps_before > 0; });
  if (starts.size() <= max_count) return starts;
  for (size_t index = 0; index < max_count; ++index)
    starts[index] = starts[(2 * index + 1) * starts.size() / (2 * max_count)];
  starts.resize(max_count);
  return starts;
}

/// Returns the initial state, with the training mean in the channels that the network does not read.
std::vector<float> make_baseline_state(const Model& model, const SimulationCase& simulation_case) {
  const std::vector<kernels::Channel> channels = make_channels(model);
  std::vector<float> state = simulation_case.initial;
  for (size_t entry = 0; entry < state.size(); ++entry) {
    const kernels::Channel& channel = channels[entry % channels.size()];
    if (channel.residual_mask == 0) state[entry] = channel.mean;
  }
  return state;
}

constexpr int kValidationMemberCount = 3;

/// Adds the squared errors of one member, or the CRPS of several, in the units of the training loss.
void add_state_loss(const Model& model, const EnsembleState& members, std::span<const float> ground_truth,
                    std::span<const float> weights, WeightedMean& loss) {
  const std::vector<float>& change_stds = model.normalisation.change.stds;
  const bool is_squared = members.member_count == 1;
  const auto compute_score = [&](size_t entry) {
    if (is_squared) return std::pow(double{members.values[entry] - ground_truth[entry]}, 2);
    std::array<double, kValidationMemberCount> values{};
    for (int member = 0; member < kValidationMemberCount; ++member)
      values[member] = members.values[member * ground_truth.size() + entry];
    std::ranges::sort(values);
    return compute_fair_crps(values, ground_truth[entry]);
  };
  // The device is idle during this loop. Iterating channel by channel keeps the sums in registers.
  for (size_t channel = 0; channel < change_stds.size(); ++channel) {
    WeightedMean score;
    for (size_t entry = channel; entry < ground_truth.size(); entry += change_stds.size())
      score.add(compute_score(entry), weights[entry]);
    loss.merge(score, std::pow(change_stds[channel], is_squared ? -2 : -1));
  }
}

std::shared_ptr<const MetricSet> find_validation_metric_set(const Model& model) {
  for (const auto& set : make_metric_sets(model)) {
    if (set->get_info().is_used_in_validation) return set;
  }
  return nullptr;
}

}  // namespace

std::vector<OneStepError> compute_one_step_errors(Backend& backend, const Model& model,
                                                  const TrajectoryCache& trajectories) {
  Predictor predictor(backend, model);
  const std::vector<size_t> channel_to_field = map_channels_to_fields(model.fields);
  std::vector<std::array<WeightedMean, 2>> means(model.fields.size());
  for (const Sample first_sample : trajectories.samples) {
    if (first_sample.steps_before > 0) continue;
    const Trajectory& run = trajectories.runs[first_sample.run];
    const std::shared_ptr<const SimulationCase> simulation_case = trajectories.get_case(first_sample.run);
    RolloutInput input(model, *simulation_case);
    BatchStepper& stepper = predictor.get_stepper();
    stepper.load(std::array{&input});
    for (int frame_index = first_sample.frame; frame_index < first_sample.frame + first_sample.steps_after;
         ++frame_index) {
      const auto current_state = trajectories.read_states(first_sample.run, frame_index);
      const auto next_state = trajectories.read_states(first_sample.run, frame_index + 1);
      std::vector<float> predicted = current_state;
      stepper.step(predicted, run.times[frame_index], simulation_case->merge_prescribed_values(current_state),
                   simulation_case->merge_prescribed_values(next_state));
      for (size_t entry = 0; entry < next_state.size(); ++entry) {
        if (!kernels::is_unconstrained(simulation_case->dirichlet_values[entry])) continue;
        auto& [model_mse, no_change_mse] = means[channel_to_field[entry % channel_to_field.size()]];
        model_mse.add(std::pow(predicted[entry] - next_state[entry], 2));
        no_change_mse.add(std::pow(current_state[entry] - next_state[entry], 2));
      }
    }
  }
  std::vector<OneStepError> errors;
  errors.reserve(means.size());
  for (const auto& [model_mse, no_change_mse] : means) errors.push_back({model_mse.value(), no_change_mse.value()});
  return errors;
}

RolloutErrors compute_rollout_errors(Backend& backend, const Model& model, const TrajectoryCache& trajectories,
                                     size_t max_rollout_count) {
  Predictor predictor(backend, model);
  const EnsembleOptions ensemble{model.config.network.is_stochastic() ? kValidationMemberCount : 1};
  const std::shared_ptr<const MetricSet> metric_set = find_validation_metric_set(model);
  WeightedMean loss;
  WeightedMean relative_loss;
  WeightedMean metric_error;
  std::vector<std::pair<int, double>> rollout_errors;
  std::vector<DifferenceSums> field_sums(model.fields.size());
  std::vector<std::array<WeightedMean, 2>> relative_errors(model.fields.size());
  const std::vector<Sample> first_samples = select_rollout_starts(trajectories, max_rollout_count);
  for (const Sample first_sample : first_samples) {
    const std::shared_ptr<const SimulationCase> simulation_case = get_case_starting_at(trajectories, first_sample);
    const ModelMesh& mesh = simulation_case->mesh;
    const std::vector<float> weights = compute_loss_weights(model, *simulation_case);
    const std::vector<float> baseline = make_baseline_state(model, *simulation_case);
    std::vector<std::array<DifferenceSums, 2>> run_sums(model.fields.size());
    const std::unique_ptr<Measurer> measurer = metric_set ? metric_set->make_measurer(model, {}, mesh) : nullptr;
    const auto score_state = [&](size_t /*case_index*/, int step, std::span<const float> member_states) {
      const EnsembleState members{member_states, ensemble.member_count};
      const std::vector<float> state = members.compute_mean();
      const auto ground_truth = trajectories.read_states(first_sample.run, first_sample.frame + step);
      add_state_loss(model, members, ground_truth, weights, loss);
      const auto differences = compute_field_differences(model, mesh.view(state), mesh.view(ground_truth));
      const auto baseline_differences = compute_field_differences(model, mesh.view(baseline), mesh.view(ground_truth));
      for (size_t field = 0; field < run_sums.size(); ++field) {
        field_sums[field] += differences[field].by_volume;
        run_sums[field][0] += select_relative_error_sums(model, differences[field]);
        run_sums[field][1] += select_relative_error_sums(model, baseline_differences[field]);
      }
      if (!measurer) return;
      if (const double true_value = measurer->measure(mesh.view(ground_truth)).values[0]; true_value > 0)
        metric_error.add(std::abs(measurer->measure(mesh.view(state)).values[0] / true_value - 1));
    };
    RolloutInput input(model, *simulation_case, ensemble);
    if (simulation_case->has_prescribed_values()) {
      input.get_dirichlet_values = [&](int step) {
        return simulation_case->merge_prescribed_values(
            trajectories.read_states(first_sample.run, first_sample.frame + step));
      };
    }
    predictor.roll_out(std::array{&input}, {1, first_sample.steps_after}, score_state);
    WeightedMean rollout_error;
    for (size_t field = 0; field < run_sums.size(); ++field) {
      if (const auto error = compute_relative_l2_error(run_sums[field][0]);
          error && is_predicted(model.fields[field].role))
        rollout_error.add(*error, model.config.training.get_loss_weight(model.fields[field]));
      for (size_t method = 0; method < run_sums[field].size(); ++method) {
        if (const auto error = compute_relative_l2_error(run_sums[field][method]))
          relative_errors[field][method].add(*error);
      }
    }
    rollout_errors.emplace_back(first_sample.run, rollout_error.value());
    relative_loss.add(rollout_error.value());
  }
  RolloutErrors errors{.loss = (model.config.training.loss == LossKind::relative_l2 ? relative_loss : loss).value(),
                       .rollout_count = first_samples.size(),
                       .rollout_errors = std::move(rollout_errors)};
  for (const auto& [error, no_change_error] : relative_errors)
    errors.relative_errors.push_back({error.value(), no_change_error.value()});
  for (const DifferenceSums& sums : field_sums) errors.fields.push_back(sums.compute_mean_squared_difference());
  if (!metric_error.empty()) {
    errors.metric_label = metric_set->get_info().metrics[0].label;
    errors.metric_error = metric_error.value();
  }
  return errors;
}

}  // namespace gnnengine
