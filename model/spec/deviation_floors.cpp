#include "model/spec/deviation_floors.hpp"

#include <algorithm>
#include <cmath>

namespace gnnengine {
namespace {

/// Minimum standard deviation of a channel's change per step, relative to that of its state.
constexpr float kMinRelativeChangeStd = 1e-5F;

/// If the standard deviation of `column` is at most `threshold` or the round-off of its mean, replaces it by the larger
/// of `scale` and the mean's magnitude. Returns whether it was replaced.
bool replace_round_off(FeatureStatistics& statistics, size_t column, double threshold, double scale) {
  const double magnitude = std::abs(statistics.means[column]);
  if (statistics.stds[column] > std::max({threshold, kFloat32RoundOff * magnitude, 1e-30})) return false;
  scale = std::max(scale, magnitude);
  statistics.stds[column] = scale > 1e-30 ? static_cast<float>(scale) : 1.0F;
  return true;
}

void floor_state_stds(const std::vector<FieldSpec>& fields, Normalisation& normalisation) {
  FeatureStatistics& state = normalisation.state;
  double speed = 0;
  size_t channel = 0;
  for (const FieldSpec& field : fields) {
    double max_std = 0;
    double magnitude = 0;
    for (int component = 0; component < field.components; ++component) {
      const double component_std = state.stds[channel + component];
      max_std = std::max(max_std, component_std);
      magnitude = std::max(magnitude,
                           std::hypot(state.means[channel + component] + field.get_offset(component), component_std));
    }
    if (field.role == Role::velocity) speed = magnitude;
    if (field.role == Role::pressure) magnitude = std::max(magnitude, speed * speed);
    if (field.role == Role::volume_fraction) magnitude = 1;
    // Only velocity gets the vector threshold: the components of other fields, such as species fractions, may differ by
    // many orders of magnitude.
    const double threshold =
        std::max(kFloat64RoundOff * magnitude, field.role == Role::velocity ? kVectorRoundOff * max_std : 0);
    const double scale = max_std > kFloat32RoundOff * magnitude ? max_std : magnitude;
    for (const size_t end = channel + field.components; channel < end; ++channel) {
      const bool is_constant = replace_round_off(state, channel, threshold, scale);
      if (is_constant) normalisation.constant_channels.push_back(static_cast<int>(channel));
      float& change_std = normalisation.change.stds[channel];
      change_std =
          is_constant ? state.stds[channel] : std::max(change_std, kMinRelativeChangeStd * state.stds[channel]);
    }
  }
}

void floor_mesh_stds(int dimensions, Normalisation& normalisation) {
  FeatureStatistics& nodes = normalisation.nodes;
  const double extent = std::ranges::max(std::span(nodes.stds).first(dimensions));
  for (int axis = 0; axis < dimensions; ++axis) replace_round_off(nodes, axis, kVectorRoundOff * extent, extent);
  replace_round_off(nodes, dimensions, kVectorRoundOff, 1);  // The fluid fraction.
  for (size_t column = dimensions + 1; column < nodes.means.size(); ++column) replace_round_off(nodes, column, 0, 0);

  FeatureStatistics& edges = normalisation.edges;
  const double mean_length = edges.means[dimensions];
  for (int axis = 0; axis < dimensions; ++axis)
    replace_round_off(edges, axis, kVectorRoundOff * mean_length, mean_length);
  // Relative variation of the edge lengths in a uniform mesh whose coordinates were written with six digits.
  constexpr double kLengthRoundOff = 1e-3;
  replace_round_off(edges, dimensions, kLengthRoundOff * mean_length, mean_length);
}

}  // namespace

void floor_standard_deviations(Model& model) {
  floor_state_stds(model.fields, model.normalisation);
  floor_mesh_stds(model.mesh_template.domain.dimensions, model.normalisation);
}

}  // namespace gnnengine
