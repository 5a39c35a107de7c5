// Kernels that convert between a batch's physical state, [node, channel], and a network's inputs and outputs.
#pragma once

#include <cmath>

#include "core/base/random.hpp"
#include "core/kernels/basic.hpp"
#include "core/kernels/collate.hpp"

namespace gnnengine::kernels {

/// Normalisation statistics, noise standard deviation and bounds of one state channel.
struct Channel {
  float mean = 0;
  float standard_deviation = 1;
  float change_mean = 0;
  float change_std = 1;  ///< Zero for a constant channel, whose error is also zero.
  float noise = 0;
  float min_value = -INFINITY;
  float max_value = INFINITY;
  float residual_mask = 1;  ///< Zero for an output-only channel, which is neither a network input nor a residual.
};

/// A Dirichlet value of NaN marks an unconstrained entry.
GNN_PORTABLE bool is_unconstrained(float dirichlet_value) {
  return (std::bit_cast<uint32_t>(dirichlet_value) & 0x7fffffffU) > 0x7f800000U;
}

struct CollateState {
  const BatchItem* items;
  RowSet nodes;
  const Channel* channels;
  Matrix dirichlet_values;
  Matrix prescribed;  ///< Nonzero where an item's `target_states` replace `dirichlet_values`. Absent outside training.
  Matrix noise_mask;  ///< Zero for a node without noise. May be absent.
  Matrix state;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    const int item_index = nodes.find_item(node);
    for (int col = 0; col < state.cols; ++col) {
      state(node, col) = dirichlet_values(node, col);
      if (item_index == nodes.item_count) continue;
      const BatchItem& item = items[item_index];
      const ptrdiff_t entry = static_cast<ptrdiff_t>(node - nodes.row_offsets[item_index]) * state.cols + col;
      if (prescribed && item.target_states != nullptr && prescribed(node, col) != 0)
        state(node, col) = item.target_states[entry];
      if (!is_unconstrained(dirichlet_values(node, col))) continue;
      state(node, col) = item.state[entry];
      // Input noise with noise-free targets trains the network to correct its own rollout errors.
      if (item.target_states != nullptr && channels[col].noise > 0 && (!noise_mask || noise_mask(node, 0) != 0)) {
        state(node, col) += channels[col].noise * sample_normal(derive_key(item.noise_key, entry));
      }
    }
  }
};

/// Collates the target state `step` time steps after each item's initial state. Padding rows are zero.
struct CollateTarget {
  const BatchItem* items;
  RowSet nodes;
  int step;
  Matrix target;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    const int item_index = nodes.find_item(node);
    for (int col = 0; col < target.cols; ++col) target(node, col) = 0;
    if (item_index == nodes.item_count) return;
    const ptrdiff_t row = static_cast<ptrdiff_t>(step) * nodes.size(item_index) + node - nodes.row_offsets[item_index];
    for (int col = 0; col < target.cols; ++col)
      target(node, col) = items[item_index].target_states[row * target.cols + col];
  }
};

/// Stores each item's state in its `final_state`, from which a later training step continues. Diverged entries are
/// reset to `target`.
struct StoreRolloutState {
  const BatchItem* items;
  RowSet nodes;
  const Channel* channels;
  Matrix state;
  Matrix target;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    constexpr float kDivergenceThresholdInStds = 100;
    const int item_index = nodes.find_item(node);
    if (item_index == nodes.item_count || items[item_index].final_state == nullptr) return;
    float* final_row =
        items[item_index].final_state + static_cast<ptrdiff_t>(node - nodes.row_offsets[item_index]) * state.cols;
    for (int col = 0; col < state.cols; ++col) {
      const bool is_bounded =
          fabsf(state(node, col) - target(node, col)) < kDivergenceThresholdInStds * channels[col].standard_deviation;
      final_row[col] = is_bounded ? state(node, col) : target(node, col);
    }
  }
};

/// Writes the network's node inputs, in any layout: the normalised state, followed by `fixed_features` and
/// `extra_features`.
struct StateInputs {
  const Channel* channels;
  Matrix state;
  /// The channels from `first_patch_channel` on are boundary conditions. They are read at the end of the time step.
  int first_patch_channel;
  Matrix next_values;
  Matrix fixed_features;
  Matrix extra_features;  ///< May be absent.
  Matrix inputs;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    for (int col = 0; col < state.cols; ++col) {
      const float value = col < first_patch_channel ? state(node, col) : next_values(node, col);
      inputs.set(node, col,
                 channels[col].residual_mask * (value - channels[col].mean) / channels[col].standard_deviation);
    }
    const int first_extra_col = state.cols + fixed_features.cols;
    for (int col = state.cols; col < first_extra_col; ++col)
      inputs.set(node, col, fixed_features(node, col - state.cols));
    for (int col = first_extra_col; col < inputs.cols; ++col)
      inputs.set(node, col, extra_features(node, col - first_extra_col));
    Destination{inputs}.zero_padding(node, inputs.cols);
  }
};

struct StateInputsGradient {
  const Channel* channels;
  Matrix inputs_gradient;
  Destination state_gradient;

  GNN_PORTABLE void operator()(int node, int col) const {
    state_gradient.store_f32(
        node, col, channels[col].residual_mask * inputs_gradient.get(node, col) / channels[col].standard_deviation);
  }
};

/// Writes each item's shape features, then the columns `value_cols` of its first node's inputs, and then its time
/// normalised by `last_time`, the end of the training interval.
struct GlobalFeatures {
  struct ColumnRange {
    int first = 0;
    int count = 0;
  };

  const BatchItem* items;
  RowSet nodes;
  Matrix shape_features;  ///< May be absent.
  Matrix node_inputs;
  std::array<ColumnRange, 2> value_cols;
  float elapsed_time;
  float last_time;
  Matrix out;

  GNN_PORTABLE void operator()(int item, int col) const {
    if (col < shape_features.cols) {
      out(item, col) = shape_features(item, col);
      return;
    }
    const int item_count = nodes.item_count;
    int index = col - shape_features.cols;
    for (const ColumnRange range : value_cols) {
      if (index < range.count) {
        out(item, col) = item < item_count ? node_inputs.get(nodes.row_offsets[item], range.first + index) : 0.0F;
        return;
      }
      index -= range.count;
    }
    const float time_fraction = item < item_count ? (items[item].time + elapsed_time) / last_time : 0;
    out(item, col) = 4 * fminf(fmaxf(time_fraction, 0), 1) - 2;
  }
};

/// Interprets the network's `outputs`: the normalised change of each channel, followed, if `has_forget_gate`, by each
/// channel's gate logit. The gate is the fraction by which the channel decays to its baseline before the change is
/// added.
struct StateUpdate {
  const Channel* channels;
  Matrix state;
  Matrix outputs;
  bool has_forget_gate;

  GNN_PORTABLE float compute_forget_gate(int node, int col) const {
    return has_forget_gate ? channels[col].residual_mask * sigmoid(outputs.get(node, state.cols + col)) : 0.0F;
  }
  GNN_PORTABLE float compute_baseline_offset(int node, int col) const {
    return state(node, col) - (channels[col].min_value > -INFINITY ? channels[col].min_value : channels[col].mean);
  }
};

struct AdvanceState {
  StateUpdate update;
  Matrix dirichlet_values;
  Matrix prescribed;  ///< Nonzero where `target` replaces `dirichlet_values`. Both are absent outside training.
  Matrix target;
  Matrix next;

  GNN_PORTABLE void operator()(int node, int col) const {
    const Channel& channel = update.channels[col];
    float value = channel.residual_mask * update.state(node, col) + channel.change_mean +
                  channel.change_std * update.outputs.get(node, col);
    if (update.has_forget_gate)
      value -= update.compute_forget_gate(node, col) * update.compute_baseline_offset(node, col);
    // Unlike fminf and fmaxf, comparisons propagate NaN, so that it can be reported.
    if (value < channel.min_value) value = channel.min_value;
    if (value > channel.max_value) value = channel.max_value;
    if (!is_unconstrained(dirichlet_values(node, col)))
      value = target && prescribed(node, col) != 0 ? target(node, col) : dirichlet_values(node, col);
    next(node, col) = value;
  }
};

/// Backward pass of AdvanceState. For a clamped entry, propagates the gradient only if descent moves the value back
/// into [`min_value`, `max_value`]. This is not the exact derivative.
struct AdvanceGradient {
  StateUpdate update;
  Matrix dirichlet_values;
  Matrix next;
  Matrix next_gradient;
  Destination state_gradient;  ///< May be absent.
  Destination outputs_gradient;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    outputs_gradient.zero_padding(node, next.cols);
    for (int col = 0; col < next.cols; ++col) backpropagate_entry(node, col);
  }

  GNN_PORTABLE void backpropagate_entry(int node, int col) const {
    const Channel& channel = update.channels[col];
    const float output_gradient = next_gradient(node, col);
    const bool is_blocked = !is_unconstrained(dirichlet_values(node, col)) ||
                            (next(node, col) <= channel.min_value && output_gradient > 0) ||
                            (next(node, col) >= channel.max_value && output_gradient < 0);
    const float gradient = is_blocked ? 0 : output_gradient;
    const float forget_gate = update.compute_forget_gate(node, col);
    outputs_gradient.store(node, col, gradient * channel.change_std);
    if (update.has_forget_gate) {
      outputs_gradient.store(node, next.cols + col,
                             -gradient * update.compute_baseline_offset(node, col) * forget_gate * (1 - forget_gate));
    }
    if (state_gradient.matrix) state_gradient.store_f32(node, col, gradient * (channel.residual_mask - forget_gate));
  }
};

/// Computes (`values` - `target`) / `change_std`. With `target` absent, it is also its own backward pass.
struct StateError {
  const Channel* channels;
  Matrix values;
  Matrix target;
  Destination error;

  GNN_PORTABLE void operator()(int node, int col) const {
    const float change_std = channels[col].change_std;
    error.store_f32(node, col,
                    change_std > 0 ? (values(node, col) - (target ? target(node, col) : 0.0F)) / change_std : 0.0F);
  }
};

/// Runs after the host has set `state`. Entries selected by `dirichlet_mask` become the new Dirichlet values; all other
/// constrained entries are reset to their existing Dirichlet values.
struct ApplyHostState {
  Matrix dirichlet_mask;
  Matrix dirichlet_values;
  Matrix state;

  GNN_PORTABLE void operator()(int node, int col) const {
    if (dirichlet_mask(node, col) != 0) dirichlet_values(node, col) = state(node, col);
    if (!is_unconstrained(dirichlet_values(node, col))) state(node, col) = dirichlet_values(node, col);
  }
};

}  // namespace gnnengine::kernels
