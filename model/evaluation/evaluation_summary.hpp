// Averages the per-frame errors of an evaluation by time step, by run and over all frames.
#pragma once

#include "model/evaluation/evaluator.hpp"

namespace gnnengine {

/// Means over the frames in which a metric is defined.
struct MetricErrors {
  double predicted = NAN;
  double solver = NAN;
  double error = NAN;           ///< Of |predicted - solver|.
  double relative_error = NAN;  ///< Of |predicted / solver - 1|. NaN if `solver` is 0 in every frame.
  double r_squared = NAN;       ///< The coefficient of determination. NaN if `solver` is equal in all frames.
  /// The kIntervalPercentiles of the members' own means. Empty for a single member.
  std::optional<std::array<double, 2>> interval = {};
};

/// One error per PredictionMethod. An entry is empty if the error is unavailable in every frame.
struct MethodErrors : std::array<std::optional<double>, kPredictionMethodNames.size()> {
  std::optional<double> get_error(PredictionMethod method) const { return (*this)[static_cast<size_t>(method)]; }
};

struct FieldErrors {
  std::string name;
  MethodErrors mean_squared_errors = {};             ///< Weighted by volume, and averaged over frames.
  MethodErrors unweighted_mean_squared_errors = {};  ///< Over the solver's nodes, and averaged over frames.
  /// ||prediction - truth|| / ||truth|| over each run's nodes and frames, averaged over runs. Only trees are weighted
  /// by volume. A run whose truth is zero counts as 0 if the prediction is zero too, and is otherwise omitted.
  MethodErrors relative_l2_errors = {};
  EnsembleSums ensemble_sums = {};  ///< Zero for a single member.
};

/// The horizons of cfd_eval.py in DeepMind's MeshGraphNets, in steps.
inline constexpr std::array kHorizonStepCounts{1, 10, 20, 50, 100, 200};

struct HorizonErrors {
  int step_count = 0;
  std::vector<FieldErrors> fields;  ///< Over the steps up to `step_count` of the runs that reach it.
};

struct MetricIndex {
  size_t set;
  size_t metric;  ///< Within the set.
};

struct MeanErrors {
  std::vector<FieldErrors> fields;  ///< Excludes input fields.
  /// Indexed by [set][metric]. Empty if no frame has both a predicted and a ground-truth value.
  std::vector<std::vector<std::optional<MetricErrors>>> metrics;

  const std::optional<MetricErrors>& get_metric(MetricIndex index) const { return metrics[index.set][index.metric]; }
  bool has_metrics(size_t set_index) const;
};

struct StepSummary {
  int step = 0;
  std::optional<double> time;  ///< Empty if the frames at `step` have different times.
  MeanErrors errors;
};

struct FrameErrorSummary : StepSummary {
  /// Indexed by set. Empty unless the set's kind is `ground_truth_only` and one of its metrics is defined.
  std::vector<std::optional<Measurement>> ground_truth_measurements;
};

struct RunErrorSummary {
  std::string name;
  MeanErrors errors;
  std::vector<FrameErrorSummary> frames;
  std::vector<std::string> warnings;
  std::optional<Confidence> confidence;
  std::vector<SampleHistogram> histograms = {};  ///< Indexed by set. Empty unless the set compares a distribution.
};

struct EvaluationSummary {
  bool is_steady = false;  ///< Each run then has one frame, and only the methods `rollout` and `mean_trajectory`.
  std::vector<MetricSetInfo> metric_sets;
  MeanErrors errors;
  std::vector<StepSummary> steps;
  std::vector<RunErrorSummary> runs;
  std::vector<HorizonErrors> horizons;      ///< Those of kHorizonStepCounts that a run reaches.
  std::vector<SampleHistogram> histograms;  ///< Like those of a run.
  int member_count = 1;

  const MetricInfo& get_metric(MetricIndex index) const { return metric_sets[index.set].metrics[index.metric]; }
  /// Returns the metrics of the sets of `kind` that have errors in at least one frame.
  std::vector<MetricIndex> list_compared_metrics(MetricKind kind) const;
};

/// `runs` is the result of evaluate_model with `metric_sets`.
EvaluationSummary summarise_evaluation(const Model& model, const MetricSets& metric_sets,
                                       const std::vector<RunErrors>& runs, int member_count = 1);

}  // namespace gnnengine
