#include "model/training/validation_split.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/data/state_packing.hpp"

namespace gnnengine {

namespace {

std::vector<double> read_run_parameters(const ModelDefinition& model, const DataSet& data, const RunInfo& run,
                                        const Design& names) {
  std::vector<double> values;
  for (const auto& entry : names)
    values.push_back(run.design.contains(entry.first) ? run.design.at(entry.first) : entry.second);
  const std::span<const FieldSpec> means = model.get_patch_means();
  if (means.empty()) return values;
  const std::vector<float> rows = pack_state(data.read_frame(run, run.times.size() / 2), means);
  values.insert(values.end(), rows.begin(), rows.begin() + count_channels(means));
  return values;
}

/// Returns each run's squared distance from the mean of all, with each parameter in units of its range.
std::vector<double> compute_squared_distances(const ModelDefinition& model, const DataSet& data) {
  std::vector<std::vector<double>> parameters;
  for (const RunInfo& run : data.runs())
    parameters.push_back(read_run_parameters(model, data, run, data.runs()[0].design));
  std::vector<double> distances(parameters.size());
  for (size_t col = 0; col < parameters[0].size(); ++col) {
    Interval range;
    double mean = 0;
    for (const std::vector<double>& row : parameters) {
      range.extend(row[col]);
      mean += row[col] / static_cast<double>(parameters.size());
    }
    for (size_t run = 0; run < parameters.size() && range.min_value < range.max_value; ++run)
      distances[run] += std::pow((parameters[run][col] - mean) / (range.max_value - range.min_value), 2);
  }
  return distances;
}

}  // namespace

RunSplit split_runs(const ModelDefinition& model, const DataSet& data) {
  const double fraction = model.config.training.validation_fraction;
  const std::vector<RunInfo>& runs = data.runs();
  if (fraction == 0) return {runs, {}};
  std::vector<size_t> candidates(runs.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  std::erase_if(candidates,
                [&](size_t run) { return !is_same_time_step(estimate_time_step(runs[run].times), model.time_step); });
  require(candidates.size() > 1, "{}: training.validation_share needs at least two runs with several frames",
          data.path());
  const size_t count =
      std::clamp<size_t>(std::lround(fraction * static_cast<double>(candidates.size())), 1, candidates.size() / 2);
  const std::vector<double> distances = compute_squared_distances(model, data);
  std::ranges::stable_sort(candidates, {}, [&](size_t run) { return distances[run]; });
  std::vector<bool> is_held_out(runs.size());
  // Evenly spaced among the nearer half of the candidates.
  for (size_t index = 0; index < count; ++index)
    is_held_out[candidates[index * (candidates.size() / 2) / count]] = true;
  RunSplit split;
  for (size_t run = 0; run < runs.size(); ++run)
    (is_held_out[run] ? split.validation : split.training).push_back(runs[run]);
  return split;
}

}  // namespace gnnengine
