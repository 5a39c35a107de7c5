// Loads the runs of a data set onto a model's meshes and time steps.
#pragma once

#include "io/dataset/data_set.hpp"
#include "model/data/trajectory_cache.hpp"

namespace gnnengine {

/// Returns the prefix that identifies `run` in error messages.
std::string format_run_location(const DataSet& data, const RunInfo& run);

SimulationCase make_run_case(const Model& model, const DataSet& data, const RunInfo& run, const Frame& first_frame);

/// Throws if `frame` lacks an output field of `model`, as only the first frame of a run may.
void require_output_fields(const Model& model, const Frame& frame);

/// Returns, for each frame, the number of model time steps since the run's first frame. The values are integers up to
/// the first irregular interval. Stops at a gap of more than kMaxGapSteps. Throws if the run's time step differs from
/// the model's.
std::vector<double> count_steps_to_frames(const Model& model, const DataSet& data, const RunInfo& run);
inline constexpr int kMaxGapSteps = 1000;

/// Loads `runs`, which belong to `data`, or all of its runs if `runs` is empty.
TrajectoryCache load_trajectories(
    const Model& model, const DataSet& data, MemoryBudget budget = {},
    const std::function<void()>& after_each_frame = [] {}, std::span<const RunInfo> runs = {});

/// Data augmentation: appends the reflection of each run if training.mirror is set.
void add_mirror_images(const Model& model, TrajectoryCache& trajectories);

}  // namespace gnnengine
