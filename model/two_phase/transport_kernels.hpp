// Kernels that move each cell's liquid along its velocity for one time step.
#pragma once

#include "model/data/state_kernels.hpp"

namespace gnnengine::kernels {

/// The cells of a batch of trees.
struct TreeCells {
  RowSet nodes;
  int dimensions;
  /// For each node: its size, its fluid volume, its centre, and the index offset of its neighbour on each side.
  Matrix table;

  GNN_PORTABLE float get_size(int node) const { return table(node, 0); }
  GNN_PORTABLE float get_fluid_volume(int node) const { return table(node, 1); }
  GNN_PORTABLE float get_centre(int node, int axis) const { return table(node, 2 + axis); }
  /// Returns `node` itself at a boundary.
  GNN_PORTABLE int get_neighbour(int node, int axis, bool is_upper) const {
    return node + static_cast<int>(table(node, 2 + dimensions + 2 * axis + (is_upper ? 1 : 0)));
  }

  /// Returns the cell that contains `point`, or -1 if a boundary blocks the path from `node`.
  GNN_PORTABLE int locate_point(int node, const float* point) const {
    constexpr int kMaxHopCount = 1024;
    for (int hop = 0; hop < kMaxHopCount; ++hop) {
      int farthest_axis = 0;
      for (int axis = 1; axis < dimensions; ++axis) {
        if (fabsf(point[axis] - get_centre(node, axis)) > fabsf(point[farthest_axis] - get_centre(node, farthest_axis)))
          farthest_axis = axis;
      }
      const float offset = point[farthest_axis] - get_centre(node, farthest_axis);
      // The tolerance ends the search at a point on a face.
      if (fabsf(offset) <= 0.501F * get_size(node)) return node;
      const int neighbour = get_neighbour(node, farthest_axis, offset > 0);
      if (neighbour == node) break;
      node = neighbour;
    }
    return -1;
  }
};

/// Sums in fixed point, whose result is independent of the order of the atomic additions.
struct FixedPointSums {
  static constexpr float kScale = 1 << 20;

  Matrix storage;

  GNN_PORTABLE int* get_address(int row, int col) const { return reinterpret_cast<int*>(storage.row(row)) + col; }
  GNN_PORTABLE float get_value(int row, int col) const { return static_cast<float>(*get_address(row, col)) / kScale; }
  GNN_PORTABLE void add_value(int row, int col, float value) const {
    constexpr float kMaxMagnitude = 64;
    const auto increment = static_cast<int>(rintf(kScale * fminf(fmaxf(value, -kMaxMagnitude), kMaxMagnitude)));
#ifdef __CUDA_ARCH__
    atomicAdd(get_address(row, col), increment);
#else
    __atomic_fetch_add(get_address(row, col), increment, __ATOMIC_RELAXED);
#endif
  }
};

/// Adds each cell's volume fraction, and its product with the normalised velocity, to the cells that it overlaps after
/// one time step.
struct DepositLiquid {
  TreeCells cells;
  const Channel* channels;
  Matrix state;  ///< The first channels are the velocity.
  int fraction_channel;
  float time_step;
  FixedPointSums sums;

  /// Adds the liquid fraction to `moments[3]` and the momentum to the other entries, over 5 cells along each axis from
  /// `kAxis` on, with triangular weights. This mean velocity moves a drop as one body.
  template <int kAxis>
  GNN_PORTABLE void accumulate_momentum(int node, float weight, float* moments) const {
    if (kAxis >= cells.dimensions) {
      weight *= state(node, fraction_channel);
      moments[3] += weight;
      for (int axis = 0; axis < 3; ++axis) moments[axis] += axis < cells.dimensions ? weight * state(node, axis) : 0.0F;
    } else if constexpr (kAxis < 3) {
      accumulate_momentum<kAxis + 1>(node, 3 * weight, moments);
      for (int side = 0; side < 2; ++side) {
        const int neighbour = cells.get_neighbour(node, kAxis, side == 1);
        accumulate_momentum<kAxis + 1>(neighbour, 2 * weight, moments);
        accumulate_momentum<kAxis + 1>(cells.get_neighbour(neighbour, kAxis, side == 1), weight, moments);
      }
    }
  }

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    constexpr float kMinFraction = 1e-3F;
    if (!(state(node, fraction_channel) > kMinFraction) || node >= cells.nodes.row_offsets[cells.nodes.item_count])
      return;
    float moments[4] = {};
    accumulate_momentum<0>(node, 1, moments);
    float point[3] = {};
    for (int axis = 0; axis < cells.dimensions; ++axis)
      point[axis] = cells.get_centre(node, axis) + time_step * moments[axis] / moments[3];
    const int destination = cells.locate_point(node, point);
    if (destination < 0) return;
    for (int corner = 0; corner < 1 << cells.dimensions; ++corner) {
      int receiver = destination;
      float volume = state(node, fraction_channel) * cells.get_fluid_volume(node);
      for (int axis = 0; axis < cells.dimensions; ++axis) {
        const float offset = point[axis] - cells.get_centre(destination, axis);
        const float overhang =
            fmaxf((fabsf(offset) - cells.get_size(destination) / 2) / cells.get_size(node) + 0.5F, 0);
        const bool is_neighbour = (corner >> axis & 1) != 0;
        volume *= is_neighbour ? overhang : 1 - overhang;
        if (is_neighbour) receiver = cells.get_neighbour(receiver, axis, offset > 0);
      }
      if (volume == 0) continue;
      const float fraction = volume / cells.get_fluid_volume(receiver);
      sums.add_value(receiver, 0, fraction);
      for (int axis = 0; axis < cells.dimensions; ++axis)
        sums.add_value(receiver, 1 + axis, fraction * state(node, axis) / channels[0].standard_deviation);
    }
  }
};

/// Writes the state with the transported volume fraction, and the network's inputs: that fraction, its Laplacian, and
/// for each axis its central difference and the momentum.
struct TransportedLiquid {
  TreeCells cells;
  FixedPointSums sums;
  Matrix state;
  int fraction_channel;
  Matrix base_state;
  Matrix inputs;

  /// Converging liquid overfills a cell.
  GNN_PORTABLE float get_fraction(int node) const { return fminf(sums.get_value(node, 0), 1.5F); }

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    // The network's weights are initialised for inputs of unit variance, and most cells contain no liquid.
    constexpr float kInputScale = 4;
    const float fraction = get_fraction(node);
    for (int col = 0; col < state.cols; ++col)
      base_state(node, col) = col == fraction_channel ? fminf(fraction, 1) : state(node, col);
    float laplacian = 0;
    for (int axis = 0; axis < cells.dimensions; ++axis) {
      const float lower = get_fraction(cells.get_neighbour(node, axis, false));
      const float upper = get_fraction(cells.get_neighbour(node, axis, true));
      laplacian += lower + upper - 2 * fraction;
      inputs(node, 2 + 2 * axis) = kInputScale * (upper - lower);
      inputs(node, 3 + 2 * axis) = sums.get_value(node, 1 + axis) / fmaxf(sums.get_value(node, 0), 1);
    }
    inputs(node, 0) = kInputScale * fraction;
    inputs(node, 1) = kInputScale * laplacian;
  }
};

}  // namespace gnnengine::kernels
