#include "core/mesh/field_view.hpp"

#include <algorithm>

namespace gnnengine {

std::vector<FieldDifference> compute_channel_differences(const FieldView& prediction, const FieldView& target,
                                                         std::span<const double> offsets) {
  const Mesh& mesh = target.mesh;
  const size_t channel_count = target.channel_count();
  std::vector<FieldDifference> sums(channel_count);
  const auto accumulate_overlap = [&](size_t prediction_index, size_t target_index, double overlap_volume) {
    const double volume = target.fluid[target_index] * overlap_volume;
    const bool is_whole_node =
        mesh.unstructured || prediction.mesh.cells[prediction_index].level <= mesh.cells[target_index].level;
    const double node_fraction = is_whole_node ? 1 : overlap_volume / mesh.volume(target_index);
    for (size_t channel = 0; channel < channel_count; ++channel) {
      const float target_value = target.values[target_index * channel_count + channel];
      const double difference = prediction.values[prediction_index * channel_count + channel] - target_value;
      const double value = target_value + (offsets.empty() ? 0 : offsets[channel]);
      sums[channel].by_volume += {volume, volume * difference * difference, volume * value * value};
      sums[channel].by_node += {node_fraction, node_fraction * difference * difference, node_fraction * value * value};
    }
  };
  for_each_fluid_overlap(prediction, target, accumulate_overlap);
  return sums;
}

}  // namespace gnnengine
