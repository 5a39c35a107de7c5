// Kernels that conserve liquid: each batch item's liquid volume changes by inflow minus outflow.
#pragma once

#include "model/data/state_kernels.hpp"

namespace gnnengine::kernels {

/// Columns of the cell table: the fluid volume, the outflow fraction at zero velocity (negative away from an outlet),
/// and the coefficient of each velocity component in the outflow fraction.
enum LiquidCell : uint8_t { kCellVolume, kOutflowAtRest, kOutflowPerVelocity };
/// Columns of a batch item's volume balance.
enum Balance : uint8_t { kAdjustment, kInverseTargetVolume, kBalanceCols };

/// The liquid volume that a cell's velocity advects through an outlet. It is scaled by a gain from the network's
/// outputs.
struct Outflow {
  Matrix cells;
  Matrix state;          ///< The first channels are the velocity.
  int fraction_channel;  ///< The channel of the volume fraction.
  int gain_col;          ///< The gain's column in the network's outputs.

  GNN_PORTABLE float compute_liquid_volume(int node) const {
    return cells(node, kCellVolume) * state(node, fraction_channel);
  }
  GNN_PORTABLE float compute_unscaled_outflow(int node) const {
    float outflow_fraction = cells(node, kOutflowAtRest);
    for (int axis = 0; axis < cells.cols - kOutflowPerVelocity; ++axis) {
      outflow_fraction += cells(node, kOutflowPerVelocity + axis) * state(node, axis);
    }
    return outflow_fraction > 0 ? (outflow_fraction < 1 ? outflow_fraction : 1) * compute_liquid_volume(node) : 0;
  }
};

/// The liquid volume that enters through a node's inlet faces in one time step.
struct Inflow {
  Matrix inlet_areas;  ///< [node, axis]: the faces' inward normal times their area and the time step.
  int rate_channel;    ///< The channel with the inflow rate that patches prescribe, or -1.
  float time_step;

  /// Returns the volume at the rate of `state`.
  GNN_PORTABLE float compute_volume(const Matrix& state, int fraction_channel, int node) const {
    float volume = 0;
    for (int axis = 0; axis < inlet_areas.cols; ++axis) volume += inlet_areas(node, axis) * state(node, axis);
    volume *= state(node, fraction_channel);
    return rate_channel >= 0 ? volume + time_step * state(node, rate_channel) : volume;
  }
};

/// Computes three pairs of partial sums for each chunk of each batch item. Chunks shorten the sums and increase GPU
/// occupancy.
struct LiquidSums {
  static constexpr int kChunkCount = 32;
  static constexpr int kRows = 3 * kChunkCount;

  RowSet nodes;
  Outflow outflow;
  Inflow inflow;
  Matrix dirichlet_values;
  Matrix outputs;
  Matrix predicted;
  Matrix target;  ///< Absent outside training.
  Matrix sums;

  GNN_PORTABLE Pair<float> term(int row, int col) const {
    const int item = row / kRows;
    // The summation order depends only on the item's size, so its result is independent of the rest of the batch.
    const int chunk_size = ceil_div(nodes.size(item), int{kChunkCount});
    const int local_node = row % kChunkCount * chunk_size + col;
    if (col >= chunk_size || local_node >= nodes.size(item)) return {};
    const int node = nodes.row_offsets[item] + local_node;
    const float volume = outflow.cells(node, kCellVolume);
    const float fraction = predicted(node, outflow.fraction_channel);
    switch (row % kRows / kChunkCount) {
      case 0:
        return {outflow.compute_liquid_volume(node),
                outflow.compute_unscaled_outflow(node) * (1 + outputs.get(node, outflow.gain_col))};
      case 1:
        return {volume * fraction, is_unconstrained(dirichlet_values(node, outflow.fraction_channel))
                                       ? volume * fraction * (1 - fraction)
                                       : 0};
      default:
        // The trapezoidal rule integrates an inflow that varies in time.
        return {target ? volume * target(node, outflow.fraction_channel) : 0.0F,
                (inflow.compute_volume(outflow.state, outflow.fraction_channel, node) +
                 inflow.compute_volume(predicted, outflow.fraction_channel, node)) /
                    2};
    }
  }
  GNN_PORTABLE void finish(int row, Pair<float> total) const {
    sums(row, 0) = total.first;
    sums(row, 1) = total.second;
  }
};

/// Computes for each item the adjustment, in [-1, 1], that moves its predicted liquid volume to the balanced volume.
struct BalanceLiquid {
  int item_count;
  Matrix sums;
  Matrix balances;
  Matrix errors;  ///< Relative error of the balanced volume. Absent outside training, like `weights`.
  Matrix weights;

  GNN_PORTABLE void operator()(int item, int /*col*/) const {
    std::array<Pair<float>, 3> totals{};
    for (int pair_index = 0; pair_index < 3 && item < item_count; ++pair_index) {
      for (int chunk = 0; chunk < LiquidSums::kChunkCount; ++chunk) {
        const int row = item * LiquidSums::kRows + pair_index * LiquidSums::kChunkCount + chunk;
        totals[pair_index] = totals[pair_index] + Pair<float>{sums(row, 0), sums(row, 1)};
      }
    }
    const float balanced_volume = totals[0].first + totals[2].second - fmaxf(totals[0].second, 0);
    const float adjustment = totals[1].second > 0 ? (balanced_volume - totals[1].first) / totals[1].second : 0.0F;
    const float inverse_target_volume = totals[2].first > 0 ? 1 / totals[2].first : 0.0F;
    balances(item, kAdjustment) = fminf(fmaxf(adjustment, -1), 1);
    balances(item, kInverseTargetVolume) = inverse_target_volume;
    if (!errors) return;
    errors(item, 0) = (balanced_volume - totals[2].first) * inverse_target_volume;
    weights(item, 0) = inverse_target_volume > 0 ? 1.0F : 0.0F;
  }
};

/// Corrects only mixed cells, so the volume fraction stays in [0, 1] and no liquid appears in pure gas.
struct AdjustLiquid {
  RowSet nodes;
  Matrix balances;
  int fraction_channel;
  Matrix dirichlet_values;
  Matrix predicted;
  Matrix next;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    for (int col = 0; col < next.cols; ++col) next(node, col) = predicted(node, col);
    const int item = nodes.find_item(node);
    if (item == nodes.item_count || !is_unconstrained(dirichlet_values(node, fraction_channel))) return;
    const float value = predicted(node, fraction_channel);
    next(node, fraction_channel) = value + balances(item, kAdjustment) * value * (1 - value);
  }
};

struct OutflowGainGradient {
  RowSet nodes;
  Outflow outflow;
  Matrix balances;
  Matrix errors_gradient;
  Destination outputs_gradient;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    const int item = nodes.find_item(node);
    const float volume_gradient = errors_gradient(item, 0) * balances(item, kInverseTargetVolume);
    outputs_gradient.zero_padding(node, 0);
    outputs_gradient.store(node, outflow.gain_col, -volume_gradient * outflow.compute_unscaled_outflow(node));
  }
};

}  // namespace gnnengine::kernels
