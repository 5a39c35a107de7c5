// The kernels of stochastic models: their random inputs, and the score of a pair of members.
#pragma once

#include "core/base/random.hpp"
#include "core/kernels/collate.hpp"

namespace gnnengine::kernels {

/// Writes uniform noise of unit variance. A value depends on the item's key and on its index within the item, and so
/// not on the rest of the batch.
struct NoiseInputs {
  const BatchItem* items;
  RowSet nodes;
  int stream_index;
  Matrix out;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    const int item = nodes.find_item(node);
    const bool is_padding = item == nodes.item_count;
    Destination{out}.zero_padding(node, is_padding ? 0 : out.cols);
    if (is_padding) return;
    // The complement separates these streams from that of training.noise.
    const uint64_t key = derive_key(derive_key(~items[item].noise_key, stream_index), node - nodes.row_offsets[item]);
    constexpr float kSqrt12 = 3.4641016F;
    for (int col = 0; col < out.cols; ++col)
      out.set(node, col, kSqrt12 * (sample_uniform(derive_key(key, col)) - 0.5F));
  }
};

/// The errors of batch items that are consecutive pairs of members on one mesh.
struct PairedErrors {
  RowSet nodes;
  Matrix errors;

  /// Returns the same node of the other member, or `node` itself for a padding row.
  GNN_PORTABLE int find_partner(int node) const {
    const int item = nodes.find_item(node);
    return item == nodes.item_count ? node : node - nodes.row_offsets[item] + nodes.row_offsets[item ^ 1];
  }
};

/// The mean of the two members' scores is their fair CRPS.
struct PairScore {
  PairedErrors pairs;
  Matrix scores;

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    const int partner = pairs.find_partner(node);
    for (int col = 0; col < scores.cols; ++col) {
      const float error = pairs.errors(node, col);
      scores(node, col) = fabsf(error) - fabsf(error - pairs.errors(partner, col)) / 2;
    }
  }
};

struct PairScoreGradient {
  PairedErrors pairs;
  Matrix scores_gradient;
  Destination errors_gradient;

  static GNN_PORTABLE float get_sign(float value) { return (value > 0 ? 1.0F : 0.0F) - (value < 0 ? 1.0F : 0.0F); }

  GNN_PORTABLE void operator()(int node, int /*col*/) const {
    const int partner = pairs.find_partner(node);
    for (int col = 0; col < scores_gradient.cols; ++col) {
      const float error = pairs.errors(node, col);
      const float gradient = scores_gradient(node, col);
      errors_gradient.store_f32(node, col,
                                gradient * get_sign(error) - (gradient + scores_gradient(partner, col)) / 2 *
                                                                 get_sign(error - pairs.errors(partner, col)));
    }
  }
};

}  // namespace gnnengine::kernels
