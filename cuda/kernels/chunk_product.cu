// The matrix products within segments, in fp32. One factor has only a few dozen columns, so they are memory-bound.
#include "cuda/arch/hardware.cuh"
#include "cuda/kernels/kernels.cuh"

namespace gnnengine::gpu {
namespace {

constexpr int kChunkThreads = 256;
constexpr int kDepthStep = 32;
/// Each thread computes a square of this many rows and columns.
constexpr int kThreadSpan = 4;
constexpr int kTileEntries = kChunkThreads * kThreadSpan * kThreadSpan;
/// Keeps the rows of shared memory aligned to 16 bytes, and spreads a column over the banks.
constexpr int kSharedPadding = 4;

struct ChunkGrid {
  SegmentProduct product;
  int row_tile_count;
  int col_tile_count;
};

struct alignas(16) ThreadValues {
  float values[kThreadSpan];
};

/// Copies kDepthStep x kSize entries of `matrix` from (`first_k`, `first_index`) to `shared`, and zeros beyond its
/// bounds. `is_depth_major` is whether k is the row index of `matrix`.
template <int kSize>
__device__ __forceinline__ void load_operand_tile(const Matrix& matrix, bool is_depth_major, int first_k,
                                                  int first_index, float* shared) {
  for (int entry = thread_index(); entry < kDepthStep * kSize; entry += kChunkThreads) {
    const int k = is_depth_major ? entry / kSize : entry % kDepthStep;
    const int index = is_depth_major ? entry % kSize : entry / kDepthStep;
    const int row = is_depth_major ? first_k + k : first_index + index;
    const int col = is_depth_major ? first_index + index : first_k + k;
    shared[k * (kSize + kSharedPadding) + index] = row < matrix.rows && col < matrix.cols ? matrix.get(row, col) : 0.0F;
  }
}

/// A thread block computes one tile of kRows rows of one chunk's product.
template <int kRows>
__global__ void __launch_bounds__(kChunkThreads) chunk_product_kernel(const __grid_constant__ ChunkGrid grid) {
  constexpr int kCols = kTileEntries / kRows;
  wait_for_previous_kernel();
  const int first_col = block_index() % grid.col_tile_count * kCols;
  const int first_row = block_index() / grid.col_tile_count % grid.row_tile_count * kRows;
  const ChunkProduct chunk = grid.product.get_chunk(block_index() / grid.col_tile_count / grid.row_tile_count);
  if (first_row >= chunk.out.matrix.rows) return;

  auto* const a_tile = reinterpret_cast<float*>(shared_memory());
  float* const b_tile = a_tile + kDepthStep * (kRows + kSharedPadding);
  const int row_offset = thread_index() / (kCols / kThreadSpan) * kThreadSpan;
  const int col_offset = thread_index() % (kCols / kThreadSpan) * kThreadSpan;
  float sums[kThreadSpan][kThreadSpan] = {};
  for (int first_k = 0; first_k < chunk.get_depth(); first_k += kDepthStep) {
    if (first_k > 0) __syncthreads();
    load_operand_tile<kRows>(chunk.a, chunk.transpose_a, first_k, first_row, a_tile);
    load_operand_tile<kCols>(chunk.b, !chunk.transpose_b, first_k, first_col, b_tile);
    __syncthreads();
#pragma unroll 8
    for (int k = 0; k < kDepthStep; ++k) {
      const auto a = *reinterpret_cast<const ThreadValues*>(a_tile + k * (kRows + kSharedPadding) + row_offset);
      const auto b = *reinterpret_cast<const ThreadValues*>(b_tile + k * (kCols + kSharedPadding) + col_offset);
#pragma unroll
      for (int entry = 0; entry < kThreadSpan * kThreadSpan; ++entry)
        sums[entry / kThreadSpan][entry % kThreadSpan] += a.values[entry / kThreadSpan] * b.values[entry % kThreadSpan];
    }
  }
#pragma unroll
  for (int entry = 0; entry < kThreadSpan * kThreadSpan; ++entry) {
    const int row = first_row + row_offset + entry / kThreadSpan;
    const int col = first_col + col_offset + entry % kThreadSpan;
    if (row >= chunk.out.matrix.rows || col >= chunk.out.matrix.stride) continue;
    const float addend = chunk.addend ? chunk.addend.get(row, col) : 0.0F;
    chunk.out.store(row, col, addend + sums[entry / kThreadSpan][entry % kThreadSpan]);
  }
}

template <int kRows>
void launch_chunk_products(const DeviceContext& context, const SegmentProduct& product) {
  constexpr int kCols = kTileEntries / kRows;
  const int chunk_rows = product.kind == SegmentProduct::Kind::outer ? product.block_rows : RowSegments::kChunkRows;
  const ChunkGrid grid{product, ceil_div(chunk_rows, kRows), ceil_div(product.out.matrix.stride, kCols)};
  context.launch(chunk_product_kernel<kRows>, product.rows.get_slot_count() * grid.row_tile_count * grid.col_tile_count,
                 kChunkThreads, kDepthStep * (kRows + kCols + 2 * kSharedPadding) * sizeof(float), grid);
}

}  // namespace

void multiply_chunks(const DeviceContext& context, const SegmentProduct& product) {
  const bool is_narrow = product.kind != SegmentProduct::Kind::outer && product.out.matrix.stride <= 64;
  is_narrow ? launch_chunk_products<128>(context, product) : launch_chunk_products<32>(context, product);
}

}  // namespace gnnengine::gpu
