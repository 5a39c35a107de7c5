#include "model/data/normalisation.hpp"

#include <algorithm>
#include <cmath>

#include "model/data/input_ranges.hpp"
#include "model/data/mesh_features.hpp"
#include "model/data/wall_encoding.hpp"
#include "model/spec/deviation_floors.hpp"

namespace gnnengine {
namespace {

/// Accumulates per-column means and standard deviations, ignoring NaN. Values are shifted by the column's first value
/// to avoid catastrophic cancellation.
class ColumnMoments {
 public:
  void add(std::span<const float> rows, size_t cols) {
    columns_.resize(cols);
    for (size_t row_offset = 0; row_offset < rows.size(); row_offset += cols) {
      for (size_t col = 0; col < cols; ++col) {
        const float value = rows[row_offset + col];
        if (std::isnan(value)) continue;
        Column& column = columns_[col];
        if (column.count++ == 0) column.shift = value;
        column.sum += value - column.shift;
        column.square_sum += (value - column.shift) * (value - column.shift);
      }
    }
  }
  FeatureStatistics compute_statistics(size_t cols) {
    columns_.resize(cols);
    FeatureStatistics result;
    for (const Column& column : columns_) {
      const double count = std::max(column.count, 1.0);
      const double offset = column.sum / count;
      const double mean = column.shift + offset;
      const auto column_std = static_cast<float>(std::sqrt(std::max(0.0, column.square_sum / count - offset * offset)));
      result.means.push_back(static_cast<float>(mean));
      result.stds.push_back(column_std);
    }
    return result;
  }

 private:
  struct Column {
    double count = 0;
    double shift = 0;
    double sum = 0;
    double square_sum = 0;
  };
  std::vector<Column> columns_;
};

FeatureStatistics compute_feature_statistics(const TrajectoryCache& trajectories,
                                             const std::function<Features(const SimulationCase&)>& compute_features) {
  ColumnMoments moments;
  int cols = 0;
  for (size_t run = 0; run < trajectories.runs.size(); ++run) {
    const Features features = compute_features(*trajectories.get_case(run));
    moments.add(features.values, cols = features.cols);
  }
  return moments.compute_statistics(cols);
}

}  // namespace

void fit_normalisation(Model& model, const TrajectoryCache& trajectories) {
  const size_t channel_count = count_channels(model.fields);
  ColumnMoments state_moments;
  ColumnMoments change_moments;
  auto sample = trajectories.samples.begin();
  for (int run = 0; run < std::ssize(trajectories.runs); ++run) {
    const std::shared_ptr<const SimulationCase> simulation_case = trajectories.get_case(run);
    std::vector<float> previous_state;
    for (int frame = 0; frame < std::ssize(trajectories.runs[run].times); ++frame) {
      std::vector<float> state = trajectories.read_states(run, frame);
      if (frame > 0 || !model.is_steady()) state_moments.add(state, channel_count);
      if (sample != trajectories.samples.end() && sample->run == run && sample->frame + 1 == frame) {
        for (size_t entry = 0; entry < state.size(); ++entry)
          previous_state[entry] = kernels::is_unconstrained(simulation_case->dirichlet_values[entry])
                                      ? state[entry] - previous_state[entry]
                                      : NAN;
        change_moments.add(previous_state, channel_count);
        ++sample;
      }
      previous_state = std::move(state);
    }
  }
  Normalisation& result = model.normalisation;
  result = {state_moments.compute_statistics(channel_count), change_moments.compute_statistics(channel_count),
            compute_feature_statistics(
                trajectories,
                [&](const SimulationCase& simulation_case) { return compute_node_features(model, simulation_case); }),
            compute_feature_statistics(trajectories, compute_edge_features)};
  floor_standard_deviations(model);
  // The target change cancels the input noise, so its variance includes the noise variance.
  const std::vector<size_t> field_indices = map_channels_to_fields(model.fields);
  for (size_t channel = 0; channel < channel_count; ++channel) {
    if (model.is_output_only(model.fields[field_indices[channel]])) {
      // An output field has no residual connection, so its change equals its value.
      result.change.means[channel] = result.state.means[channel];
      result.change.stds[channel] = result.state.stds[channel];
      continue;
    }
    const float noise_std =
        model.config.training.get_noise_std(model.fields[field_indices[channel]], result.state.stds[channel]);
    result.change.stds[channel] = std::hypot(result.change.stds[channel], noise_std);
  }
  model.ranges = measure_input_ranges(model, trajectories);
  if (!model.uses_wall_encoding()) return;
  const auto get_mesh = [&](size_t run) {
    const std::shared_ptr<const SimulationCase> simulation_case = trajectories.get_case(run);
    return std::shared_ptr<const ModelMesh>(simulation_case, &simulation_case->mesh);
  };
  model.wall_encoding = fit_wall_encoding({trajectories.runs.size(), get_mesh}, model.config.features.wall_point_count);
}

}  // namespace gnnengine
