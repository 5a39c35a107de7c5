// Block-level parts of the fused kernels: weights in shared memory, and the partition of rows among warps.
#pragma once

#include <algorithm>

#include "core/kernels/fused_mlp.hpp"
#include "cuda/kernels/tile.cuh"

namespace gnnengine::gpu {

constexpr size_t get_packed_weight_bytes(int width) { return size_t{2} * width * width; }

/// The packed weight matrices of a kernel, and the sequence in which each tile uses them.
struct WeightPlan {
  static constexpr int kMaxMatrices = kMaxInputs + 2 + kMaxGathers;
  /// Shared memory for one mbarrier per matrix, which signals the completion of its bulk copy.
  static constexpr int kMbarrierBytes = 128;

  std::array<const void*, kMaxMatrices> matrices{};
  std::array<int, 2 * kMaxMatrices> sequence{};
  int matrix_count = 0;
  int sequence_length = 0;
  /// Whether all matrices stay in shared memory. Otherwise each iteration streams them through a double buffer.
  bool is_resident = true;

  void append(const Weight& weight) {
    const auto* existing = std::find(matrices.begin(), matrices.begin() + matrix_count, weight.packed);
    if (existing == matrices.begin() + matrix_count) matrices[matrix_count++] = weight.packed;
    sequence[sequence_length++] = static_cast<int>(existing - matrices.begin());
  }
  /// Sets `is_resident`, and returns a block's shared memory size, including `other_bytes` for non-weight data.
  size_t plan_shared_memory(const DeviceContext& context, int width, size_t other_bytes) {
    other_bytes += kMbarrierBytes;
    is_resident = matrix_count * get_packed_weight_bytes(width) + other_bytes <= context.max_shared_bytes();
    return slot_count() * get_packed_weight_bytes(width) + other_bytes;
  }
  constexpr int slot_count() const { return is_resident ? matrix_count : 2; }
};

/// Supplies the matrices of a WeightPlan in shared memory. All threads of the block must make the same calls, up to the
/// last iteration that any warp needs. With `kHopper`, the plan must be resident.
template <int kWidth, bool kHopper, bool kIsWgmmaTile>
class WeightStream {
 public:
  /// Starts the weight copies. Waits for the previous kernel, and for the block's earlier cp.async operations.
  __device__ __forceinline__ explicit WeightStream(const WeightPlan& plan) : plan_(plan) {
    commit_copies();
    if constexpr (!kHopper) {
      for (int matrix_index = 0; matrix_index < (plan.is_resident ? plan.matrix_count : 1); ++matrix_index)
        fetch_matrix(matrix_index, matrix_index);
    } else if (thread_index() < plan.matrix_count) {
      const int matrix_index = thread_index();
      init_mbarrier(get_mbarriers() + matrix_index);
      fence_shared_stores();
      start_bulk_copy(get_slot(matrix_index), plan.matrices[matrix_index], get_packed_weight_bytes(kWidth),
                      get_mbarriers() + matrix_index);
    }
    commit_copies();
    wait_for_copies<1>();
    __syncthreads();
    wait_for_previous_kernel();
  }

  /// Returns the shared memory that follows the weights and mbarriers.
  __device__ __forceinline__ static std::byte* get_trailing_memory(const WeightPlan& plan) {
    return get_slot(plan.slot_count()) + WeightPlan::kMbarrierBytes;
  }

  /// Waits for the next matrix of the sequence, and returns its address in shared memory.
  __device__ __forceinline__ const std::byte* acquire_next() {
    const int matrix_index = plan_.sequence[position_];
    position_ = position_ + 1 < plan_.sequence_length ? position_ + 1 : 0;
    if constexpr (kHopper) {
      wait_for_bulk_copy(get_mbarriers() + matrix_index);
      return get_slot(matrix_index);
    } else {
      if (is_loaded_) return get_slot(matrix_index);
      wait_for_copies<0>();
      // Makes all threads' copies of this matrix visible, and releases the other slot.
      __syncthreads();
      is_loaded_ = plan_.is_resident;
      if (is_loaded_) return get_slot(matrix_index);
      prefetch_slot_ ^= 1;
      fetch_matrix(plan_.sequence[position_], prefetch_slot_);
      commit_copies();
      return get_slot(prefetch_slot_ ^ 1);
    }
  }

  /// Returns whether to repeat the sequence. `has_remaining_rows` refers to the calling warp.
  __device__ __forceinline__ bool has_next_iteration(bool has_remaining_rows) const {
    if constexpr (kHopper && kIsWgmmaTile) {
      return any_in_warp_group(has_remaining_rows);
    } else {
      if (kHopper || plan_.is_resident) return has_remaining_rows;
      // A block must not end with copies in flight.
      wait_for_copies<0>();
      return __syncthreads_or(has_remaining_rows ? 1 : 0) != 0;
    }
  }

 private:
  __device__ __forceinline__ static std::byte* get_slot(int slot_index) {
    return shared_memory() + slot_index * static_cast<int>(get_packed_weight_bytes(kWidth));
  }

  __device__ __forceinline__ void fetch_matrix(int matrix_index, int slot_index) const {
    const auto* source = static_cast<const std::byte*>(plan_.matrices[matrix_index]);
#pragma unroll 1
    for (int offset = 16 * thread_index(); offset < static_cast<int>(get_packed_weight_bytes(kWidth));
         offset += 16 * thread_count()) {
      copy_async16(get_slot(slot_index) + offset, source + offset, true);
    }
  }

  __device__ __forceinline__ uint64_t* get_mbarriers() const {
    return reinterpret_cast<uint64_t*>(get_slot(plan_.slot_count()));
  }

  const WeightPlan& plan_;
  bool is_loaded_ = false;
  int position_ = 0;
  int prefetch_slot_ = 0;
};

/// Assigns each warp one contiguous row range. A small input is spread over many small blocks, to occupy every SM.
struct RowPlan {
  int block_count = 0;
  int threads_per_block = 0;
  int rows_per_warp = 0;

  /// `rows_per_warp` is at least `min_rows` and a multiple of `row_multiple`.
  RowPlan(int rows, int max_block_count, int max_warp_count, int warp_multiple, int min_rows, int row_multiple)
      : rows_per_warp(round_up(std::max(ceil_div(rows, max_block_count * max_warp_count), min_rows), row_multiple)) {
    const int total_warp_count = std::max(ceil_div(rows, rows_per_warp), 1);
    const int warps_per_block = round_up(ceil_div(total_warp_count, max_block_count), warp_multiple);
    block_count = ceil_div(total_warp_count, warps_per_block);
    threads_per_block = warps_per_block * kWarpSize;
  }

  __device__ __forceinline__ static int get_global_warp_index() {
    return block_index() * (thread_count() / kWarpSize) + warp_index();
  }
  __device__ __forceinline__ RowSpan get_warp_rows(int rows) const {
    const int first = min(get_global_warp_index() * rows_per_warp, rows);
    return {first, min(first + rows_per_warp, rows)};
  }
};

/// Compile-time launch configuration: the tile shape, the maximum block size, and the resident blocks per SM.
template <int kRowWidth, int kRowsPerTile, int kWarpsPerBlock, int kBlocksPerSm, bool kIsHopper>
struct BlockShape {
  /// Whether the kernel uses bulk copies and, if is_wgmma_tile, wgmma.
  static constexpr bool kHopper = kIsHopper;
  static constexpr int kWidth = kRowWidth;
  static constexpr int kTileRows = kRowsPerTile;
  static constexpr int kRowGroups = kTileRows / 8;
  static constexpr int kWarps = kWarpsPerBlock;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kResidentBlocks = kBlocksPerSm;

  using Packed = PackedTile<kWidth, kRowGroups>;
  using Floats = FloatTile<kWidth, kRowGroups>;
  using Weights = WeightStream<kWidth, kHopper, is_wgmma_tile(kWidth, kRowGroups)>;

  /// Whether there are spare registers to prefetch a tile. wgmma reads weights from shared memory, not from registers.
  __device__ __forceinline__ static bool has_prefetch_registers() { return kTileRows == 16 && kHopper; }

  static int get_max_blocks(const DeviceContext& context) { return context.sm_count() * kResidentBlocks; }
  /// The maximum shared memory per block at which kResidentBlocks fit on an SM. The driver reserves 1 KiB per block.
  static size_t get_shared_budget(const DeviceContext& context) {
    return (context.max_shared_bytes() + 1024) / kResidentBlocks - 1024;
  }
  static RowPlan plan_rows(const DeviceContext& context, int rows, int min_rows = kTileRows,
                           int row_multiple = kTileRows, int max_warp_count = kWarps) {
    static_assert(kWarps % kWarpGroupWarps == 0);
    const bool uses_wgmma = kHopper && is_wgmma_tile(kWidth, kRowGroups);
    return {rows, get_max_blocks(context), max_warp_count, uses_wgmma ? kWarpGroupWarps : 1, min_rows, row_multiple};
  }
};

inline bool uses_pipelined_kernels(const DeviceContext& context) {
  return context.options().kernel_variant == KernelVariant::pipelined && context.uses_wgmma();
}

/// Calls work.template operator()<kWidth, kHopper>() for the kernels that `context` runs at `width`.
template <class Work>
void select_kernel(const DeviceContext& context, int width, const Work& work) {
  dispatch_width(width, [&]<int kWidth>() {
    if (context.uses_wgmma()) return work.template operator()<kWidth, true>();
    work.template operator()<kWidth, false>();
  });
}

}  // namespace gnnengine::gpu
