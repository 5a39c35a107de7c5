// Evaluates a model against the solver's frames, on the solver's cells, together with model-free baselines.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "core/base/callbacks.hpp"
#include "core/runtime/backend.hpp"
#include "io/dataset/data_set.hpp"
#include "model/data/confidence.hpp"
#include "model/evaluation/ensemble_scores.hpp"
#include "model/evaluation/field_errors.hpp"
#include "model/evaluation/metric_set.hpp"

namespace gnnengine {

enum class PredictionMethod : uint8_t { one_step, previous_frame, rollout, first_frame, mean_trajectory };
inline constexpr std::array<std::string_view, 5> kPredictionMethodNames{"one_step", "one_step_no_change", "rollout",
                                                                        "rollout_no_change", "mean_trajectory"};

struct MetricComparison {
  double predicted = 0;
  double solver = 0;

  double error() const { return std::abs(predicted - solver); }
  double relative_error() const { return std::abs(predicted / solver - 1); }
};

/// The measurements of one metric set in one frame.
struct MeasurementPair {
  std::vector<Measurement> members;  ///< Of the rollout. Empty if the set's kind is `ground_truth_only`.
  Measurement solver;

  MetricComparison get_comparison(size_t metric_index) const {
    return {compute_member_statistics(members, metric_index).mean, solver.values.at(metric_index)};
  }
};

struct FrameErrors {
  int step = 0;  ///< Model time steps since the run's first frame, rounded to the nearest integer.
  double time = 0;
  /// Indexed by [PredictionMethod][field], and summed over a field's components. Empty if the method is unavailable.
  /// An entry is nullopt if the method repeats a frame that lacks the field.
  std::array<std::vector<std::optional<FieldDifference>>, kPredictionMethodNames.size()> differences;
  std::vector<MeasurementPair> metrics;          ///< One per EvaluationOptions::metric_sets.
  std::vector<EnsembleSums> ensemble_sums = {};  ///< Of the rollout, by field. Empty for a single member.
};

struct RunErrors {
  std::string name;
  std::vector<FrameErrors> frames;  ///< Excludes the run's first frame.
  std::vector<std::string> warnings = {};
  std::optional<Confidence> confidence = {};
};

struct EvaluationOptions {
  MetricSets metric_sets = {};  ///< Usually make_metric_sets(model).
  /// The data set of the mean trajectory. If null, it is computed from the other evaluated runs (leave-one-out).
  const DataSet* baseline = nullptr;
  int thread_count = 0;  ///< 0 selects the OpenMP default. The results are independent of it.
  /// Called on the calling thread. `run_index` is the run's index in the data set.
  std::function<void(size_t run_index, const ModelMesh&)> on_run_start = [](size_t, const ModelMesh&) {};
  /// Called on any thread, concurrently for several frames. `frame_index` indexes RunErrors::frames.
  std::function<void(size_t run_index, size_t frame_index, double time, const FieldView& rollout,
                     const FieldView& ground_truth)>
      on_frame = [](size_t, size_t, double, const FieldView&, const FieldView&) {};
  /// With several members, the errors and the rollout of `on_frame` are those of their mean.
  EnsembleOptions ensemble = {};
  /// Like `on_frame`, for each member.
  std::function<void(size_t run_index, size_t frame_index, double time, int member, const FieldView& rollout,
                     const FieldView& ground_truth)>
      on_member_frame = [](size_t, size_t, double, int, const FieldView&, const FieldView&) {};
};

/// Returns the errors of each run in `data` that has at least two frames. Logs each completed run and its warnings.
std::vector<RunErrors> evaluate_model(Backend& backend, const Model& model, const DataSet& data,
                                      const EvaluationOptions& options, const Callbacks& callbacks = {});

}  // namespace gnnengine
