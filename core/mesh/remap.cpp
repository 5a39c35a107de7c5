#include "core/mesh/remap.hpp"

#include <algorithm>

namespace gnnengine {

RemappedField remap(const Domain& domain, const Cells& source, std::span<const float> source_fluid,
                    std::span<const float> values, const Cells& target) {
  const size_t channel_count = source.empty() ? 0 : values.size() / source.size();
  RemappedField result{std::vector<float>(target.size()), std::vector<float>(target.size() * channel_count)};
  // For each target cell: its fluid volume, followed by the integral of each channel.
  std::vector<double> sums(target.size() * (channel_count + 1));
  for_each_overlap(domain, source, target, [&](size_t source_index, size_t target_index, double overlap_volume) {
    if (source_fluid[source_index] == 0) return;
    const double weight = source_fluid[source_index] * overlap_volume;
    double* cell_sums = &sums[target_index * (channel_count + 1)];
    cell_sums[0] += weight;
    for (size_t channel = 0; channel < channel_count; ++channel)
      cell_sums[1 + channel] += weight * values[source_index * channel_count + channel];
  });
  for (size_t target_index = 0; target_index < target.size(); ++target_index) {
    const double* cell_sums = &sums[target_index * (channel_count + 1)];
    if (cell_sums[0] == 0) continue;
    result.fluid[target_index] = static_cast<float>(cell_sums[0] / domain.volume(target[target_index]));
    for (size_t channel = 0; channel < channel_count; ++channel) {
      result.values[target_index * channel_count + channel] = static_cast<float>(cell_sums[1 + channel] / cell_sums[0]);
    }
  }
  return result;
}

RemappedField remap(const FieldView& source, const Mesh& target) {
  if (!source.mesh.unstructured && !target.unstructured) {
    return remap(target.domain, source.mesh.cells, source.fluid, source.values, target.cells);
  }
  require(source.mesh.has_same_nodes(target), "the mesh changes in time, which is supported only for trees");
  RemappedField result{{source.fluid.begin(), source.fluid.end()}, {source.values.begin(), source.values.end()}};
  for (size_t index = 0; index < result.values.size(); ++index) {
    if (result.fluid[index / source.channel_count()] == 0) result.values[index] = 0;
  }
  return result;
}

}  // namespace gnnengine
