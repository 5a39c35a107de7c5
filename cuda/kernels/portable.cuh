// The GPU kernels that run the portable kernels of core/kernels/launch.hpp.
#pragma once

#include <algorithm>
#include <bit>

#include "cuda/kernels/kernels.cuh"

namespace gnnengine::gpu::portable {

inline constexpr int kThreads = 256;
inline constexpr int kWarps = kThreads / kWarpSize;

template <class Body>
struct Range {
  Body body;
  int rows;
  int cols;
  int log2_lanes;  ///< The threads per row are a power of two, so that indexing needs no division.

  __device__ __forceinline__ int row() const {
    return block_index() * (kThreads >> log2_lanes) + (thread_index() >> log2_lanes);
  }
  __device__ __forceinline__ int first_col() const { return thread_index() & (lane_count() - 1); }
  __device__ __forceinline__ int lane_count() const { return 1 << log2_lanes; }
  int block_count() const { return cols > 0 ? ceil_div(rows, kThreads >> log2_lanes) : 0; }
};

template <class Body>
__global__ void __launch_bounds__(kThreads) elementwise_kernel(const __grid_constant__ Range<Body> range) {
  wait_for_previous_kernel();
  if (range.row() >= range.rows) return;
  for (int col = range.first_col(); col < range.cols; col += range.lane_count()) range.body(range.row(), col);
}

/// One warp per row.
template <class Body>
__global__ void __launch_bounds__(kThreads) row_sum_kernel(const __grid_constant__ Range<Body> range) {
  wait_for_previous_kernel();
  if (range.row() >= range.rows) return;
  kernels::Pair<float> sums{};
  for (int col = lane_index(); col < range.cols; col += kWarpSize) sums = sums + range.body.term(range.row(), col);
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    sums.first += __shfl_xor_sync(kFullWarpMask, sums.first, distance);
    sums.second += __shfl_xor_sync(kFullWarpMask, sums.second, distance);
  }
  if (lane_index() == 0) range.body.finish(range.row(), sums);
}

template <class Body>
struct ColumnRange {
  Body body;
  int rows;
  int cols;
  int part_count;
  float* partials;
};

/// Each block sums 32 columns over every `part_count`-th group of kWarps rows.
template <class Body>
__global__ void __launch_bounds__(kThreads) column_sum_kernel(const __grid_constant__ ColumnRange<Body> range) {
  wait_for_previous_kernel();
  const int warp = warp_index();
  const int part = block_index() % range.part_count;
  const int col = block_index() / range.part_count * kWarpSize + lane_index();
  float sum = 0;
  for (int row = part * kWarps + warp; col < range.cols && row < range.rows; row += range.part_count * kWarps) {
    sum += range.body.term(row, col);
  }
  auto* shared = reinterpret_cast<float*>(shared_memory());
  shared[thread_index()] = sum;
  __syncthreads();
  if (warp > 0 || col >= range.cols) return;
  for (int other_warp = 1; other_warp < kWarps; ++other_warp) sum += shared[other_warp * kWarpSize + lane_index()];
  range.partials[part * range.cols + col] = sum;
}

using Sums = kernels::Pair<double>;

template <class Body>
struct TotalRange {
  Body body;
  int64_t entry_count;
  int cols;
  int block_count;
  Sums* partials;
};

/// Each block writes one partial sum.
template <class Body>
__global__ void __launch_bounds__(kThreads) total_sum_kernel(const __grid_constant__ TotalRange<Body> range) {
  wait_for_previous_kernel();
  Sums sums{};
  for (int64_t entry = block_index() * kThreads + thread_index(); entry < range.entry_count;
       entry += range.block_count * kThreads) {
    sums = sums + range.body.term(static_cast<int>(entry / range.cols), static_cast<int>(entry % range.cols));
  }
  auto* shared = reinterpret_cast<Sums*>(shared_memory());
  shared[thread_index()] = sums;
  for (int distance = kThreads / 2; distance > 0; distance /= 2) {
    __syncthreads();
    if (thread_index() < distance) shared[thread_index()] = shared[thread_index()] + shared[thread_index() + distance];
  }
  if (thread_index() == 0) range.partials[block_index()] = shared[0];
}

template <ElementwiseKernel Body>
void launch_portable(const DeviceContext& context, const Body& body, int rows, int cols, void* /*result*/ = nullptr) {
  const int log2_lanes = std::countr_zero(std::bit_ceil(static_cast<unsigned>(std::min(cols, kThreads))));
  const Range<Body> range{body, rows, cols, log2_lanes};
  context.launch(elementwise_kernel<Body>, range.block_count(), kThreads, 0, range);
}

template <RowSumKernel Body>
void launch_portable(const DeviceContext& context, const Body& body, int rows, int cols, void* /*result*/) {
  const Range<Body> range{body, rows, cols, std::countr_zero(unsigned{kWarpSize})};
  context.launch(row_sum_kernel<Body>, range.block_count(), kThreads, 0, range);
}

template <ColumnSumKernel Body>
void launch_portable(const DeviceContext& context, const Body& body, int rows, int cols, void* result) {
  constexpr int kMinRowsPerBlock = 64;
  const int max_part_count = static_cast<int>(context.scratch().size()) / cols;
  require(max_part_count > 0, "add_column_sums: {} columns exceed the scratch capacity of {} floats", cols,
          context.scratch().size());
  const int part_count = std::clamp(rows / kMinRowsPerBlock, 1, std::min(max_part_count, 2 * context.sm_count()));
  context.launch(column_sum_kernel<Body>, part_count * ceil_div(cols, kWarpSize), kThreads, kThreads * sizeof(float),
                 {body, rows, cols, part_count, context.scratch().data()});
  add_partial_sums(context, std::array{PartialSums{context.scratch().data(), part_count, cols, 1, cols, 0,
                                                   static_cast<float*>(result)}});
}

template <TotalSumKernel Body>
void launch_portable(const DeviceContext& context, const Body& body, int rows, int cols, void* result) {
  const int64_t entry_count = static_cast<int64_t>(rows) * cols;
  const auto block_count =
      static_cast<int>(std::min<int64_t>(ceil_div<int64_t>(entry_count, kThreads), 4 * context.sm_count()));
  context.launch(total_sum_kernel<Body>, block_count, kThreads, kThreads * sizeof(Sums),
                 {body, entry_count, cols, block_count, reinterpret_cast<Sums*>(context.scratch().data())});
  reduce_scratch_sums(context, block_count, static_cast<Sums*>(result));
}

}  // namespace gnnengine::gpu::portable
