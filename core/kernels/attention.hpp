// The operations of attention: a softmax over each row, and matrix products within each segment of consecutive rows.
// Each is an elementwise kernel, which is its definition. Backends compute the same result faster.
#pragma once

#include <cmath>

#include "core/base/matrix.hpp"

namespace gnnengine {

/// A product of matrices of any type, on one chunk of rows.
struct ChunkProduct {
  Matrix a;
  Matrix b;
  Destination out;  ///< Has no rows if there is nothing to compute.
  bool transpose_a = false;
  bool transpose_b = false;
  Matrix addend = {};  ///< If present, it has the shape and the stride of `out`.

  GNN_PORTABLE int get_depth() const { return transpose_a ? a.rows : a.cols; }
};

GNN_PORTABLE Matrix slice_rows(Matrix matrix, int first_row, int row_count) {
  const ptrdiff_t row_bytes = static_cast<ptrdiff_t>(matrix.stride) * (matrix.type == Type::f32 ? 4 : 2);
  matrix.data = static_cast<char*>(matrix.data) + first_row * row_bytes;
  matrix.rows = row_count;
  return matrix;
}

/// Consecutive rows, grouped into segments. Backends split each segment into chunks that depend only on its size, so
/// its results are independent of the other segments and of the thread count.
struct RowSegments {
  static constexpr int kChunkRows = 512;
  static constexpr int kMaxSummedChunkCount = 256;

  Segments segments;  ///< Sorted. If it is empty, each segment has `uniform_size` rows.
  int uniform_size = 0;
  int segment_count = 0;
  int row_count = 0;

  GNN_PORTABLE int get_offset(int segment) const {
    return segments.offsets != nullptr ? segments.offsets[segment] : segment * uniform_size;
  }
  GNN_PORTABLE int get_size(int segment) const { return get_offset(segment + 1) - get_offset(segment); }
  GNN_PORTABLE int find_segment(int row) const {
    return segments.offsets != nullptr ? segments.row_to_segment[row] : row / uniform_size;
  }
  /// Each chunk has a slot. The slots of a segment are consecutive, and some slots are unused.
  GNN_PORTABLE int get_first_slot(int segment) const { return get_offset(segment) / kChunkRows + segment; }
  int get_slot_count() const { return row_count / kChunkRows + segment_count; }
  /// Returns the row count of the chunks whose products are summed.
  GNN_PORTABLE int get_summed_chunk_rows(int segment) const {
    return (get_size(segment) / (kChunkRows * kMaxSummedChunkCount) + 1) * kChunkRows;
  }
  GNN_PORTABLE int find_slot_segment(int slot) const {
    int low = 0;
    for (int high = segment_count - 1; low < high;) {
      const int middle = (low + high + 1) / 2;
      if (get_first_slot(middle) <= slot) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }
};

/// A *block matrix* has `block_rows` rows for each segment.
struct SegmentProduct {
  enum class Kind : uint8_t {
    outer,             ///< out[block of s] = a[rows of s]^T @ b[rows of s], and zero in further blocks.
    block,             ///< out[rows of s] = a[rows of s] @ b[block of s]
    transposed_block,  ///< out[rows of s] = a[rows of s] @ b[block of s]^T
  };

  Kind kind;
  RowSegments rows;
  int block_rows;
  Matrix a;
  Matrix b;
  Destination out;
  Matrix partials = {};  ///< Workspace of an outer product: one f32 block for each slot, with the stride of `out`.
  Matrix addend = {};    ///< Optional, and like `out`. It is added to a product with blocks.

  GNN_PORTABLE void operator()(int row, int col) const {
    double sum = addend ? addend.get(row, col) : 0;
    if (col < out.matrix.cols && kind != Kind::outer) {
      const int first_row = rows.find_segment(row) * block_rows;
      for (int k = 0; k < a.cols; ++k)
        sum += a.get(row, k) * (kind == Kind::block ? b.get(first_row + k, col) : b.get(first_row + col, k));
    } else if (const int segment = row / block_rows; col < out.matrix.cols && segment < rows.segment_count) {
      for (int k = rows.get_offset(segment); k < rows.get_offset(segment + 1); ++k)
        sum += a.get(k, row % block_rows) * b.get(k, col);
    }
    out.store(row, col, static_cast<float>(sum));
  }

  /// An outer product writes to `partials`, which kernels::SumChunks then adds.
  GNN_PORTABLE ChunkProduct get_chunk(int slot) const {
    const int segment = rows.find_slot_segment(slot);
    const int chunk_rows = kind == Kind::outer ? rows.get_summed_chunk_rows(segment) : RowSegments::kChunkRows;
    const int64_t skipped_count = static_cast<int64_t>(slot - rows.get_first_slot(segment)) * chunk_rows;
    if (skipped_count >= rows.get_size(segment)) return {};
    const int first_row = rows.get_offset(segment) + static_cast<int>(skipped_count);
    const int remaining_count = rows.get_offset(segment + 1) - first_row;
    const int row_count = remaining_count < chunk_rows ? remaining_count : chunk_rows;
    if (kind == Kind::outer) {
      return {slice_rows(a, first_row, row_count),
              slice_rows(b, first_row, row_count),
              {slice_rows(partials, slot * block_rows, block_rows)},
              true};
    }
    return {slice_rows(a, first_row, row_count),
            slice_rows(b, segment * block_rows, block_rows),
            {slice_rows(out.matrix, first_row, row_count), out.accumulate},
            false,
            kind == Kind::transposed_block,
            addend ? slice_rows(addend, first_row, row_count) : addend};
  }
};

/// out = softmax(x) over each row or, with a `gradient`, the gradient of the softmax whose result is `x`. It is called
/// once for each row.
struct RowSoftmax {
  Matrix x;
  Matrix gradient;
  Destination out;

  GNN_PORTABLE void operator()(int row, int /*col*/) const {
    out.zero_padding(row, x.cols);
    float sum = 0;
    if (gradient) {
      for (int col = 0; col < x.cols; ++col) sum += x.get(row, col) * gradient.get(row, col);
      for (int col = 0; col < x.cols; ++col) out.store(row, col, x.get(row, col) * (gradient.get(row, col) - sum));
      return;
    }
    float max_value = x.get(row, 0);
    for (int col = 1; col < x.cols; ++col) max_value = fmaxf(max_value, x.get(row, col));
    for (int col = 0; col < x.cols; ++col) sum += expf(x.get(row, col) - max_value);
    for (int col = 0; col < x.cols; ++col) out.store(row, col, expf(x.get(row, col) - max_value) / sum);
  }
};

namespace kernels {

/// Completes an outer product from the products of its chunks.
struct SumChunks {
  SegmentProduct product;

  GNN_PORTABLE void operator()(int row, int col) const {
    const RowSegments& rows = product.rows;
    const int segment = row / product.block_rows;
    float sum = 0;
    if (segment < rows.segment_count) {
      const int chunk_rows = rows.get_summed_chunk_rows(segment);
      const int chunk_count = (rows.get_size(segment) + chunk_rows - 1) / chunk_rows;
      const int first_row = rows.get_first_slot(segment) * product.block_rows + row % product.block_rows;
      for (int chunk = 0; chunk < chunk_count; ++chunk)
        sum += product.partials(first_row + chunk * product.block_rows, col);
    }
    product.out.store(row, col, sum);
  }
};

}  // namespace kernels

}  // namespace gnnengine
