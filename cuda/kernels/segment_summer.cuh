// The segment reduction in the epilogue of the fused forward kernels.
#pragma once

#include "cuda/kernels/block.cuh"

namespace gnnengine::gpu {

/// Sums a warp's rows by segment. Each segment belongs to exactly one warp, so no atomics are needed. Rows are
/// transposed through shared memory, eight at a time, so that each lane sums a few columns.
template <int kWidth, int kTileRows>
class SegmentSummer {
 public:
  /// In bf16 elements. Consecutive rows are offset by 64 bytes, so a quarter warp's stores have no bank conflicts.
  static constexpr int kPitch = kWidth % 64 == 0 ? kWidth + 32 : kWidth;
  static constexpr int kStagingBytes = 8 * kPitch * 2;

  static constexpr int kWindowRows = kWarpSize / 2;

  /// Aligns both ends of `rows` down to segment boundaries. `staging` has kStagingBytes for each warp.
  __device__ __forceinline__ SegmentSummer(const MlpForward& pass, RowSpan& rows, std::byte* staging)
      : pass_(pass), staging_(reinterpret_cast<uint16_t*>(staging + warp_index() * kStagingBytes)) {
    if (!pass.summed) return;
    // Each half warp scans backwards from one end. Only a segment longer than the window needs a load of its offset.
    const int lane = read_lane_id();
    const int row = (lane < kWindowRows ? rows.first : rows.end) - lane % kWindowRows;
    const int segment = row >= 0 ? get_segment(row) : -1;
    const int end_segment = __shfl_sync(kFullWarpMask, segment, lane / kWindowRows * kWindowRows);
    const unsigned boundary_mask = __ballot_sync(kFullWarpMask, segment != end_segment);
    const auto find_start = [&](int end_row, int first_lane) {
      const int distance = __ffs(static_cast<int>(boundary_mask >> first_lane & 0xffffU));
      const int long_segment = __shfl_sync(kFullWarpMask, segment, first_lane);
      return distance > 0 ? end_row + 2 - distance : pass.op.segments.offsets[long_segment];
    };
    rows = {broadcast_from_lane_zero(find_start(rows.first, 0)),
            broadcast_from_lane_zero(find_start(rows.end, kWindowRows))};
    const int first_segment = broadcast_from_lane_zero(segment);
    get_running_sums() = {};
    if (RowPlan::get_global_warp_index() == 0) clear_segments(0, first_segment);
  }

  /// Starts loading the segment indices of a tile.
  __device__ __forceinline__ void load_segments(RowSpan rows) {
    const int lane = read_lane_id();
    const int row = rows.first + lane;
    const bool valid = pass_.summed && lane < kTileRows && row < rows.end;
    segment_ = valid ? pass_.op.segments.row_to_segment[row] : 0;
    next_segment_ = valid ? get_segment(row + 1) : 0;
  }

  /// Accumulates the tile of the last load_segments call. get_group(group) returns one row group of it.
  template <class GetGroup>
  __device__ __forceinline__ void add_tile(const GetGroup& get_group) {
    const unsigned segment_end_mask = __ballot_sync(kFullWarpMask, segment_ != next_segment_);
    const float scale = compute_scale(segment_end_mask);
#pragma unroll 1
    for (unsigned gap_mask = __ballot_sync(kFullWarpMask, next_segment_ - segment_ > 1); gap_mask != 0;
         gap_mask &= gap_mask - 1) {
      const int lane = __ffs(static_cast<int>(gap_mask)) - 1;
      clear_segments(__shfl_sync(kFullWarpMask, segment_, lane) + 1, __shfl_sync(kFullWarpMask, next_segment_, lane));
    }
    Sums sums = get_running_sums();
    __syncwarp();
#pragma unroll
    for (int group = 0; group < kTileRows / 8; ++group)
      add_group(sums, get_group(group), 8 * group, segment_end_mask, scale);
    get_running_sums() = sums;
  }

 private:
  static constexpr int kLanePairs = kWidth < 64 ? 1 : kWidth / 64;

  /// A lane's columns of one row.
  struct alignas(4 * kLanePairs) Columns {
    uint32_t pairs[kLanePairs];
  };

  struct alignas(8 * kLanePairs) Sums {
    float2 pairs[kLanePairs];
  };

  /// Between tiles, the current segment's sums are stored in the staging memory to reduce register pressure.
  __device__ __forceinline__ Sums& get_running_sums() const {
    return reinterpret_cast<Sums*>(staging_)[read_lane_id()];
  }

  __device__ __forceinline__ int get_segment(int row) const {
    return row < pass_.op.rows ? pass_.op.segments.row_to_segment[row] : pass_.summed.rows;
  }

  /// Returns the scale of the segment that ends at this lane's row. Bit i of `segment_end_mask` marks an end at row i.
  __device__ __forceinline__ float compute_scale(unsigned segment_end_mask) {
    if (pass_.op.reduction != Reduction::mean) return 1.0F;
    const auto count_segment_rows = [&](unsigned earlier_end_mask, int row_count) {
      return row_count - (32 - __clz(static_cast<int>(earlier_end_mask))) +
             (earlier_end_mask == 0 ? carried_row_count_ : 0);
    };
    const int lane = read_lane_id();
    const int size = count_segment_rows(segment_end_mask & ((1U << lane) - 1), lane + 1);
    carried_row_count_ = count_segment_rows(segment_end_mask, kTileRows);
    return __fdividef(1.0F, static_cast<float>(size));
  }

  __device__ __forceinline__ void add_group(Sums& sums, const PackedRow<kWidth>& rows, int first_row,
                                            unsigned segment_end_mask, float scale) {
    const int lane = read_lane_id();
    store_row(rows, staging_ + lane / 4 * kPitch, kWidth);
    __syncwarp();
    Columns staged[8];
#pragma unroll
    for (int row = 0; row < 8; ++row) {
      staged[row] = reinterpret_cast<const Columns*>(staging_ + row * kPitch)[lane % (kWidth / 2 / kLanePairs)];
    }
    __syncwarp();
#pragma unroll
    for (int row = 0; row < 8; ++row) {
#pragma unroll
      for (int index = 0; index < kLanePairs; ++index) {
        const float2 pair = unpack_bf16x2(staged[row].pairs[index]);
        sums.pairs[index] = {sums.pairs[index].x + pair.x, sums.pairs[index].y + pair.y};
      }
      if ((segment_end_mask >> (first_row + row) & 1U) == 0) continue;
      const float factor = __shfl_sync(kFullWarpMask, scale, first_row + row);
      Columns result;
#pragma unroll
      for (int index = 0; index < kLanePairs; ++index) {
        result.pairs[index] = pack_bf16x2({factor * sums.pairs[index].x, factor * sums.pairs[index].y});
        sums.pairs[index] = {};
      }
      store_segment(__shfl_sync(kFullWarpMask, segment_, first_row + row), lane, result);
    }
  }

  __device__ __forceinline__ void store_segment(int segment, int lane, Columns columns) const {
    if (2 * kLanePairs * lane >= pass_.summed.stride) return;
    reinterpret_cast<Columns*>(pass_.summed.row<uint16_t>(segment))[lane] = columns;
  }

  /// Writes zeros for the empty segments [first, end).
  __device__ __forceinline__ void clear_segments(int first, int end) const {
#pragma unroll 1
    for (int segment = first; segment < end; ++segment) store_segment(segment, read_lane_id(), {});
  }

  const MlpForward& pass_;
  uint16_t* staging_;
  // Lane i holds the segments of the tile's rows i and i + 1.
  int segment_ = 0;
  int next_segment_ = 0;
  int carried_row_count_ = 0;  ///< Rows of the current segment in earlier tiles.
};

/// The number of rows by which alignment to segment boundaries lengthens a row range, on a typical mesh.
inline constexpr int kSegmentSlack = 7;

template <class S>
RowPlan plan_forward_rows(const DeviceContext& context, const MlpForward& pass, int max_warp_count = S::kWarps) {
  if (!pass.summed) return S::plan_rows(context, pass.op.rows, S::kTileRows, S::kTileRows, max_warp_count);
  return S::plan_rows(context, pass.op.rows, S::kTileRows - kSegmentSlack, 1, max_warp_count);
}

}  // namespace gnnengine::gpu
