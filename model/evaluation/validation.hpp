// Validation errors on cached trajectories, on the model's meshes. Training uses them to select the best weights.
#pragma once

#include <optional>
#include <vector>

#include "core/runtime/backend.hpp"
#include "model/data/trajectory_cache.hpp"
#include "model/evaluation/field_errors.hpp"

namespace gnnengine {

/// One-step mean squared errors of a field, over the cells without a Dirichlet condition.
struct OneStepError {
  double model = 0;
  double no_change = 0;
};

/// Returns one entry per field of `model`.
std::vector<OneStepError> compute_one_step_errors(Backend& backend, const Model& model,
                                                  const TrajectoryCache& trajectories);

/// ||prediction - truth|| / ||truth|| of a field over a rollout, for the model and for the unchanged initial state.
/// For a field that is only an output, the latter is its mean over the training data.
struct RelativeError {
  double model = 0;
  double no_change = 0;
};

/// Errors averaged over all rollout steps. A rollout starts at each run's first frame and after each gap in its times.
struct RolloutErrors {
  double loss = 0;             ///< Weighted like the training loss.
  std::vector<double> fields;  ///< The volume-weighted mean squared error of each field.
  /// The label and the mean relative error of the metric that MetricSetInfo::is_used_in_validation selects.
  std::string metric_label = {};
  std::optional<double> metric_error = {};
  /// For each field, averaged over the rollouts in which it is not zero throughout. Weighted by volume only on a tree.
  std::vector<RelativeError> relative_errors = {};
  size_t rollout_count = 0;
  /// The run index and the relative error of each rollout, averaged over the fields with their loss weights.
  std::vector<std::pair<int, double>> rollout_errors = {};
};

/// Beyond `max_rollout_count` rollouts, takes an evenly spaced subset.
RolloutErrors compute_rollout_errors(Backend& backend, const Model& model, const TrajectoryCache& trajectories,
                                     size_t max_rollout_count = SIZE_MAX);

}  // namespace gnnengine
