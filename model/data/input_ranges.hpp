// Detects extrapolation by comparing a model's inputs with the ranges of its training data.
#pragma once

#include "model/data/trajectory_cache.hpp"

namespace gnnengine {

/// Returns the input ranges over all runs and frames.
InputRanges measure_input_ranges(const Model& model, const TrajectoryCache& trajectories);
/// Returns `model.ranges`, or estimates from the normalisation if it is empty.
InputRanges get_trained_ranges(const Model& model);
/// Returns the trained range of the run value `name`, or an infinite interval if it is unknown.
Interval get_run_value_range(const Model& model, const std::string& name);
void set_run_value_range(Model& model, const std::string& name, const Interval& range);
/// Returns the length of the longest edge of the training surfaces, or 0 for other meshes.
double get_trained_max_edge_length(const Model& model);
/// Returns whether a training run had nodes with `marker`, or true if that is unknown.
bool may_have_marker(const Model& model, Marker marker);

/// Returns a message, keyed by name, for each design parameter outside its shape family's range or its trained range.
std::map<std::string, std::string> find_extrapolated_values(const Model& model, const Design& design);

/// For a rollout that keeps its initial prescribed values because no later ones are available. Returns a warning if
/// those values changed in every training run, and throws if they changed by at least one standard deviation.
std::optional<std::string> check_constant_boundary_values(const Model& model);

/// Accumulates the input ranges of one rollout.
class InputRangeChecker {
 public:
  /// `model` must outlive this object.
  explicit InputRangeChecker(const Model& model) : model_(model) {}

  void add_design(const Design& design);
  void add_mesh(const ModelMesh& mesh, const Design& design);
  /// `state` is [cell, channel]. NaN entries and solid nodes are not read.
  void add_state(const ModelMesh& mesh, std::span<const float> state);
  void add_rollout(double start_time, int step_count);
  /// Calls all of the above, with the initial state of `simulation_case`.
  void add_case(const SimulationCase& simulation_case, const Design& design, int step_count);

  const InputRanges& get_ranges() const { return ranges_; }
  /// Returns a warning for each input outside its trained range. Throws for an input so far outside that it probably
  /// has other units or another meaning.
  std::vector<std::string> find_extrapolation() const;

 private:
  void add_patches(const SimulationCase& simulation_case);

  const Model& model_;
  InputRanges ranges_;
  std::string wall_error_;
};

/// Returns the warnings of InputRangeChecker for each run. Warnings and errors are prefixed with the run name.
std::vector<std::string> find_extrapolation(const Model& model, const TrajectoryCache& trajectories);
/// Extends `model.ranges` and `model.trained_step_count`, for fine-tuning on `trajectories`.
void extend_ranges(Model& model, const TrajectoryCache& trajectories);

}  // namespace gnnengine
