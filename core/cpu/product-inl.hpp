// The matrix product of a tile, with bias, addends and ReLU fused in as an epilogue.
#if defined(GNNENGINE_CPU_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef GNNENGINE_CPU_PRODUCT_INL
#undef GNNENGINE_CPU_PRODUCT_INL
#else
#define GNNENGINE_CPU_PRODUCT_INL
#endif

HWY_BEFORE_NAMESPACE();
namespace gnnengine::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

inline constexpr Floats kFloats;
inline constexpr int kLanes = hn::MaxLanes(kFloats);
inline constexpr bool kHas32Registers = kLanes == 16;

HWY_INLINE Vector load(const float* source) { return hn::LoadU(kFloats, source); }
HWY_INLINE void store(Vector value, float* destination) { hn::StoreU(value, kFloats, destination); }
HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }

inline constexpr ptrdiff_t kCacheLineBytes = 64;

/// Rows of a tile, in scratch memory or inside an operand.
struct Rows {
  float* data = nullptr;
  ptrdiff_t stride = 0;

  Rows() = default;
  Rows(float* row_data, ptrdiff_t row_stride) : data(row_data), stride(row_stride) {}
  Rows(const Matrix& matrix, int first_row) : data(matrix ? matrix.row(first_row) : nullptr), stride(matrix.stride) {}

  explicit operator bool() const { return data != nullptr; }
  float* operator[](int row) const { return data + row * stride; }
};

/// Prefetches the next tile's memory at a constant rate from inside this tile's products, which hide the latency.
class TilePrefetcher {
 public:
  /// Prefetches `address`, `address + step` and so on.
  struct Cursor {
    const char* address;
    ptrdiff_t step;
  };

  void add_rows(const Matrix& matrix, int first_row, int end) {
    end = std::min(end, matrix.rows);
    if (!matrix || first_row >= end || range_count_ == kCapacity) return;
    const ptrdiff_t bytes = static_cast<ptrdiff_t>(end - first_row) * matrix.stride * static_cast<int>(sizeof(float));
    ranges_[range_count_++] = {reinterpret_cast<const char*>(matrix.row(first_row)), bytes};
    total_bytes_ += bytes;
  }

  /// `iteration_count` is the approximate number of inner-loop iterations in this tile's products.
  void set_rate(ptrdiff_t iteration_count) {
    step_ = std::min(kCacheLineBytes, 1 + total_bytes_ * 9 / (8 * std::max<ptrdiff_t>(iteration_count, 1)));
  }

  Cursor advance(int iteration_count, const void* fallback_address) {
    if (range_index_ == range_count_) return {static_cast<const char*>(fallback_address), 0};
    Range& range = ranges_[range_index_];
    const Cursor cursor{range.address, step_};
    range.address += cursor.step * iteration_count;
    range.bytes -= cursor.step * iteration_count;
    if (range.bytes <= 0) ++range_index_;
    return cursor;
  }

 private:
  struct Range {
    const char* address;
    ptrdiff_t bytes;
  };
  static constexpr int kCapacity = 16;

  std::array<Range, kCapacity> ranges_;
  int range_count_ = 0;
  int range_index_ = 0;
  ptrdiff_t total_bytes_ = 0;
  ptrdiff_t step_ = 0;
};

struct Addend {
  Rows rows;
  const int* index = nullptr;  ///< The addend's row for each output row; null for the identity.
};

/// out = a @ b + bias + addends, followed by ReLU if `applies_relu`, or else zeroed where `relu_mask` is not positive.
struct Product {
  const float* a;
  ptrdiff_t a_row_stride;
  ptrdiff_t a_depth_stride;
  const float* b;
  ptrdiff_t b_stride;  ///< Zero for packed panels.
  Rows out;
  int rows;
  int depth;
  int cols;  ///< Includes padding.
  const float* bias = nullptr;
  std::array<Addend, 2> addends = {};
  bool applies_relu = false;
  Rows relu_mask = {};

  /// True for a row-major tile times packed weights; false for a transposed tile times a row-major tile.
  bool is_packed() const { return b_stride == 0; }
};

/// Returns the width of the next panel in vectors. Five or six remaining vectors are split into two panels, to avoid a
/// narrow one.
constexpr int get_panel_vector_count(int remaining_vectors) {
  if (!kHas32Registers) return 2;
  return remaining_vectors == 5 || remaining_vectors == 6 ? 3 : std::min(remaining_vectors, 4);
}

constexpr int get_block_row_count(int vector_count) { return kHas32Registers && vector_count < 4 ? 8 : 6; }

/// Returns the number of inner-loop iterations in a product of this size.
constexpr ptrdiff_t count_product_iterations(int rows, int depth, int cols) {
  const int vector_count = get_panel_vector_count(pad_cols(cols) / kLanes);
  return static_cast<ptrdiff_t>(rows) * depth * pad_cols(cols) /
         (get_block_row_count(vector_count) * vector_count * kLanes);
}

template <int kRows, int kVectors>
HWY_INLINE void initialise_sums(const float* row, Vector (&sums)[kRows][kVectors]) {
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    const Vector initial = row != nullptr ? load(row + v * kLanes) : hn::Zero(kFloats);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) sums[r][v] = initial;
  }
}

template <int kRows, int kVectors>
HWY_INLINE void add_addends(const Product& p, int row, int col, Vector (&sums)[kRows][kVectors]) {
#pragma GCC unroll 2
  for (const Addend& addend : p.addends) {
    if (!addend.rows) break;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const float* source = addend.rows[addend.index != nullptr ? addend.index[row + r] : row + r] + col;
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Add(sums[r][v], load(source + v * kLanes));
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void store_sums(const Product& p, int row, int col, const Vector (&sums)[kRows][kVectors],
                           bool is_final_pass) {
  const Rows out = p.out;
  const Rows relu_mask = is_final_pass ? p.relu_mask : Rows();
  const bool applies_relu = is_final_pass && p.applies_relu;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      Vector value = sums[r][v];
      // Unlike Max, a comparison propagates NaN on every instruction set.
      if (applies_relu) {
        value = hn::IfThenZeroElse(hn::Lt(value, hn::Zero(kFloats)), value);
      } else if (relu_mask) {
        value = hn::IfThenElseZero(hn::Gt(load(relu_mask[row + r] + col + v * kLanes), hn::Zero(kFloats)), value);
      }
      store(value, out[row + r] + col + v * kLanes);
    }
  }
}

template <bool kPacked, int kRows, int kVectors>
HWY_INLINE void multiply_block(const Product& p, int row, int col, const float* b, ptrdiff_t b_stride,
                               TilePrefetcher::Cursor cursor) {
  Vector sums[kRows][kVectors];
  initialise_sums(p.bias != nullptr ? p.bias + col : nullptr, sums);
  const ptrdiff_t a_row_stride = kPacked ? p.a_row_stride : 1;
  const ptrdiff_t a_depth_stride = kPacked ? 1 : p.a_depth_stride;
  const float* a = p.a + row * a_row_stride;
  const float* const b_end = b + p.depth * b_stride;
  do {
    __builtin_prefetch(cursor.address, 0, 2);
    cursor.address += cursor.step;
    Vector weights[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * kLanes);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Vector factor = splat(a[r * a_row_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, weights[v], sums[r][v]);
    }
    a += a_depth_stride;
    b += b_stride;
  } while (b != b_end);
  add_addends(p, row, col, sums);
  store_sums(p, row, col, sums, true);
}

template <bool kPacked, int kVectors>
HWY_NOINLINE void multiply_panel(const Product& product, int col, TilePrefetcher& prefetcher) {
  const Product p = product;
  constexpr int kRows = get_block_row_count(kVectors);
  const float* b = p.b + (kPacked ? static_cast<ptrdiff_t>(col) * p.depth : col);
  const ptrdiff_t b_stride = kPacked ? ptrdiff_t{kVectors} * kLanes : p.b_stride;
  for (int row = 0; row < p.rows;) {
    const int remaining_rows = p.rows - row;
    const TilePrefetcher::Cursor cursor = prefetcher.advance(p.depth, b);
    // Eight remaining rows are split as 4 + 4, which saturates the FMA units, unlike 6 + 2.
    if (remaining_rows >= kRows && (remaining_rows != 8 || kRows == 8)) {
      multiply_block<kPacked, kRows, kVectors>(p, row, col, b, b_stride, cursor);
      row += kRows;
    } else if (remaining_rows >= 4) {
      multiply_block<kPacked, 4, kVectors>(p, row, col, b, b_stride, cursor);
      row += 4;
    } else {
      multiply_block<kPacked, 1, kVectors>(p, row, col, b, b_stride, cursor);
      row += 1;
    }
  }
}

template <bool kPacked>
void multiply_panels(const Product& p, TilePrefetcher& prefetcher) {
  for (int col = 0; col < p.cols;) {
    const int vector_count = get_panel_vector_count((p.cols - col) / kLanes);
    if constexpr (kHas32Registers) {
      if (vector_count == 4) multiply_panel<kPacked, 4>(p, col, prefetcher);
      if (vector_count == 3) multiply_panel<kPacked, 3>(p, col, prefetcher);
      if (vector_count == 1) multiply_panel<kPacked, 1>(p, col, prefetcher);
    }
    if (vector_count == 2) multiply_panel<kPacked, 2>(p, col, prefetcher);
    col += vector_count * kLanes;
  }
}

inline void multiply(const Product& p, TilePrefetcher& prefetcher) {
  p.is_packed() ? multiply_panels<true>(p, prefetcher) : multiply_panels<false>(p, prefetcher);
}

/// out = in @ weight
inline Product make_product(Rows in, const Weight& weight, Rows out, int rows) {
  return {in.data,
          in.stride,
          1,
          static_cast<const float*>(weight.packed),
          0,
          out,
          rows,
          weight.rows,
          pad_cols(weight.cols)};
}

/// out = in @ weight^T
inline Product make_transposed_product(Rows in, const Weight& weight, Rows out, int rows) {
  const float* packed = static_cast<const float*>(weight.packed) + get_transpose_offset(weight.rows, weight.cols);
  return {in.data, in.stride, 1, packed, 0, out, rows, weight.cols, pad_cols(weight.rows)};
}

/// weight.gradient += in^T @ delta
inline Product make_gradient_product(Rows in, Rows delta, const Weight& weight, int rows) {
  const Rows out(weight.gradient, pad_cols(weight.cols));
  return {in.data, 1,        in.stride, delta.data, delta.stride, out, weight.rows, rows, pad_cols(weight.cols),
          nullptr, {{{out}}}};
}

/// Runs fused multiply-adds on registers only. Returns the floating-point operation count.
inline double run_peak_flops_kernel() {
  constexpr int kChainCount = 12;
  constexpr int kIterationCount = 1 << 20;
  volatile float opaque = 0.5F;
  const Vector factor = splat(opaque);
  Vector chains[kChainCount];
  for (Vector& chain : chains) chain = splat(opaque);
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  for (const Vector& chain : chains) opaque = hn::GetLane(chain);
  return 2.0 * kLanes * kChainCount * kIterationCount;
}

inline float* pack_panels(const float* values, ptrdiff_t depth_stride, ptrdiff_t col_stride, int depth, int cols,
                          float* packed) {
  for (int first_col = 0; first_col < pad_cols(cols);) {
    const int width = get_panel_vector_count((pad_cols(cols) - first_col) / kLanes) * kLanes;
    const int unpadded_cols = std::clamp(cols - first_col, 0, width);
    for (int k = 0; k < depth; ++k, packed += width) {
      for (int col = 0; col < unpadded_cols; ++col)
        packed[col] = values[k * depth_stride + (first_col + col) * col_stride];
      std::fill(packed + unpadded_cols, packed + width, 0.0F);
    }
    first_col += width;
  }
  return packed;
}

inline void pack(const float* values, int rows, int cols, float* packed) {
  pack_panels(values, 1, cols, cols, rows, pack_panels(values, cols, 1, rows, cols, packed));
}

inline void multiply_batch_item(const BatchedProduct& batch, int item, float* scratch) {
  const auto get_item = [=](const Matrix& matrix) { return matrix.row(item * matrix.rows); };
  const int rows = batch.out.rows;
  const int cols = batch.out.cols;
  const int depth = batch.b.rows;
  const Rows out(get_item(batch.out), cols);
  Product product{get_item(batch.a), 1, rows, get_item(batch.b), cols, out, rows, depth, cols};
  if (!batch.transpose_a) {
    pack_panels(get_item(batch.b), cols, 1, depth, cols, scratch);
    product = {get_item(batch.a), depth, 1, scratch, 0, out, rows, depth, cols};
  }
  TilePrefetcher empty_prefetcher;
  multiply(product, empty_prefetcher);
  if (!batch.addend && batch.product_scale == 1) return;
  const float* addend = batch.addend ? get_item(batch.addend) : nullptr;
  for (int index = 0; index < rows * cols; index += kLanes) {
    Vector value = hn::Mul(splat(batch.product_scale), load(out.data + index));
    if (addend != nullptr) value = hn::MulAdd(splat(batch.addend_scale), load(addend + index), value);
    store(value, out.data + index);
  }
}

}  // namespace gnnengine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
