// Data movement in the pipelined kernels: weights by TMA bulk copy, and rows staged in shared memory by cp.async.
//
// These kernels support only processor-block MLPs, whose matrices all have a stride of kWidth, so address computation
// is cheap. Loads of out-of-range rows are clamped to the tile's last row instead of being predicated.
#pragma once

#include "cuda/kernels/layers.cuh"

// On other architectures these kernels are empty, and nvcc would report their helper functions as unused.
#if defined(__NVCC__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#pragma nv_diag_suppress 177
#endif

namespace gnnengine::gpu {

/// The operands of a processor-block MLP, which has a norm and a residual: one input and two gathers, or two inputs.
enum class BlockForm : uint8_t { gathers, two_inputs };

template <class Shape, BlockForm kBlockForm>
struct PipelinedShape : Shape {
  static constexpr bool kGathers = kBlockForm == BlockForm::gathers;
  static constexpr int kInputCount = kGathers ? 1 : 2;
};

/// Calls work.template operator()<S>() with the PipelinedShape of Shape<64> or Shape<128>.
template <template <int> class Shape, class Work>
auto select_pipelined_shape(int width, bool gathers, const Work& work) {
  const auto select_form = [&]<class S>() {
    if (gathers) return work.template operator()<PipelinedShape<S, BlockForm::gathers>>();
    return work.template operator()<PipelinedShape<S, BlockForm::two_inputs>>();
  };
  return width <= 64 ? select_form.template operator()<Shape<64>>() : select_form.template operator()<Shape<128>>();
}

/// This lane's two row indices in a 16-row tile.
struct LaneRows {
  int rows[2];

  __device__ __forceinline__ static LaneRows from_tile(RowSpan tile) {
    const int first = tile.first + read_lane_id() / 4;
    const int last = max(tile.end - 1, 0);
    return {{min(first, last), min(first + 8, last)}};
  }

  __device__ __forceinline__ LaneRows map(const int* index) const { return {{index[rows[0]], index[rows[1]]}}; }
};

/// Limit of the 32-bit index in get_fragment_address. A matrix with this row count takes 64 GiB at width 128.
inline constexpr int kMaxPipelinedRows = 1 << 28;

template <int kWidth>
__device__ __forceinline__ std::byte* get_fragment_address(const Matrix& matrix, int row, int fragment) {
  // With one 32-bit index, the compiler keeps no 64-bit base address per matrix in registers.
  return static_cast<std::byte*>(matrix.data) + size_t{16} * (static_cast<unsigned>(row) * (kWidth / 8) + fragment);
}

/// Returns the address of this lane's fragment of the first chunk of `row`. Chunks are kChunkBytes apart.
template <int kWidth>
__device__ __forceinline__ std::byte* get_row_address(const Matrix& matrix, int row) {
  return get_fragment_address<kWidth>(matrix, row, read_lane_id() % 4);
}

inline constexpr int kChunkBytes = 2 * kChunk;

template <int kWidth>
__device__ __forceinline__ PackedTile<kWidth, 2> load_rows(const Matrix& matrix, LaneRows rows) {
  PackedTile<kWidth, 2> tile;
#pragma unroll
  for (int group = 0; group < 2; ++group) {
    const std::byte* row = get_row_address<kWidth>(matrix, rows.rows[group]);
#pragma unroll
    for (int chunk = 0; chunk < kWidth / kChunk; ++chunk) {
      set_chunk(tile.rows[group], chunk, load16(row + chunk * kChunkBytes));
    }
  }
  return tile;
}

/// Stores the fragments that get_fragment(group, chunk) returns, for the valid rows of `tile`.
template <int kWidth, class GetFragment>
__device__ __forceinline__ void store_rows(const Matrix& matrix, RowSpan tile, const GetFragment& get_fragment) {
#pragma unroll
  for (int group = 0; group < 2; ++group) {
    const int row = tile.first + read_lane_id() / 4 + 8 * group;
    std::byte* address = get_row_address<kWidth>(matrix, row);
#pragma unroll
    for (int chunk = 0; chunk < kWidth / kChunk; ++chunk) {
      store16_if(address + chunk * kChunkBytes, get_fragment(group, chunk), row < tile.end);
    }
  }
}

template <int kWidth>
__device__ __forceinline__ void store_tile(const PackedTile<kWidth, 2>& tile, const Matrix& matrix, RowSpan rows) {
  store_rows<kWidth>(matrix, rows, [&](int group, int chunk) { return get_chunk(tile.rows[group], chunk); });
}

/// Prefetches `tile` into L2.
template <int kWidth>
__device__ __forceinline__ void prefetch_rows(const Matrix& matrix, RowSpan tile) {
  constexpr int kLinesPerRow = kWidth / 64;
  const int line = tile.first * kLinesPerRow + read_lane_id();
  if (line < min(tile.first + 16, tile.end) * kLinesPerRow) {
    prefetch_l2(static_cast<std::byte*>(matrix.data) + size_t{128} * static_cast<unsigned>(line));
  }
}

/// `pack_pair` converts a float2 to a bf16x2.
template <int kWidth, class PackPair>
__device__ __forceinline__ uint4 pack_fragment(const FloatRow<kWidth>& row, int chunk, const PackPair& pack_pair) {
  const float2* pairs = &row.pairs[4 * chunk];
  return {pack_pair(pairs[0]), pack_pair(pairs[1]), pack_pair(pairs[2]), pack_pair(pairs[3])};
}

template <int kWidth>
__device__ __forceinline__ void store_rounded(const FloatTile<kWidth, 2>& tile, const Matrix& matrix, RowSpan rows) {
  store_rows<kWidth>(matrix, rows, [&](int group, int chunk) {
    return pack_fragment(tile.rows[group], chunk, [](float2 pair) { return pack_bf16x2(pair); });
  });
}

/// Adds `fragment` to `chunk` of `sums`.
template <int kWidth>
__device__ __forceinline__ void add_fragment(FloatRow<kWidth>& sums, int chunk, uint4 fragment) {
  const FloatRow<kChunk> terms = unpack_row(to_row(fragment));
#pragma unroll
  for (int index = 0; index < 4; ++index) {
    float2& sum = sums.pairs[4 * chunk + index];
    sum = {sum.x + terms.pairs[index].x, sum.y + terms.pairs[index].y};
  }
}

/// The packed weight matrices of a pipelined kernel, in the order of their first use.
struct WeightList {
  static constexpr int kMbarrierBytes = 128;

  std::array<const void*, WeightPlan::kMaxMatrices> weights{};
  int count = 0;

  void append(const Weight& weight) { weights.at(count++) = weight.packed; }
  size_t get_shared_bytes(int width) const { return kMbarrierBytes + count * get_packed_weight_bytes(width); }
};

/// Lists the first-layer weights, then those of the second and third layer.
inline WeightList list_mlp_weights(const FusedMlp& op) {
  WeightList list;
  for (int index = 0; index < op.input_count; ++index) list.append(op.first[index]);
  list.append(op.second);
  list.append(op.third);
  return list;
}

/// Holds a WeightList in shared memory at `kOffset`. Copying all weights takes as long as several products, so the bulk
/// copies are issued one at a time, ahead of their use, and do not delay the first row loads. The block must
/// synchronise between construction and acquire(), and its last thread must acquire every matrix in order.
template <int kWidth, int kOffset>
class ResidentWeights {
 public:
  __device__ __forceinline__ explicit ResidentWeights(const WeightList& list) : list_(list) {
    if (!is_producer_thread()) return;
#pragma unroll 1
    for (int index = 0; index < list.count; ++index) init_mbarrier(get_mbarrier(index));
    fence_shared_stores();
    start_copy(0);
  }

  /// Call once, after issuing the loads that the first product depends on.
  __device__ __forceinline__ void prefetch_second_weight() const {
    if (is_producer_thread() && list_.count > 1) start_copy(1);
  }

  /// Returns the address of matrix `index`. If `is_first_iteration`, waits for its bulk copy first.
  __device__ __forceinline__ const std::byte* acquire(int index, bool is_first_iteration) const {
    if (is_first_iteration) {
      wait_for_bulk_copy(get_mbarrier(index));
      if (is_producer_thread() && index + 2 < list_.count) start_copy(index + 2);
    }
    return get_weight(index);
  }

  /// An `index` equal to WeightList::count gives the end of the weights.
  __device__ __forceinline__ static std::byte* get_weight(int index) {
    return shared_memory() + kOffset + WeightList::kMbarrierBytes + index * kWeightBytes;
  }

 private:
  static constexpr int kWeightBytes = static_cast<int>(get_packed_weight_bytes(kWidth));

  /// The block's last thread issues the copies, since the first warpgroup runs ahead of the others.
  __device__ __forceinline__ static bool is_producer_thread() { return read_thread_id() == thread_count() - 1; }

  __device__ __forceinline__ static uint64_t* get_mbarrier(int index) {
    return reinterpret_cast<uint64_t*>(shared_memory() + kOffset) + index;
  }

  __device__ __forceinline__ void start_copy(int index) const {
    start_bulk_copy(get_weight(index), list_.weights[index], kWeightBytes, get_mbarrier(index));
  }

  const WeightList& list_;
};

/// Loads the gather index of row `lane % 16` of `tile`.
__device__ __forceinline__ int load_source_row(const int* gather_index, RowSpan tile) {
  return gather_index[min(tile.first + read_lane_id() % 16, max(tile.end - 1, 0))];
}

/// `source_row` is from load_source_row.
template <int kWidth>
__device__ __forceinline__ PackedTile<kWidth, 2> load_gather(const Matrix& matrix, int source_row) {
  const int row = read_lane_id() / 4;
  return load_rows<kWidth>(
      matrix, {{__shfl_sync(kFullWarpMask, source_row, row), __shfl_sync(kFullWarpMask, source_row, row + 8)}});
}

/// Waits for the warp's staged rows, except for the `kPending` most recent cp.async groups.
template <int kPending = 0>
__device__ __forceinline__ void wait_for_staged_rows() {
  wait_for_copies<kPending>();
  __syncwarp();
}

/// Shared memory for a warp's 16 rows. A fragment is the 16 bytes that one lane holds of one row group and one chunk.
/// If written with store_operand, the same memory is a grid of 8 x 8 core matrices that wgmma can read.
template <int kWidth>
class WarpBuffer {
 public:
  static constexpr int kChunkCount = kWidth / kChunk;
  static constexpr int kGroupBytes = 8 * kWidth * 2;
  static constexpr int kBytes = 2 * kGroupBytes;

  __device__ __forceinline__ explicit WarpBuffer(std::byte* memory, int lane = lane_index())
      : lane_memory_(memory + 16 * lane) {}

  /// Returns the buffer at an offset of `bytes` from this one.
  __device__ __forceinline__ WarpBuffer offset_by(int bytes) const {
    WarpBuffer buffer = *this;
    buffer.lane_memory_ += bytes;
    return buffer;
  }

  /// Starts copying `tile` of `matrix`. Out-of-range rows are clamped to the last row.
  __device__ __forceinline__ void stage_rows(const Matrix& matrix, RowSpan tile) const {
    for_each_copy(
        matrix, [&](int row) { return min(tile.first + row, tile.end - 1); },
        [](void* fragment, const void* source, int /*row*/) { copy_async16(fragment, source, true); });
  }

  /// Like stage_rows, but zero-fills out-of-range rows, and all rows if `matrix` is null.
  __device__ __forceinline__ void stage_rows_or_zeros(const Matrix& matrix, RowSpan tile) const {
    const int row_count = matrix ? tile.end - tile.first : 0;
    for_each_copy(
        matrix, [&](int row) { return tile.first + row; },
        [&](void* fragment, const void* source, int row) { copy_async16(fragment, source, row < row_count); });
  }

  /// `source_row` is from load_source_row. Adjacent rows often gather the same source rows, so the copies use L1.
  __device__ __forceinline__ void stage_gather(const Matrix& matrix, int source_row) const {
    for_each_copy(
        matrix, [&](int row) { return __shfl_sync(kFullWarpMask, source_row, row); },
        [](void* fragment, const void* source, int /*row*/) { copy_async_cached(fragment, source, true); });
  }

  __device__ __forceinline__ uint4 load_fragment(int group, int chunk) const {
    return load_shared16_volatile(get_fragment(group, chunk));
  }
  __device__ __forceinline__ void store_fragment(int group, int chunk, uint4 words) const {
    store16(get_fragment(group, chunk), words);
  }

  __device__ __forceinline__ PackedTile<kWidth, 2> load_tile() const {
    PackedTile<kWidth, 2> tile;
#pragma unroll
    for (int group = 0; group < 2; ++group) {
#pragma unroll
      for (int chunk = 0; chunk < kChunkCount; ++chunk) set_chunk(tile.rows[group], chunk, load_fragment(group, chunk));
    }
    return tile;
  }

  __device__ __forceinline__ void store_operand(int group, int chunk, uint4 words) const {
    store_matrices(get_fragment(group, chunk), words);
  }
  __device__ __forceinline__ uint4 load_operand(int group, int chunk) const {
    return load_matrices<false>(get_fragment(group, chunk));
  }

 private:
  /// Eight lanes copy each 128-byte cache line, since the limit on requests in flight is independent of their size.
  template <class GetSourceRow, class Copy>
  __device__ __forceinline__ void for_each_copy(const Matrix& matrix, const GetSourceRow& get_source_row,
                                                const Copy& copy) const {
    const int lane = read_lane_id();
    std::byte* destination = lane_memory_ - 16 * lane + lane % 8 / 4 * 16 * kWarpSize + lane / 8 * 64 + lane % 4 * 16;
    // Other lanes must have finished reading the fragments that this lane overwrites.
    __syncwarp();
#pragma unroll
    for (int first_row = 0; first_row < 16; first_row += 4) {
      const int row = first_row + lane / 8;
      const std::byte* source = get_fragment_address<kWidth>(matrix, get_source_row(row), lane % 8);
#pragma unroll
      for (int line = 0; line < kWidth / 64; ++line) {
        copy(destination + first_row / 8 * kGroupBytes + first_row % 8 * 64 + line * 2 * 16 * kWarpSize,
             source + 128 * line, row);
      }
    }
  }

  __device__ __forceinline__ std::byte* get_fragment(int group, int chunk) const {
    return lane_memory_ + group * kGroupBytes + chunk * 16 * kWarpSize;
  }

  std::byte* lane_memory_;
};

template <int kWidth>
__device__ __forceinline__ void add_staged_rows(FloatTile<kWidth, 2>& sums, WarpBuffer<kWidth> buffer) {
#pragma unroll
  for (int chunk = 0; chunk < kWidth / kChunk; ++chunk) {
#pragma unroll
    for (int group = 0; group < 2; ++group) add_fragment(sums.rows[group], chunk, buffer.load_fragment(group, chunk));
  }
}

}  // namespace gnnengine::gpu
