// The single-threaded fused CPU kernels. They are compiled once for each instruction set.
#pragma once

#include <cstddef>

#include "core/kernels/attention.hpp"
#include "core/kernels/batched_product.hpp"
#include "core/kernels/fused_mlp.hpp"

namespace gnnengine::cpu {

/// Rows of fused operands are padded to full cache lines, a multiple of every vector length.
inline constexpr int kColumnMultiple = 16;
/// The row count of a tile, which passes through all layers while it is in cache.
inline constexpr int kTileRows = 128;
inline constexpr int kScratchTileCount = 9;

constexpr int pad_cols(int cols) { return round_up(cols, kColumnMultiple); }

/// Adds one cache line to each row, so that a column of a tile maps to all cache sets.
constexpr int get_tile_stride(int max_cols) { return pad_cols(max_cols) + kColumnMultiple; }

constexpr size_t get_scratch_float_count(int max_cols) {
  return size_t{kScratchTileCount} * kTileRows * get_tile_stride(max_cols);
}

/// A packed weight matrix holds the matrix in column panels, followed by its transpose in the same format.
constexpr size_t get_transpose_offset(int rows, int cols) { return static_cast<size_t>(rows) * pad_cols(cols); }
constexpr size_t get_packed_float_count(int rows, int cols) {
  return get_transpose_offset(rows, cols) + get_transpose_offset(cols, rows);
}

/// One thread's part of a pass. The pass's weight gradients are thread-private, with padded rows.
struct WorkRange {
  int begin;  ///< A row index, or a segment index in a forward pass with a segment sum.
  int end;
  float* scratch;
};

struct SimdKernels {
  const char* instruction_set;
  void (*pack)(const float* values, int rows, int cols, float* packed);
  void (*project)(const Projection&, const WorkRange&);
  void (*project_backward)(const ProjectionBackward&, const WorkRange&);
  void (*mlp_forward)(const MlpForward&, const WorkRange&);
  void (*mlp_backward)(const MlpBackward&, const WorkRange&);
  /// `scratch` holds as many floats as one item of `b`.
  void (*multiply_batch_item)(const BatchedProduct&, int item, float* scratch);
  /// `scratch` holds the packed `b`, unless `a` is transposed.
  void (*multiply_chunk)(const ChunkProduct&, float* scratch);
  void (*apply_softmax)(const RowSoftmax&, const WorkRange&);
  double (*run_peak_flops_kernel)();
};

/// Returns the kernels for the best instruction set that this processor supports.
SimdKernels get_simd_kernels();

}  // namespace gnnengine::cpu
