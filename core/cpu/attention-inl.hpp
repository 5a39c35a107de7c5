// The softmax and the chunk products of attention.
#if defined(GNNENGINE_CPU_ATTENTION_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef GNNENGINE_CPU_ATTENTION_INL
#undef GNNENGINE_CPU_ATTENTION_INL
#else
#define GNNENGINE_CPU_ATTENTION_INL
#endif

#include "core/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace gnnengine::cpu::HWY_NAMESPACE {

/// Computes a^T @ b for one unpadded column b, as the transpose of b^T @ a.
inline void multiply_chunk_by_column(const ChunkProduct& chunk, float* scratch) {
  const Matrix& a = chunk.a;
  const Matrix& out = chunk.out.matrix;
  TilePrefetcher empty_prefetcher;
  multiply({chunk.b.row(0), 1, chunk.b.stride, a.row(0), a.stride, Rows(scratch, a.stride), 1, a.rows, a.stride},
           empty_prefetcher);
  std::fill_n(out.row(0), out.rows * out.stride, 0.0F);
  for (int row = 0; row < out.rows; ++row) out(row, 0) = scratch[row];
}

inline void multiply_chunk(const ChunkProduct& chunk, float* scratch) {
  if (chunk.transpose_a && chunk.b.cols == 1) return multiply_chunk_by_column(chunk, scratch);
  const Matrix& out = chunk.out.matrix;
  const Matrix& a = chunk.a;
  const Matrix& b = chunk.b;
  if (!chunk.transpose_a) {
    pack_panels(b.row(0), chunk.transpose_b ? 1 : b.stride, chunk.transpose_b ? b.stride : 1, a.cols, out.cols,
                scratch);
  }
  for (int first_row = 0; first_row < a.rows; first_row += kTileRows) {
    const int row_count = std::min(kTileRows, a.rows - first_row);
    Product product{a.row(first_row), 1, a.stride, nullptr, b.stride, Rows(out, 0), out.rows, row_count, out.stride};
    if (chunk.transpose_a) {
      product.b = b.row(first_row);
    } else {
      product = {a.row(first_row), a.stride, 1, scratch, 0, Rows(out, first_row), row_count, a.cols, out.stride};
    }
    if (chunk.out.accumulate || (chunk.transpose_a && first_row > 0)) product.addends[0].rows = product.out;
    if (chunk.addend) product.addends[chunk.out.accumulate ? 1 : 0].rows = Rows(chunk.addend, first_row);
    TilePrefetcher prefetcher;
    if (chunk.addend) prefetcher.add_rows(chunk.addend, first_row + kTileRows, first_row + 2 * kTileRows);
    for (const Matrix* next : {&a, chunk.transpose_a ? &b : &out})
      prefetcher.add_rows(*next, first_row + kTileRows, first_row + 2 * kTileRows);
    prefetcher.set_rate(count_product_iterations(product.rows, product.depth, product.cols));
    multiply(product, prefetcher);
  }
}

inline void apply_softmax_gradient(const RowSoftmax& op, const WorkRange& range) {
  const int cols = op.x.stride;
  for (int row = range.begin; row < range.end; ++row) {
    const float* x = op.x.row(row);
    const float* gradient = op.gradient.row(row);
    float* out = op.out.matrix.row(row);
    Vector products = hn::Zero(kFloats);
    for (int col = 0; col < cols; col += kLanes) products = hn::MulAdd(load(x + col), load(gradient + col), products);
    const Vector mean = hn::SumOfLanes(kFloats, products);
    for (int col = 0; col < cols; col += kLanes) {
      const Vector initial = op.out.accumulate ? load(out + col) : hn::Zero(kFloats);
      store(hn::MulAdd(load(x + col), hn::Sub(load(gradient + col), mean), initial), out + col);
    }
  }
}

/// Separate passes over a tile give instruction-level parallelism across rows.
inline void apply_softmax(const RowSoftmax& op, const WorkRange& range) {
  if (op.gradient) return apply_softmax_gradient(op, range);
  const int cols = op.x.stride;
  const auto get_mask = [&](int col) __attribute__((always_inline)) {
    return hn::FirstN(kFloats, std::max(op.x.cols - col, 0));
  };
  for (int first_row = range.begin; first_row < range.end; first_row += kTileRows) {
    const int row_count = std::min(kTileRows, range.end - first_row);
    const Rows x(op.x, first_row);
    const Rows out(op.out.matrix, first_row);
    RowValues scalars;
    for (int row = 0; row < row_count; ++row) {
      Vector maxima = splat(x[row][0]);
      for (int col = 0; col < cols; col += kLanes)
        maxima = hn::IfThenElse(get_mask(col), hn::Max(maxima, load(x[row] + col)), maxima);
      scalars[row] = hn::GetLane(hn::MaxOfLanes(kFloats, maxima));
    }
    for (int row = 0; row < row_count; ++row) {
      Vector sums = hn::Zero(kFloats);
      for (int col = 0; col < cols; col += kLanes) {
        const Vector shifted = hn::Sub(load(x[row] + col), splat(scalars[row]));
        // The added product propagates NaN.
        const Vector value =
            hn::IfThenElseZero(get_mask(col), hn::MulAdd(shifted, hn::Zero(kFloats), compute_clamped_exp(shifted)));
        store(value, out[row] + col);
        sums = hn::Add(sums, value);
      }
      scalars[row] = sum_lanes(sums);
    }
    for (int row = 0; row < row_count; ++row) {
      const Vector factor = splat(1 / scalars[row]);
      for (int col = 0; col < cols; col += kLanes) store(hn::Mul(load(out[row] + col), factor), out[row] + col);
    }
  }
}

}  // namespace gnnengine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
