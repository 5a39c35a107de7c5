#include "model/evaluation/evaluator.hpp"

#include <cmath>
#include <map>

#include "core/base/tasks.hpp"
#include "core/mesh/remap.hpp"
#include "model/data/input_ranges.hpp"
#include "model/data/trajectory_loading.hpp"
#include "model/evaluation/frame_pipeline.hpp"
#include "model/rollout/predictor.hpp"

namespace gnnengine {
namespace {

/// The mean state over all runs at each step, on a geometry-independent mesh.
class MeanTrajectory {
 public:
  MeanTrajectory(const Model& model, const DataSet& data, const FramePipelineOptions& options)
      : mesh_(model.mesh_template.base.empty() ? Mesh(data.read_frame(data.runs()[0], 0))
                                               : Mesh{model.mesh_template.domain, model.mesh_template.base}),
        channel_count_(count_channels(model.fields)) {
    FrameReader reader(model, data, [&](const Frame& frame) { return is_compatible(frame); });
    struct RemappedFrame : SolverFrame {
      RemappedField remapped = {};
    };
    run_frame_pipeline<RemappedFrame>(reader, options,
                                      {.prepare =
                                           [&](RemappedFrame& item) {
                                             if (item.step > 0) item.remapped = item.ground_truth->remap_to(mesh_);
                                           },
                                       .compute =
                                           [&](RemappedFrame& item) {
                                             if (item.step == 0) return;
                                             std::vector<double>& sums = sums_[item.step];
                                             sums.resize(mesh_.size() * (channel_count_ + 1));
                                             accumulate_state(sums, item.remapped, 1);
                                           }});
  }

  const Mesh& mesh() const { return mesh_; }
  /// An unstructured mesh is compatible only if it has the same nodes as `mesh()`.
  bool is_compatible(const Mesh& other) const { return !other.unstructured || other.has_same_nodes(mesh_); }

  /// Returns the mean at `step` without the frame `excluded` (may be null), or nullopt if no other run has this step.
  std::optional<RemappedField> compute_mean(double step, const GroundTruth* excluded) const {
    if (!sums_.contains(step)) return std::nullopt;
    std::vector<double> sums = sums_.at(step);
    if (excluded != nullptr) accumulate_state(sums, excluded->remap_to(mesh_), -1);
    RemappedField mean{std::vector<float>(mesh_.size()), std::vector<float>(mesh_.size() * channel_count_)};
    bool has_fluid = false;
    for (size_t cell = 0; cell < mesh_.size(); ++cell) {
      constexpr double kMinWeight = 1e-9;
      const double* cell_sums = &sums[cell * (channel_count_ + 1)];
      if (cell_sums[0] < kMinWeight) continue;
      has_fluid = true;
      mean.fluid[cell] = 1;
      for (size_t channel = 0; channel < channel_count_; ++channel) {
        mean.values[cell * channel_count_ + channel] = static_cast<float>(cell_sums[1 + channel] / cell_sums[0]);
      }
    }
    return has_fluid ? std::optional(std::move(mean)) : std::nullopt;
  }

 private:
  void accumulate_state(std::vector<double>& sums, const RemappedField& state, double sign) const {
    for (size_t cell = 0; cell < mesh_.size(); ++cell) {
      double* cell_sums = &sums[cell * (channel_count_ + 1)];
      const double weight = sign * state.fluid[cell];
      cell_sums[0] += weight;
      for (size_t channel = 0; channel < channel_count_; ++channel)
        cell_sums[1 + channel] += weight * state.values[cell * channel_count_ + channel];
    }
  }

  Mesh mesh_;
  size_t channel_count_;
  std::map<double, std::vector<double>> sums_;  ///< By step: [cell, fluid weight and then channel sums].
};

/// `source_frame`, if not null, is the solver frame that `prediction` repeats. It may lack output fields.
std::vector<std::optional<FieldDifference>> compare_available_fields(const Model& model, const FieldView& prediction,
                                                                     const GroundTruth& ground_truth,
                                                                     const Frame* source_frame) {
  std::vector<std::optional<FieldDifference>> differences;
  for (const FieldDifference& sums : compute_field_differences(model, prediction, ground_truth.view())) {
    const FieldSpec& field = model.fields[differences.size()];
    const bool is_missing =
        source_frame != nullptr && field.role == Role::output && source_frame->find(field) == nullptr;
    differences.push_back(is_missing ? std::nullopt : std::optional(sums));
  }
  return differences;
}

/// Data shared by all frames of a run.
struct RunContext {
  std::shared_ptr<const GroundTruth> first_ground_truth;
  SimulationCase simulation_case;
  std::vector<std::unique_ptr<Measurer>> measurers;  ///< One per metric set.
};

/// Returns warnings about frames that have no one-step error, lie between model steps, or are not scored.
std::vector<std::string> describe_irregular_times(const Model& model, const DataSet& data, const RunInfo& run) {
  const std::vector<double> steps = count_steps_to_frames(model, data, run);
  size_t unpaired_count = 0;
  for (size_t index = 1; index < steps.size(); ++index)
    unpaired_count += is_same_time_step(run.times[index] - run.times[index - 1], model.time_step) ? 0 : 1;
  std::vector<std::string> warnings;
  if (unpaired_count > 0) {
    warnings.push_back(
        fmt::format("{} of its {} intervals differ from the time step {:g} and have no one-step error; "
                    "the rollout is interpolated in time for {} frames",
                    unpaired_count, run.times.size() - 1, model.time_step,
                    std::ranges::count_if(steps, [](double step) { return step != std::round(step); })));
  }
  if (steps.size() < run.times.size()) {
    warnings.push_back(
        fmt::format("its {} frames from time {:g} on are not scored, because they follow a gap of more than {} steps",
                    run.times.size() - steps.size(), run.times[steps.size()], kMaxGapSteps));
  }
  return warnings;
}

struct EvaluatedFrame : SolverFrame {
  std::shared_ptr<const RunContext> run = {};
  std::unique_ptr<RolloutInput> input = {};  ///< Set only for a run's first frame.
  std::shared_ptr<const GroundTruth> previous_ground_truth =
      {};  ///< Null unless the previous frame is one step earlier.
  std::vector<float> one_step_state = {};
  std::vector<float> rollout_state = {};
  FrameErrors errors = {};
  std::vector<std::string> warnings = {};  ///< Set only for a run's last frame.
};

/// The stages of the frame pipeline that evaluates a data set.
class Evaluator {
 public:
  Evaluator(Predictor& predictor, const DataSet& data, const MeanTrajectory& mean_trajectory,
            const EvaluationOptions& options, const Callbacks& callbacks)
      : model_(predictor.model()),
        stepper_(predictor.get_stepper()),
        data_(data),
        mean_trajectory_(mean_trajectory),
        options_(options),
        callbacks_(callbacks) {}

  void build_case(EvaluatedFrame& frame) const {
    if (frame.step > 0) return;
    const RunInfo& run = data_.runs()[frame.run_index];
    SimulationCase simulation_case = with_error_context(format_run_location(data_, run), [&] {
      return make_case_from_frame(model_, frame.ground_truth->frame, run.design);
    });
    auto measurers = make_measurers(options_.metric_sets, model_, run.design, simulation_case.mesh);
    frame.input = std::make_unique<RolloutInput>(model_, simulation_case, options_.ensemble);
    frame.run =
        std::make_shared<RunContext>(RunContext{frame.ground_truth, std::move(simulation_case), std::move(measurers)});
  }

  void predict_frame(EvaluatedFrame& frame) {
    const RunInfo& run = data_.runs()[frame.run_index];
    if (frame.step == 0) {
      run_ = frame.run;
      input_check_.emplace(model_).add_case(run_->simulation_case, run.design, static_cast<int>(run.times.size()) - 1);
      with_error_context(format_run_location(data_, run), [&] { input_check_->find_extrapolation(); });
      options_.on_run_start(frame.run_index, run_->simulation_case.mesh);
      stepper_.load(std::array{frame.input.get()});
      frame.input.reset();
      rollout_state_ = repeat_for_members(run_->simulation_case.initial);
      rollout_step_ = 0;
    } else {
      advance_to_frame(frame);
    }
    frame.run = run_;
    previous_ground_truth_ = frame.ground_truth;
    previous_step_ = frame.step;
    if (frame.is_last && input_check_)
      frame.warnings =
          with_error_context(format_run_location(data_, run), [&] { return input_check_->find_extrapolation(); });
  }

  void score_frame(EvaluatedFrame& frame) const {
    if (frame.step == 0) return;
    const GroundTruth& ground_truth = *frame.ground_truth;
    const ModelMesh& mesh = frame.run->simulation_case.mesh;
    with_error_context(format_run_location(data_, data_.runs()[frame.run_index]),
                       [&] { require_static_geometry(frame.run->first_ground_truth->frame, ground_truth.frame); });
    frame.errors.step = static_cast<int>(std::lround(frame.step));
    frame.errors.time = ground_truth.frame.time;
    const auto record_errors = [&](PredictionMethod method, const FieldView& state, const Frame* source = nullptr) {
      frame.errors.differences[static_cast<size_t>(method)] =
          compare_available_fields(model_, state, ground_truth, source);
    };
    if (const GroundTruth* previous = frame.previous_ground_truth.get()) {
      record_errors(PredictionMethod::one_step, mesh.view(view_members(frame.one_step_state).compute_mean()));
      record_errors(PredictionMethod::previous_frame, previous->view(), &previous->frame);
    }
    const EnsembleState members = view_members(frame.rollout_state);
    const std::vector<float> mean_state = members.compute_mean();
    const FieldView rollout = mesh.view(mean_state);
    if (members.member_count > 1)
      frame.errors.ensemble_sums = compute_ensemble_sums(model_, mesh, members, ground_truth.view());
    record_errors(PredictionMethod::rollout, rollout);
    const GroundTruth& first = *frame.run->first_ground_truth;
    if (!model_.is_steady()) record_errors(PredictionMethod::first_frame, first.view(), &first.frame);
    const GroundTruth* excluded = options_.baseline == nullptr ? &ground_truth : nullptr;
    if (const auto mean =
            mean_trajectory_.is_compatible(mesh) ? mean_trajectory_.compute_mean(frame.step, excluded) : std::nullopt)
      record_errors(PredictionMethod::mean_trajectory, {mean_trajectory_.mesh(), mean->fluid, mean->values});
    for (size_t set_index = 0; set_index < options_.metric_sets.size(); ++set_index) {
      const Measurer& measurer = *frame.run->measurers[set_index];
      const bool measures_rollout = options_.metric_sets[set_index]->get_info().kind != MetricKind::ground_truth_only;
      frame.errors.metrics.push_back(
          {measures_rollout ? measure_members(measurer, mesh, members) : std::vector<Measurement>(),
           measurer.measure(ground_truth.view())});
    }
    options_.on_frame(frame.run_index, frame.frame_index - 1, ground_truth.frame.time, rollout, ground_truth.view());
    for (int member = 0; member < members.member_count; ++member) {
      options_.on_member_frame(frame.run_index, frame.frame_index - 1, ground_truth.frame.time, member,
                               mesh.view(members.get_member(member)), ground_truth.view());
    }
  }

  void collect_errors(EvaluatedFrame& frame, std::vector<RunErrors>& runs) const {
    if (frame.step == 0)
      runs.push_back(
          {data_.runs()[frame.run_index].name, {}, {}, estimate_confidence(model_, frame.run->simulation_case)});
    if (frame.step > 0) runs.back().frames.push_back(std::move(frame.errors));
    if (!frame.is_last) return;
    runs.back().warnings = describe_irregular_times(model_, data_, data_.runs()[frame.run_index]);
    std::ranges::move(frame.warnings, std::back_inserter(runs.back().warnings));
    log_run(frame.run_index, runs.back());
    if (runs.back().frames.empty()) runs.pop_back();
  }

 private:
  EnsembleState view_members(std::span<const float> values) const { return {values, options_.ensemble.member_count}; }

  std::vector<float> repeat_for_members(std::span<const float> state) const {
    std::vector<float> values;
    for (int member = 0; member < options_.ensemble.member_count; ++member)
      values.insert(values.end(), state.begin(), state.end());
    return values;
  }

  void log_run(size_t run_index, const RunErrors& run) const {
    callbacks_.log_line("[{}/{}] {}", run_index + 1, data_.runs().size(), run.name);
    if (run.frames.empty()) callbacks_.log_line("warning: {}: the run has no second frame to evaluate", run.name);
    for (const std::string& warning : run.warnings) callbacks_.log_line("warning: {}: {}", run.name, warning);
  }

  /// Sets `frame.one_step_state` and `frame.rollout_state`. Prescribed values are interpolated linearly in time between
  /// frames.
  void advance_to_frame(EvaluatedFrame& frame) {
    const SimulationCase& simulation_case = run_->simulation_case;
    const std::vector<float> previous_state = previous_ground_truth_->remap_to(simulation_case.mesh).values;
    const std::vector<float> state = simulation_case.has_prescribed_values()
                                         ? frame.ground_truth->remap_to(simulation_case.mesh).values
                                         : std::vector<float>();
    const auto get_dirichlet_values = [&](double step) {
      const double weight = std::clamp((step - previous_step_) / (frame.step - previous_step_), 0.0, 1.0);
      return state.empty() ? state
                           : simulation_case.merge_prescribed_values(interpolate_states(previous_state, state, weight));
    };
    if (!state.empty() && input_check_)
      input_check_->add_state(simulation_case.mesh, simulation_case.merge_prescribed_values(state));
    if (!model_.is_steady() &&
        is_same_time_step(frame.ground_truth->frame.time - previous_ground_truth_->frame.time, model_.time_step)) {
      frame.previous_ground_truth = previous_ground_truth_;
      frame.one_step_state = repeat_for_members(previous_state);
      stepper_.seek_noise(rollout_step_);
      stepper_.step(frame.one_step_state, previous_ground_truth_->frame.time, get_dirichlet_values(previous_step_),
                    get_dirichlet_values(frame.step));
    }
    for (; rollout_step_ < frame.step; ++rollout_step_) {
      previous_rollout_state_ = rollout_state_;
      stepper_.seek_noise(rollout_step_);
      stepper_.step(rollout_state_, simulation_case.start_time + rollout_step_ * model_.time_step,
                    get_dirichlet_values(rollout_step_), get_dirichlet_values(rollout_step_ + 1));
    }
    frame.rollout_state = rollout_step_ == frame.step
                              ? rollout_state_
                              : interpolate_states(rollout_state_, previous_rollout_state_, rollout_step_ - frame.step);
  }

  const Model& model_;
  BatchStepper& stepper_;
  const DataSet& data_;
  const MeanTrajectory& mean_trajectory_;
  const EvaluationOptions& options_;
  const Callbacks& callbacks_;

  // Only predict_frame uses these.
  std::shared_ptr<const RunContext> run_;
  std::shared_ptr<const GroundTruth> previous_ground_truth_;
  double previous_step_ = 0;
  std::optional<InputRangeChecker> input_check_;
  std::vector<float> previous_rollout_state_;
  std::vector<float> rollout_state_;
  int rollout_step_ = 0;
};

}  // namespace

std::vector<RunErrors> evaluate_model(Backend& backend, const Model& model, const DataSet& data,
                                      const EvaluationOptions& options, const Callbacks& callbacks) {
  Predictor predictor(backend, model);
  FramePipelineOptions pipeline_options{resolve_thread_count(options.thread_count), true,
                                        [&] { callbacks.throw_if_cancelled(); }};
  const MeanTrajectory mean_trajectory(model, options.baseline != nullptr ? *options.baseline : data, pipeline_options);
  Evaluator evaluator(predictor, data, mean_trajectory, options, callbacks);
  std::vector<RunErrors> runs;
  FrameReader reader(model, data);
  pipeline_options.overlaps_compute = backend.get_properties().is_async;
  run_frame_pipeline<EvaluatedFrame>(reader, pipeline_options,
                                     {[&](EvaluatedFrame& frame) { evaluator.build_case(frame); },
                                      [&](EvaluatedFrame& frame) { evaluator.predict_frame(frame); },
                                      [&](EvaluatedFrame& frame) { evaluator.score_frame(frame); },
                                      [&](EvaluatedFrame& frame) { evaluator.collect_errors(frame, runs); }});
  require(!runs.empty(), "{}: no run has at least two frames", data.path());
  return runs;
}

}  // namespace gnnengine
