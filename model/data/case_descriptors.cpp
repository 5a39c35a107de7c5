#include "model/data/case_descriptors.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gnnengine {

namespace {

std::vector<size_t> list_state_channels(const Model& model) {
  const std::vector<size_t> field_indices = map_channels_to_fields(model.fields);
  const size_t patch_input_index = model.fields.size() - model.get_patch_inputs().size();
  std::vector<size_t> channels;
  for (size_t channel = 0; channel < field_indices.size(); ++channel) {
    if (field_indices[channel] < patch_input_index && !model.is_output_only(model.fields[field_indices[channel]]))
      channels.push_back(channel);
  }
  return channels;
}

int count_shape_descriptors(int dimensions) { return 1 + 2 * dimensions + dimensions * (dimensions + 1) / 2; }

/// Lengths are in units of the model's domain.
void append_shape_descriptors(const Domain& domain, const ModelMesh& mesh, std::vector<double>& descriptors) {
  double total = 0;
  Point centroid{};
  const auto get_position = [&](size_t node) { return 1 / domain.root_size * (mesh.centre(node) - domain.lower); };
  for (size_t node = 0; node < mesh.size(); ++node) {
    total += mesh.fluid_volume(node);
    centroid = centroid + mesh.fluid_volume(node) * get_position(node);
  }
  centroid = 1 / total * centroid;
  std::array<Point, 3> second_moments{};
  Point third_moments{};
  for (size_t node = 0; node < mesh.size(); ++node) {
    const Point offset = get_position(node) - centroid;
    for (int axis = 0; axis < domain.dimensions; ++axis) {
      const double weighted = mesh.fluid_volume(node) / total * offset[axis];
      second_moments[axis] = second_moments[axis] + weighted * offset;
      third_moments[axis] += weighted * offset[axis] * offset[axis];
    }
  }
  const int cell_dimensions = mesh.is_surface() ? 2 : domain.axisymmetric ? 3 : domain.dimensions;
  // The factor gives a cube's size about the weight of its standard deviations.
  descriptors.push_back(0.3 * std::pow(total, 1.0 / cell_dimensions) / domain.root_size);
  for (int axis = 0; axis < domain.dimensions; ++axis) {
    const double spread = std::sqrt(second_moments[axis][axis]) + 1e-6;
    descriptors.insert(descriptors.end(), {centroid[axis], spread, third_moments[axis] / (spread * spread)});
    for (int other = 0; other < axis; ++other)
      descriptors.push_back(second_moments[axis][other] / (spread + std::sqrt(second_moments[other][other])));
  }
}

double compute_descriptor_variance(const TrainingCases& cases, int col) {
  const size_t case_count = cases.get_case_count();
  double sum = 0;
  double square_sum = 0;
  for (size_t index = 0; index < case_count; ++index) {
    const double value = cases.descriptors[index * cases.descriptor_count + col] - cases.descriptors[col];
    sum += value / static_cast<double>(case_count);
    square_sum += value * value / static_cast<double>(case_count);
  }
  return std::max(square_sum - sum * sum, 0.0);
}

/// Where the training cases are equal, a relative difference of this size counts as one standard deviation.
constexpr double kConstantDescriptorScale = 0.05;

void fit_group_weights(const Model& model, DescriptorGroup group, TrainingCases& cases) {
  const auto [begin, end] = get_descriptor_range(model, group);
  std::vector<double> variances;
  double magnitude = 0;
  for (int col = begin; col < end; ++col) {
    variances.push_back(compute_descriptor_variance(cases, col));
    magnitude = std::max(magnitude, std::abs(cases.descriptors[col]));
  }
  // These groups are dimensionless, and a descriptor that varies little has a small effect.
  if (group == DescriptorGroup::shape || group == DescriptorGroup::state) {
    const double deviation = std::sqrt(std::reduce(variances.begin(), variances.end()));
    cases.weights.resize(end, 1 / (deviation > 1e-6 ? deviation : kConstantDescriptorScale));
    return;
  }
  const double group_size = group == DescriptorGroup::patch_means ? end - begin : 1;
  for (int col = begin; col < end; ++col) {
    const double deviation = std::sqrt(variances[col - begin] * group_size);
    const bool is_varying = deviation > 1e-6 * std::abs(cases.descriptors[col]);
    cases.weights.push_back(1 / (is_varying ? deviation : kConstantDescriptorScale * std::max(magnitude, 1e-30)));
  }
}

}  // namespace

DescriptorRange get_descriptor_range(const Model& model, DescriptorGroup group) {
  const std::array sizes{static_cast<int>(model.config.features.run_values.size()),
                         count_channels(model.get_patch_means()),
                         count_shape_descriptors(model.mesh_template.domain.dimensions),
                         2 * static_cast<int>(list_state_channels(model).size())};
  const int begin = std::reduce(sizes.begin(), sizes.begin() + static_cast<int>(group));
  return {begin, begin + sizes[static_cast<size_t>(group)]};
}

std::vector<double> compute_case_descriptors(const Model& model, const SimulationCase& simulation_case) {
  const ModelMesh& mesh = simulation_case.mesh;
  const size_t channel_count = count_channels(model.fields);
  std::vector<double> descriptors(simulation_case.run_values.begin(), simulation_case.run_values.end());
  std::ranges::copy(
      std::span(simulation_case.initial).first(channel_count).last(count_channels(model.get_patch_means())),
      std::back_inserter(descriptors));
  append_shape_descriptors(model.mesh_template.domain, mesh, descriptors);
  const FeatureStatistics& statistics = model.normalisation.state;
  for (const size_t channel : list_state_channels(model)) {
    double mean = 0;
    double mean_square = 0;
    for (size_t node = 0; node < mesh.size(); ++node) {
      const double value = (simulation_case.initial[node * channel_count + channel] - statistics.means[channel]) /
                           statistics.stds[channel];
      mean += value / static_cast<double>(mesh.size());
      mean_square += value * value / static_cast<double>(mesh.size());
    }
    descriptors.insert(descriptors.end(), {mean, std::sqrt(std::max(mean_square - mean * mean, 0.0))});
  }
  return descriptors;
}

double compute_case_distance(const TrainingCases& cases, std::span<const double> descriptors, size_t omitted_count) {
  require(std::ssize(descriptors) == cases.descriptor_count,
          "the model has {} descriptors of its training cases, expected {}", cases.descriptor_count,
          descriptors.size());
  std::vector<double> distances(cases.get_case_count());
  for (size_t entry = 0; entry < cases.descriptors.size(); ++entry) {
    const size_t col = entry % descriptors.size();
    distances[entry / descriptors.size()] +=
        std::pow(cases.weights[col] * (cases.descriptors[entry] - descriptors[col]), 2);
  }
  std::ranges::sort(distances);
  const auto get_distance = [&](size_t rank) { return std::sqrt(distances[std::min(rank, distances.size() - 1)]); };
  return (get_distance(omitted_count) + get_distance(omitted_count + 1)) / 2;
}

double compute_extrapolation(const TrainingCases& cases, std::span<const double> descriptors) {
  double squared_excess = 0;
  double squared_diagonal = 0;
  for (size_t col = 0; col < descriptors.size(); ++col) {
    Interval range;
    for (size_t entry = col; entry < cases.descriptors.size(); entry += descriptors.size())
      range.extend(cases.descriptors[entry]);
    const double excess = descriptors[col] - std::clamp(descriptors[col], range.min_value, range.max_value);
    squared_excess += std::pow(cases.weights[col] * excess, 2);
    squared_diagonal += std::pow(cases.weights[col] * (range.max_value - range.min_value), 2);
  }
  return std::sqrt(squared_excess / std::max(squared_diagonal, 1.0));
}

TrainingCases fit_training_cases(const Model& model, const TrajectoryCache& trajectories) {
  TrainingCases cases{get_descriptor_range(model, DescriptorGroup::state).end};
  for (size_t run = 0; run < trajectories.runs.size(); ++run)
    std::ranges::copy(compute_case_descriptors(model, *trajectories.get_case(run)),
                      std::back_inserter(cases.descriptors));
  using enum DescriptorGroup;
  for (const DescriptorGroup group : {run_values, patch_means, shape, state}) fit_group_weights(model, group, cases);
  constexpr size_t kMaxSampleCount = 200;
  std::vector<double> spacings;
  for (size_t index = 0; index < cases.get_case_count(); index += ceil_div(cases.get_case_count(), kMaxSampleCount)) {
    const auto descriptors =
        std::span(cases.descriptors).subspan(index * cases.descriptor_count, cases.descriptor_count);
    spacings.push_back(compute_case_distance(cases, descriptors, 1));
  }
  std::ranges::sort(spacings);
  const double median_spacing = spacings[spacings.size() / 2];
  for (double& weight : cases.weights) weight /= median_spacing > 1e-6 ? median_spacing : 1;
  return cases;
}

}  // namespace gnnengine
