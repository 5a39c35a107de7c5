// Per-block partial sums of parameter gradients, which one kernel then reduces in a fixed order.
#pragma once

#include "cuda/kernels/kernels.cuh"

namespace gnnengine::gpu {

/// A block's row of MlpBackward::partial_gradients, in floats, for a padded width: the gain, the shift, and on
/// MlpPath::pipelined_tiles the second layer, the third layer, and scratch memory for each warp's norm sums.
struct PartialGradientLayout {
  /// A layer consists of its weight gradient in `type`, followed by an f32 row for its bias gradient.
  static constexpr int get_bias_offset(int width, Type type) { return width * width / (type == Type::bf16 ? 2 : 1); }
  static constexpr int get_layer_size(int width, Type type) { return get_bias_offset(width, type) + width; }
  /// In f32, a block's two matrices would be as large as all the rows that it writes on a graph of 10,000 nodes.
  /// Rounding each partial sum adds no more error than rounding the final gradient, as mixed-precision PyTorch does.
  static constexpr Type kPipelinedType = Type::bf16;
  /// `layer` is 1 or 2. The value 3 gives the offset of the scratch memory.
  static constexpr int get_layer_offset(int width, int layer) {
    return 2 * width + (layer - 1) * get_layer_size(width, kPipelinedType);
  }
};

/// Returns the traits of a backward kernel with BlockShape S and at least `min_block_rows` rows per block.
template <class S>
FusedTraits make_tile_traits(const DeviceContext& context, int width, MlpPath path, int min_block_rows) {
  const int norm_cols = 2 * S::kWidth;
  const int cols = path == MlpPath::pipelined_tiles
                       ? PartialGradientLayout::get_layer_offset(S::kWidth, 3) + S::kWarps * norm_cols
                       : norm_cols;
  // The pipelined kernels require a stride equal to kWidth, where kColumnMultiple would give 96.
  const int column_multiple = round_up(width, kColumnMultiple) < S::kWidth ? 2 * kColumnMultiple : kColumnMultiple;
  return {.layout = {Type::bf16, column_multiple},
          .defers_weight_gradients = true,
          .partial_gradients = {cols, S::get_max_blocks(context), min_block_rows},
          .projects_output = true,
          .path = path};
}

}  // namespace gnnengine::gpu
