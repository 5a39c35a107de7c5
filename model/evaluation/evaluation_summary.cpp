#include "model/evaluation/evaluation_summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace gnnengine {
namespace {

struct GroupedFrame {
  const RunErrors* run;
  const FrameErrors* errors;
};
using FrameGroup = std::vector<GroupedFrame>;

/// Returns the mean over the items for which `get_value` returns a value, or nullopt if there are none.
template <class Items, class ValueGetter>
std::optional<double> average_defined_values(const Items& items, const ValueGetter& get_value) {
  double sum = 0;
  int value_count = 0;
  for (const auto& item : items) {
    if (const std::optional<double> value = get_value(item)) {
      sum += *value;
      ++value_count;
    }
  }
  return value_count > 0 ? std::optional(sum / value_count) : std::nullopt;
}

/// The frames of each run must be consecutive in `frames`.
FieldErrors average_field_errors(const Model& model, size_t field, const FrameGroup& frames) {
  FieldErrors errors{model.fields[field].name};
  for (const auto& [run, frame] : frames) {
    if (!frame->ensemble_sums.empty()) errors.ensemble_sums += frame->ensemble_sums[field];
  }
  for (size_t method = 0; method < kPredictionMethodNames.size(); ++method) {
    std::vector<FieldDifference> frame_sums;
    std::vector<DifferenceSums> run_sums;
    const RunErrors* current_run = nullptr;
    for (const auto& [run, frame] : frames) {
      if (frame->differences[method].empty()) continue;
      const std::optional<FieldDifference>& sums = frame->differences[method][field];
      if (!sums) continue;
      frame_sums.push_back(*sums);
      if (std::exchange(current_run, run) != run) run_sums.emplace_back();
      run_sums.back() += select_relative_error_sums(model, *sums);
    }
    errors.mean_squared_errors[method] = average_defined_values(
        frame_sums, [](const FieldDifference& sums) { return sums.by_volume.compute_mean_squared_difference(); });
    errors.unweighted_mean_squared_errors[method] = average_defined_values(
        frame_sums, [](const FieldDifference& sums) { return sums.by_node.compute_mean_squared_difference(); });
    errors.relative_l2_errors[method] = average_defined_values(run_sums, compute_relative_l2_error);
  }
  return errors;
}

std::vector<FieldErrors> average_predicted_fields(const Model& model, const FrameGroup& frames) {
  std::vector<FieldErrors> errors;
  for (size_t field = 0; field < model.fields.size(); ++field) {
    if (model.fields[field].role != Role::input) errors.push_back(average_field_errors(model, field, frames));
  }
  return errors;
}

std::vector<HorizonErrors> summarise_horizons(const Model& model, const FrameGroup& all_frames) {
  std::vector<HorizonErrors> horizons;
  for (const int step_count : kHorizonStepCounts) {
    FrameGroup frames = all_frames;
    std::erase_if(frames, [&](const GroupedFrame& frame) {
      return frame.errors->step > step_count || frame.run->frames.back().step < step_count;
    });
    if (!frames.empty()) horizons.push_back({step_count, average_predicted_fields(model, frames)});
  }
  return horizons;
}

std::optional<std::array<double, 2>> compute_metric_interval(const FrameGroup& frames, size_t set_index,
                                                             size_t metric_index) {
  std::vector<double> means(frames[0].errors->metrics[set_index].members.size());
  if (means.size() < 2) return std::nullopt;
  for (size_t member = 0; member < means.size(); ++member) {
    means[member] =
        average_defined_values(frames, [&](const GroupedFrame& frame) {
          const MeasurementPair& pair = frame.errors->metrics[set_index];
          const double value = pair.members[member].values[metric_index];
          return std::isfinite(value + pair.solver.values[metric_index]) ? std::optional(value) : std::nullopt;
        }).value_or(NAN);
  }
  const MemberStatistics statistics(std::move(means));
  return std::array{statistics.get_percentile(kIntervalPercentiles[0]),
                    statistics.get_percentile(kIntervalPercentiles[1])};
}

std::vector<SampleHistogram> count_samples(std::span<const MetricSetInfo> sets, const FrameGroup& frames) {
  std::vector<SampleHistogram> histograms(sets.size());
  for (size_t set_index = 0; set_index < sets.size(); ++set_index) {
    if (sets[set_index].kind == MetricKind::ground_truth_only) continue;
    for (const auto& [run, frame] : frames) {
      const auto& [members, solver] = frame->metrics[set_index];
      histograms[set_index].add_frame(solver, members, 1.0 / static_cast<double>(frames.size()));
    }
  }
  return histograms;
}

std::optional<MetricErrors> average_metric(const FrameGroup& frames, MetricKind kind, size_t set_index,
                                           size_t metric_index) {
  if (kind == MetricKind::ground_truth_only) return std::nullopt;
  const auto compute_mean = [&](auto accessor) {
    return average_defined_values(frames, [&](const GroupedFrame& frame) {
      const MetricComparison comparison = frame.errors->metrics[set_index].get_comparison(metric_index);
      const double value = std::invoke(accessor, comparison);
      const bool is_defined =
          kind == MetricKind::magnitude ? comparison.solver > 0 : std::isfinite(comparison.error() + value);
      return is_defined ? std::optional(value) : std::nullopt;
    });
  };
  const std::optional<double> solver = compute_mean(&MetricComparison::solver);
  if (!solver) return std::nullopt;
  const auto compute_mean_square = [&](bool is_error) {
    return compute_mean([&](const MetricComparison& comparison) {
             return std::pow(comparison.solver - (is_error ? comparison.predicted : *solver), 2);
           })
        .value_or(NAN);
  };
  const double variance = compute_mean_square(false);
  constexpr double kMinRelativeVariance = 1e-20;
  return MetricErrors{
      compute_mean(&MetricComparison::predicted).value_or(NAN),
      *solver,
      compute_mean(&MetricComparison::error).value_or(NAN),
      compute_mean(&MetricComparison::relative_error).value_or(NAN),
      variance > kMinRelativeVariance * *solver * *solver ? 1 - compute_mean_square(true) / variance : NAN,
      compute_metric_interval(frames, set_index, metric_index)};
}

MeanErrors average_errors(const Model& model, std::span<const MetricSetInfo> sets, const FrameGroup& frames) {
  MeanErrors errors{average_predicted_fields(model, frames), {}};
  errors.metrics.resize(sets.size());
  for (size_t set_index = 0; set_index < sets.size(); ++set_index) {
    for (size_t metric_index = 0; metric_index < sets[set_index].metrics.size(); ++metric_index)
      errors.metrics[set_index].push_back(average_metric(frames, sets[set_index].kind, set_index, metric_index));
  }
  return errors;
}

/// All `frames` have the same step.
StepSummary summarise_step(const Model& model, std::span<const MetricSetInfo> sets, const FrameGroup& frames) {
  const auto [earliest, latest] =
      std::ranges::minmax(frames, {}, [](const GroupedFrame& frame) { return frame.errors->time; });
  const bool has_common_time = latest.errors->time - earliest.errors->time <= model.time_step / 4;
  return {frames[0].errors->step, has_common_time ? std::optional(frames[0].errors->time) : std::nullopt,
          average_errors(model, sets, frames)};
}

FrameErrorSummary summarise_frame(const Model& model, std::span<const MetricSetInfo> sets, const GroupedFrame& frame) {
  FrameErrorSummary summary{summarise_step(model, sets, {frame}), std::vector<std::optional<Measurement>>(sets.size())};
  for (size_t set_index = 0; set_index < sets.size(); ++set_index) {
    const Measurement& measurement = frame.errors->metrics[set_index].solver;
    if (sets[set_index].kind == MetricKind::ground_truth_only &&
        std::ranges::any_of(measurement.values, [](double value) { return !std::isnan(value); }))
      summary.ground_truth_measurements[set_index] = measurement;
  }
  return summary;
}

}  // namespace

bool MeanErrors::has_metrics(size_t set_index) const {
  return std::ranges::any_of(metrics[set_index], [](const auto& metric) { return metric.has_value(); });
}

std::vector<MetricIndex> EvaluationSummary::list_compared_metrics(MetricKind kind) const {
  std::vector<MetricIndex> indices;
  for (size_t set = 0; set < metric_sets.size(); ++set) {
    for (size_t metric = 0; metric < metric_sets[set].metrics.size(); ++metric) {
      if (metric_sets[set].kind == kind && errors.metrics[set][metric]) indices.push_back({set, metric});
    }
  }
  return indices;
}

EvaluationSummary summarise_evaluation(const Model& model, const MetricSets& metric_sets,
                                       const std::vector<RunErrors>& runs, int member_count) {
  EvaluationSummary summary;
  summary.is_steady = model.is_steady();
  summary.member_count = member_count;
  for (const auto& set : metric_sets) summary.metric_sets.push_back(set->get_info());
  FrameGroup all_frames;
  std::map<int, FrameGroup> frames_by_step;
  for (const RunErrors& run : runs) {
    RunErrorSummary& run_summary = summary.runs.emplace_back(
        RunErrorSummary{.name = run.name, .warnings = run.warnings, .confidence = run.confidence});
    FrameGroup run_frames;
    for (const FrameErrors& frame : run.frames) {
      for (FrameGroup* group : {&all_frames, &run_frames, &frames_by_step[frame.step]})
        group->push_back({&run, &frame});
      run_summary.frames.push_back(summarise_frame(model, summary.metric_sets, {&run, &frame}));
    }
    run_summary.errors = average_errors(model, summary.metric_sets, run_frames);
    run_summary.histograms = count_samples(summary.metric_sets, run_frames);
  }
  summary.errors = average_errors(model, summary.metric_sets, all_frames);
  summary.histograms = count_samples(summary.metric_sets, all_frames);
  for (const auto& [step, frames] : frames_by_step)
    summary.steps.push_back(summarise_step(model, summary.metric_sets, frames));
  if (!summary.is_steady) summary.horizons = summarise_horizons(model, all_frames);
  return summary;
}

}  // namespace gnnengine
