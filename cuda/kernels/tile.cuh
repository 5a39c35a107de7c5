// Register tiles: the rows that one warp holds in registers.
//
// Lane 4g + t holds rows g, g + 8 and so on: one from each row group of 8. Of every chunk of 32 features it holds
// features 8t to 8t + 7 as four pairs, so loads and stores move 16-byte fragments. The tensor cores interpret that
// lane's pair j as columns 8j + 2t and 8j + 2t + 1. The packed weights are permuted to match, and all other operations
// are independent of the feature order. So one layer's accumulators become the next layer's operand in place.
//
// Loops over register arrays use an index: nvcc unrolls range-based loops too late to avoid local memory.
#pragma once

#include "cuda/arch/operand_layout.hpp"
#include "cuda/runtime/device_context.cuh"

namespace gnnengine::gpu {

inline constexpr int kChunk = 32;

/// The valid rows [first, end) of a tile. Out-of-range rows load as zeros and are not stored.
struct RowSpan {
  int first;
  int end;

  __device__ __forceinline__ bool has_rows() const { return first < end; }
  __device__ __forceinline__ RowSpan advance(int row_count) const { return {first + row_count, end}; }
  __device__ __forceinline__ int row(int group) const { return first + 8 * group + read_lane_id() / 4; }
  __device__ __forceinline__ bool has_row(int group) const { return row(group) < end; }
};

template <int kWidth>
struct PackedRow {
  uint32_t pairs[kWidth / 8];
};

template <int kWidth>
struct FloatRow {
  float2 pairs[kWidth / 8];
};

template <int kWidth, int kRowGroups>
struct PackedTile {
  PackedRow<kWidth> rows[kRowGroups];
};

template <int kWidth, int kRowGroups>
struct FloatTile {
  FloatRow<kWidth> rows[kRowGroups];
};

__device__ __forceinline__ float2 unpack_bf16x2(uint32_t word) {
  return {__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000U)};
}

__device__ __forceinline__ int get_lane_first_feature(int lane = lane_index()) { return 8 * (lane % 4); }

/// Returns this lane's 16-byte fragment of `chunk`.
template <int kWidth>
__device__ __forceinline__ uint4 get_chunk(const PackedRow<kWidth>& row, int chunk) {
  return {row.pairs[4 * chunk], row.pairs[4 * chunk + 1], row.pairs[4 * chunk + 2], row.pairs[4 * chunk + 3]};
}

template <int kWidth>
__device__ __forceinline__ void set_chunk(PackedRow<kWidth>& row, int chunk, uint4 words) {
  row.pairs[4 * chunk] = words.x;
  row.pairs[4 * chunk + 1] = words.y;
  row.pairs[4 * chunk + 2] = words.z;
  row.pairs[4 * chunk + 3] = words.w;
}

__device__ __forceinline__ PackedRow<kChunk> to_row(uint4 words) { return {{words.x, words.y, words.z, words.w}}; }

template <int kWidth>
__device__ __forceinline__ FloatRow<kWidth> unpack_row(const PackedRow<kWidth>& row) {
  FloatRow<kWidth> values;
#pragma unroll
  for (int index = 0; index < kWidth / 8; ++index) values.pairs[index] = unpack_bf16x2(row.pairs[index]);
  return values;
}

__device__ __forceinline__ void store_floats(float* destination, float2 first, float2 second) {
  store16(destination,
          {__float_as_uint(first.x), __float_as_uint(first.y), __float_as_uint(second.x), __float_as_uint(second.y)});
}

/// Chunks beyond the matrix's stride are zeros.
template <int kWidth>
__device__ __forceinline__ PackedRow<kWidth> load_row(const Matrix& matrix, int row, bool valid, int first_col = 0) {
  PackedRow<kWidth> loaded;
  const uint16_t* source = matrix.row<uint16_t>(valid ? row : 0) + first_col + get_lane_first_feature(read_lane_id());
#pragma unroll
  for (int chunk = 0; chunk < kWidth / kChunk; ++chunk) {
    set_chunk(loaded, chunk, load16_if(source + chunk * kChunk, valid && first_col + chunk * kChunk < matrix.stride));
  }
  return loaded;
}

template <int kWidth>
__device__ __forceinline__ void store_row(const PackedRow<kWidth>& row, uint16_t* destination, int cols) {
  uint16_t* lane_address = destination + get_lane_first_feature(read_lane_id());
#pragma unroll
  for (int chunk = 0; chunk < kWidth / kChunk; ++chunk) {
    if (chunk * kChunk < cols) store16(lane_address + chunk * kChunk, get_chunk(row, chunk));
  }
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ void load(PackedTile<kWidth, kRowGroups>& tile, const Matrix& matrix, RowSpan rows,
                                     int first_col = 0) {
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group)
    tile.rows[group] = load_row<kWidth>(matrix, rows.row(group), rows.has_row(group), first_col);
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ void store(const PackedTile<kWidth, kRowGroups>& tile, const Matrix& matrix, RowSpan rows) {
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group) {
    if (rows.has_row(group)) store_row(tile.rows[group], matrix.row<uint16_t>(rows.row(group)), matrix.stride);
  }
}

/// Prefetches the tile after `rows` into L2. `matrix` may be null.
template <int kTileRows>
__device__ __forceinline__ void prefetch_next_tile(const Matrix& matrix, RowSpan rows) {
  constexpr int kLineEntries = 64;
  const int first = rows.first + kTileRows;
  const int entry = read_lane_id() * kLineEntries;
  if (entry < min(rows.end - first, kTileRows) * matrix.stride) prefetch_l2(matrix.row<uint16_t>(first) + entry);
}

/// Loads this lane's pair `index` of a float vector. Two consecutive pairs share one 16-byte load.
__device__ __forceinline__ float2 load_pair(const float* vector, int index) {
  const uint4 words = load16(vector + index / 4 * kChunk + index / 2 % 2 * 4 + get_lane_first_feature());
  return {__uint_as_float(index % 2 == 0 ? words.x : words.z), __uint_as_float(index % 2 == 0 ? words.y : words.w)};
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ void init_from_bias(FloatTile<kWidth, kRowGroups>& tile, const float* bias) {
#pragma unroll
  for (int index = 0; index < kWidth / 8; ++index) {
    const float2 term = load_pair(bias, index);
#pragma unroll
    for (int group = 0; group < kRowGroups; ++group) tile.rows[group].pairs[index] = term;
  }
}

template <int kWidth>
__device__ __forceinline__ void add(FloatRow<kWidth>& sums, const PackedRow<kWidth>& row, float scale = 1.0F) {
#pragma unroll
  for (int index = 0; index < kWidth / 8; ++index) {
    const float2 pair = unpack_bf16x2(row.pairs[index]);
    sums.pairs[index].x += scale * pair.x;
    sums.pairs[index].y += scale * pair.y;
  }
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ void add(FloatTile<kWidth, kRowGroups>& sums, const PackedTile<kWidth, kRowGroups>& tile) {
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group) add(sums.rows[group], tile.rows[group]);
}

template <int kWidth>
__device__ __forceinline__ PackedRow<kWidth> round_to_bf16(const FloatRow<kWidth>& row) {
  PackedRow<kWidth> packed;
#pragma unroll
  for (int index = 0; index < kWidth / 8; ++index) packed.pairs[index] = pack_bf16x2(row.pairs[index]);
  return packed;
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ void store(const FloatTile<kWidth, kRowGroups>& tile, const Matrix& matrix, RowSpan rows) {
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group) {
    if (rows.has_row(group))
      store_row(round_to_bf16(tile.rows[group]), matrix.row<uint16_t>(rows.row(group)), matrix.stride);
  }
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ void add(FloatTile<kWidth, kRowGroups>& tile, const Matrix& matrix, RowSpan rows) {
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group)
    add(tile.rows[group], load_row<kWidth>(matrix, rows.row(group), rows.has_row(group)));
}

/// Maps a feature index to its tensor-core column. The permutation is its own inverse.
constexpr int permute_feature(int feature) {
  return feature / kChunk * kChunk + feature % 8 / 2 * 8 + feature % kChunk / 8 * 2 + feature % 2;
}

/// Returns the element index of weight (`in`, `out`) in a packed matrix: a row-major grid of 8 x 8 core matrices. Each
/// is 128 contiguous bytes, so ldmatrix has no bank conflicts, with or without transposition.
constexpr int get_packed_weight_index(int width, int in, int out) {
  const int row = permute_feature(in);
  const int col = permute_feature(out);
  return (row / 8 * (width / 8) + col / 8) * 64 + row % 8 * 8 + col % 8;
}

/// Returns a copy that the compiler cannot elide. 16-byte accesses and the tensor cores need different register
/// assignments, and ptxas would rematerialise a plain copy every few MMA instructions.
template <int kWidth, int kRowGroups>
__device__ __forceinline__ PackedTile<kWidth, kRowGroups> make_opaque_copy(PackedTile<kWidth, kRowGroups> tile) {
  const uint32_t zero = blockIdx.y;
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group) {
#pragma unroll
    for (int index = 0; index < kWidth / 8; ++index) tile.rows[group].pairs[index] |= zero;
  }
  return tile;
}

/// Whether Hopper multiplies tiles of this shape with wgmma. Narrower tiles would not benefit.
constexpr bool is_wgmma_tile(int width, int row_group_count) { return width >= 64 && row_group_count == 2; }

struct NoWork {
  __device__ __forceinline__ void operator()() const {}
};

/// sums += in @ W, or in @ W^T if `kTransposed`, where `packed_weight` is W in shared memory. `in` may hold only the
/// columns from `first_col` on. With wgmma, `overlapped_work` runs while the product is in flight.
template <bool kTransposed, bool kHopper, int kWidth, int kDepth, int kRowGroups, class Work = NoWork>
__device__ __forceinline__ void multiply_accumulate(FloatTile<kWidth, kRowGroups>& sums,
                                                    const PackedTile<kDepth, kRowGroups>& in,
                                                    const std::byte* packed_weight, int first_col = 0,
                                                    const Work& overlapped_work = {}) {
  constexpr int kMatrixBytes = 128;
  constexpr int kDepthStride = kTransposed ? kMatrixBytes : kWidth / 8 * kMatrixBytes;
  constexpr int kOutStride = kTransposed ? kWidth / 8 * kMatrixBytes : kMatrixBytes;
  if constexpr (kHopper && is_wgmma_tile(kWidth, kRowGroups)) {
    const auto& [top, bottom] = in.rows;
    uint4 a[kDepth / 16];
#pragma unroll
    for (int index = 0; index < kDepth / 8; index += 2) {
      a[index / 2] = {top.pairs[index], bottom.pairs[index], top.pairs[index + 1], bottom.pairs[index + 1]};
    }
    return run_register_wgmma<!kTransposed, kDepthStride, kOutStride>(
        sums.rows[0].pairs, sums.rows[1].pairs, a, packed_weight + first_col / 8 * kDepthStride, overlapped_work);
  } else {
    overlapped_work();
    const int lane = read_lane_id();
    const std::byte* lane_address =
        packed_weight + (first_col / 8 + lane / 8 % 2) * kDepthStride + lane / 16 * kOutStride + lane % 8 * 16;
#pragma unroll
    for (int depth = 0; depth < kDepth / 8; depth += 2) {
      uint4 a[kRowGroups / 2];
#pragma unroll
      for (int top = 0; top < kRowGroups; top += 2) {
        a[top / 2] = {in.rows[top].pairs[depth], in.rows[top + 1].pairs[depth], in.rows[top].pairs[depth + 1],
                      in.rows[top + 1].pairs[depth + 1]};
      }
#pragma unroll
      for (int out = 0; out < kWidth / 8; out += 2) {
        // mma needs pairs along K, which is the row index of the packed matrix unless `kTransposed`.
        const uint4 b = load_matrices<!kTransposed>(lane_address + depth * kDepthStride + out * kOutStride);
#pragma unroll
        for (int top = 0; top < kRowGroups; top += 2) {
          mma(sums.rows[top].pairs[out], sums.rows[top + 1].pairs[out], a[top / 2], b.x, b.y);
          mma(sums.rows[top].pairs[out + 1], sums.rows[top + 1].pairs[out + 1], a[top / 2], b.z, b.w);
        }
      }
    }
  }
}

/// Reduces `sum` over the four lanes that hold one row.
__device__ __forceinline__ float sum_row_lanes(float sum) {
  sum += __shfl_xor_sync(kFullWarpMask, sum, 1);
  return sum + __shfl_xor_sync(kFullWarpMask, sum, 2);
}

/// The reciprocal of a LayerNorm's feature count. The remaining columns of a tile are padding.
struct NormWidth {
  float reciprocal;

  NormWidth(int feature_count) : reciprocal(1.0F / static_cast<float>(feature_count)) {}
};

/// LayerNorm without gain and shift. Writes each row's inverse standard deviation.
/// Padding columns must be zero, and become finite values that the zero padding of the gain cancels.
template <int kWidth, int kRowGroups>
__device__ __forceinline__ void normalise(FloatTile<kWidth, kRowGroups>& tile, NormWidth width,
                                          float (&inverse_stds)[kRowGroups]) {
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group) {
    float2(&pairs)[kWidth / 8] = tile.rows[group].pairs;
    float2 sum{};
    float2 squares{};
#pragma unroll
    for (int index = 0; index < kWidth / 8; ++index) {
      const float2 pair = pairs[index];
      sum = {sum.x + pair.x, sum.y + pair.y};
      squares = {squares.x + pair.x * pair.x, squares.y + pair.y * pair.y};
    }
    // The cancellation in this variance stays below bf16's rounding until the mean is 100 standard deviations.
    const float mean = sum_row_lanes(sum.x + sum.y) * width.reciprocal;
    const float variance = sum_row_lanes(squares.x + squares.y) * width.reciprocal - mean * mean;
    const float scale = rsqrtf((variance < 0 ? 0 : variance) + kNormEpsilon);
    const float offset = -mean * scale;
#pragma unroll
    for (int index = 0; index < kWidth / 8; ++index) {
      pairs[index] = {pairs[index].x * scale + offset, pairs[index].y * scale + offset};
    }
    inverse_stds[group] = scale;
  }
}

}  // namespace gnnengine::gpu
