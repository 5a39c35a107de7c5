#pragma once

#include <span>
#include <vector>

#include "core/base/error.hpp"
#include "core/mesh/mesh.hpp"

namespace gnnengine {

/// A non-owning view of [node, channel] values on a mesh. Values of nodes with a zero fluid fraction are never read.
struct FieldView {
  const Mesh& mesh;
  std::span<const float> fluid;
  std::span<const float> values;

  size_t channel_count() const { return values.size() / mesh.size(); }
};

/// Calls `visit(prediction_node, target_node, volume)` for each overlap of two nodes with fluid. Unstructured meshes
/// must be identical.
template <class Visit>
void for_each_fluid_overlap(const FieldView& prediction, const FieldView& target, const Visit& visit) {
  const Mesh& mesh = target.mesh;
  const auto visit_fluid = [&](size_t prediction_node, size_t target_node, double volume) {
    if (prediction.fluid[prediction_node] != 0 && target.fluid[target_node] != 0)
      visit(prediction_node, target_node, volume);
  };
  if (mesh.unstructured) {
    require(mesh.has_same_nodes(prediction.mesh), "the mesh changes in time, which is supported only for trees");
    for (size_t node = 0; node < mesh.size(); ++node) visit_fluid(node, node, mesh.volume(node));
  } else {
    for_each_overlap(mesh.domain, prediction.mesh.cells, mesh.cells, visit_fluid);
  }
}

/// Weighted sums that compare a prediction with its target.
struct DifferenceSums {
  double weight = 0;
  double squared_difference = 0;
  double squared_target = 0;

  double compute_mean_squared_difference() const { return squared_difference / weight; }
  DifferenceSums& operator+=(const DifferenceSums& other) {
    weight += other.weight;
    squared_difference += other.squared_difference;
    squared_target += other.squared_target;
    return *this;
  }

  friend bool operator==(const DifferenceSums&, const DifferenceSums&) = default;
};

struct FieldDifference {
  DifferenceSums by_volume;  ///< Weighted by the target's fluid volume.
  DifferenceSums by_node;    ///< Each node of the target has the weight 1.

  friend bool operator==(const FieldDifference&, const FieldDifference&) = default;
};

/// Returns the sums of each channel over the region where both arguments have fluid. `offsets` is empty, or has the
/// value to add to each channel for `squared_target`. Unstructured meshes must be identical.
std::vector<FieldDifference> compute_channel_differences(const FieldView& prediction, const FieldView& target,
                                                         std::span<const double> offsets = {});

}  // namespace gnnengine
