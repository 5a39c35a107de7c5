// The matrix product of a tile whose left factor is about half zeros, as after ReLU. Only the nonzero entries are
// multiplied.
//
// Rows have different sparsity patterns, so they cannot share loads as in the dense product: every multiplication loads
// its own weights. This is faster only if the weights are in the L1 cache.
#if defined(GNNENGINE_CPU_SPARSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef GNNENGINE_CPU_SPARSE_INL
#undef GNNENGINE_CPU_SPARSE_INL
#else
#define GNNENGINE_CPU_SPARSE_INL
#endif

#include "core/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace gnnengine::cpu::HWY_NAMESPACE {

/// The number of independent accumulators per row that saturates the FMA units.
inline constexpr int kStripVectors = 8;
inline constexpr int kStripCols = kStripVectors * kLanes;
/// The depth of one pass: the bit count of a mask.
inline constexpr int kPassDepth = 64;
inline constexpr int kMaskRows = 128;

/// For each row, a bit mask of the nonzero entries in a pass. NaN counts as nonzero.
using Masks = std::array<uint64_t, kMaskRows>;

inline bool supports_sparse_product(int cols) {
  static const bool fits_cache = sysconf(_SC_LEVEL1_DCACHE_SIZE) >= long{kPassDepth} * kStripCols * 4 * 3 / 2;
  return kLanes >= 8 && fits_cache && cols % kStripCols == 0;
}

inline void compute_row_masks(Rows a, int rows, int depth, Masks& masks) {
  for (int row = 0; row < rows; ++row) {
    uint64_t zeros = 0;
    for (int k = 0; k < depth; k += kLanes) {
      uint64_t bits = 0;
      hn::StoreMaskBits(kFloats, hn::Eq(load(a[row] + k), hn::Zero(kFloats)), reinterpret_cast<uint8_t*>(&bits));
      zeros |= bits << k;
    }
    masks[row] = ~zeros & (~uint64_t{0} >> (kPassDepth - depth));
  }
}

/// Computes the masks of a left factor that is stored transposed; each lane collects the bits of one row. The entries
/// are copied to `copy` as [row / kLanes, depth, row % kLanes], because their original stride would cause cache set
/// conflicts.
inline void compute_transposed_masks(Rows a, int rows, int depth, Masks& masks, float* copy) {
  const hn::RebindToUnsigned<Floats> words;
  for (int row = 0; row < rows; row += kLanes) {
    std::array<std::array<uint32_t, kLanes>, 2> halves;
    for (int half = 0; half < 2; ++half) {
      auto bits = hn::Zero(words);
      for (int k = std::min(depth, 32 * half + 32) - 1; k >= 32 * half; --k) {
        const Vector entries = load(a[k] + row);
        store(entries, copy + row * kPassDepth + k * kLanes);
        const auto zero = hn::VecFromMask(words, hn::RebindMask(words, hn::Eq(entries, hn::Zero(kFloats))));
        bits = hn::Sub(hn::Add(bits, bits), zero);
      }
      hn::StoreU(bits, words, halves[half].data());
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      masks[row + lane] = ~(halves[0][lane] | uint64_t{halves[1][lane]} << 32) & (~uint64_t{0} >> (kPassDepth - depth));
    }
  }
}

/// Up to kMaskRows rows times one strip of columns, over one pass of the depth.
struct SparsePass {
  int first_row;
  int rows;
  int first_depth;
  const float* a;
  Masks masks;
};

/// `b` is the pass's part of the strip: weight panels if `kPacked`, and dense rows otherwise.
template <bool kPacked>
HWY_NOINLINE void multiply_strip(const Product& product, const SparsePass& pass, int col, const float* b,
                                 TilePrefetcher& prefetcher) {
  const Product p = product;
  constexpr int kPanelVectors = kPacked ? get_panel_vector_count(kStripVectors) : kStripVectors;
  constexpr ptrdiff_t kPanelCols = kPanelVectors * kLanes;
  const ptrdiff_t panel_stride = kPanelCols * p.depth;
  const int first_depth = pass.first_depth;
  constexpr int kIterationsPerRow = count_product_iterations(1, kPassDepth, kStripCols);
  constexpr int kRowsPerCursor = 8;
  TilePrefetcher::Cursor cursor{};
  for (int local_row = 0; local_row < pass.rows; ++local_row) {
    if (local_row % kRowsPerCursor == 0) cursor = prefetcher.advance(kRowsPerCursor * kIterationsPerRow, b);
    const ptrdiff_t bytes = cursor.step * kIterationsPerRow;
    for (ptrdiff_t offset = 0; offset < bytes; offset += kCacheLineBytes)
      __builtin_prefetch(cursor.address + offset, 0, 2);
    cursor.address += bytes;

    const int row = pass.first_row + local_row;
    const float* bias = p.bias != nullptr ? p.bias + col : nullptr;
    Vector sums[1][kStripVectors];
    initialise_sums(first_depth > 0 ? p.out[row] + col : bias, sums);
    const float* a =
        pass.a + (kPacked ? local_row * p.a_row_stride : local_row / kLanes * kLanes * kPassDepth + local_row % kLanes);
    for (uint64_t remaining_bits = pass.masks[local_row]; remaining_bits != 0; remaining_bits &= remaining_bits - 1) {
      const ptrdiff_t k = std::countr_zero(remaining_bits);
      const Vector factor = splat(a[kPacked ? k : k * kLanes]);
      const float* weights = b + k * kPanelCols;
      // Prevents the compiler from keeping a separate address for each of the eight loads.
      asm("" : "+r"(weights));
#pragma GCC unroll 8
      for (int v = 0; v < kStripVectors; ++v) {
        sums[0][v] = hn::MulAdd(factor, load(weights + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes),
                                sums[0][v]);
      }
    }
    // An addend may alias the output, which the first pass overwrites.
    if (first_depth == 0) add_addends(p, row, col, sums);
    store_sums(p, row, col, sums, first_depth + kPassDepth >= p.depth);
  }
}

inline void run_packed_pass(const Product& p, SparsePass& pass, int depth, TilePrefetcher& prefetcher) {
  pass.a = p.a + pass.first_row * p.a_row_stride + pass.first_depth;
  compute_row_masks({const_cast<float*>(pass.a), p.a_row_stride}, pass.rows, depth, pass.masks);
  for (int col = 0; col < p.cols; col += kStripCols) {
    const float* b =
        p.b + static_cast<ptrdiff_t>(col) * p.depth + pass.first_depth * get_panel_vector_count(kStripVectors) * kLanes;
    multiply_strip<true>(p, pass, col, b, prefetcher);
  }
}

inline void run_transposed_pass(const Product& p, SparsePass& pass, int depth, TilePrefetcher& prefetcher) {
  alignas(kCacheLineBytes) std::array<float, size_t{kMaskRows} * kPassDepth> a;
  alignas(kCacheLineBytes) std::array<float, size_t{kPassDepth} * kStripCols> b;
  compute_transposed_masks(
      {const_cast<float*>(p.a) + pass.first_depth * p.a_depth_stride + pass.first_row, p.a_depth_stride}, pass.rows,
      depth, pass.masks, a.data());
  pass.a = a.data();
  for (int col = 0; col < p.cols; col += kStripCols) {
    for (int k = 0; k < depth; ++k) {
      const float* source = p.b + (pass.first_depth + k) * p.b_stride + col;
      for (int entry = 0; entry < kStripCols; entry += kLanes) store(load(source + entry), &b[k * kStripCols + entry]);
    }
    multiply_strip<false>(p, pass, col, b.data(), prefetcher);
  }
}

inline void multiply_sparse(const Product& p, TilePrefetcher& prefetcher) {
  SparsePass pass;
  for (pass.first_row = 0; pass.first_row < p.rows; pass.first_row += kMaskRows) {
    pass.rows = std::min(kMaskRows, p.rows - pass.first_row);
    for (pass.first_depth = 0; pass.first_depth < p.depth; pass.first_depth += kPassDepth) {
      (p.is_packed() ? run_packed_pass : run_transposed_pass)(p, pass, std::min(kPassDepth, p.depth - pass.first_depth),
                                                              prefetcher);
    }
  }
}

}  // namespace gnnengine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
