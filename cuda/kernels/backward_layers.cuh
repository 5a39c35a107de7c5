// Device functions for an MLP's backward pass, shared by both backward kernels.
#pragma once

#include "cuda/kernels/layers.cuh"

namespace gnnengine::gpu {

__device__ __forceinline__ uint32_t pack_silu_derivative(float2 pair) {
  const auto differentiate = [](float x) {
    const float sigmoid = fast_sigmoid(x);
    return sigmoid * (1.0F + x * (1.0F - sigmoid));
  };
  return pack_bf16x2({differentiate(pair.x), differentiate(pair.y)});
}

/// Returns `chunk` of `gradient` times the bf16 `derivatives`.
template <int kWidth>
__device__ __forceinline__ uint4 multiply_fragment(const FloatRow<kWidth>& gradient, int chunk, uint4 derivatives) {
  const auto multiply_pair = [&](int index, uint32_t word) {
    const float2 value = gradient.pairs[4 * chunk + index];
    const float2 factor = unpack_bf16x2(word);
    return pack_bf16x2({value.x * factor.x, value.y * factor.y});
  };
  return {multiply_pair(0, derivatives.x), multiply_pair(1, derivatives.y), multiply_pair(2, derivatives.z),
          multiply_pair(3, derivatives.w)};
}

/// Returns `chunk` of `gradient` times the derivative of the ReLU whose outputs are `hidden`.
template <int kWidth>
__device__ __forceinline__ uint4 mask_fragment(const FloatRow<kWidth>& gradient, int chunk, uint4 hidden) {
  const auto mask_pair = [&](int index, uint32_t word) {
    return pack_bf16x2(gradient.pairs[4 * chunk + index]) & mask_nonzero(word);
  };
  return {mask_pair(0, hidden.x), mask_pair(1, hidden.y), mask_pair(2, hidden.z), mask_pair(3, hidden.w)};
}

/// Returns the segment index of this lane's row in `group`; -1 if the row is out of range or summed_gradient is null.
__device__ __forceinline__ int load_segment(const MlpBackward& pass, RowSpan rows, int group) {
  return pass.summed_gradient && rows.has_row(group) ? pass.op.segments.row_to_segment[rows.row(group)] : -1;
}

__device__ __forceinline__ float get_segment_scale(const FusedMlp& op, int segment) {
  if (op.reduction != Reduction::mean || segment < 0) return 1.0F;
  return __fdividef(1.0F, static_cast<float>(op.segments.size(segment)));
}

/// Loads the output gradient, and adds the gradient of each row's segment if `adds_segment_gradient`.
template <class S>
__device__ __forceinline__ S::Packed load_output_gradient(const MlpBackward& pass, RowSpan rows,
                                                          bool adds_segment_gradient) {
  typename S::Packed gradient;
  load(gradient, pass.output_gradient, rows);
  if (!adds_segment_gradient || !pass.summed_gradient) return gradient;
#pragma unroll
  for (int group = 0; group < S::kRowGroups; ++group) {
    const int segment = load_segment(pass, rows, group);
    FloatRow<S::kWidth> sum = unpack_row(gradient.rows[group]);
    add(sum, load_row<S::kWidth>(pass.summed_gradient, segment, segment >= 0), get_segment_scale(pass.op, segment));
    gradient.rows[group] = round_to_bf16(sum);
  }
  return gradient;
}

/// The backward pass of LayerNorm for tiles of 16 rows.
template <class S>
class NormBackward {
 public:
  static constexpr int kChunkCount = S::kWidth / kChunk;
  /// Shared memory per warp for store_partials.
  static constexpr int kWarpBytes = sizeof(float) * 2 * S::kWidth;

  /// Per row group: the inverse standard deviation, and the means of gain * gradient and of gain * gradient * x.
  struct RowStatistics {
    float inverse_stds[2];
    float gradient_means[2];
    float product_means[2];
  };

  /// `tile` and `inverse_stds` are the results of normalise. load_gradient(group, chunk) returns a fragment of the
  /// norm's output gradient. add_sums(chunk, sums) receives this lane's column of the gain and shift gradients.
  template <class Load, class AddSums>
  __device__ __forceinline__ static RowStatistics accumulate(const S::Floats& tile, const float (&inverse_stds)[2],
                                                             const float* gains, NormWidth width,
                                                             const Load& load_gradient, const AddSums& add_sums) {
    RowStatistics statistics{{inverse_stds[0], inverse_stds[1]}, {}, {}};
    float gradient_sums[2] = {};
    float product_sums[2] = {};
#pragma unroll
    for (int chunk = 0; chunk < kChunkCount; ++chunk) {
      const PackedRow<kChunk> gradients[] = {to_row(load_gradient(0, chunk)), to_row(load_gradient(1, chunk))};
      const FloatRow<kChunk> chunk_gains = load_vector_chunk(gains, chunk);
      // The gain and shift gradient terms of each column, summed over both row groups.
      float terms[2][8];
#pragma unroll
      for (int index = 0; index < 4; ++index) {
        const float2 gain = chunk_gains.pairs[index];
        float2 values[2];
        float2 products[2];
#pragma unroll
        for (int group = 0; group < 2; ++group) {
          const float2 value = values[group] = unpack_bf16x2(gradients[group].pairs[index]);
          const float2 x = tile.rows[group].pairs[4 * chunk + index];
          const float2 product = products[group] = {value.x * x.x, value.y * x.y};
          gradient_sums[group] = gradient_sums[group] + value.x * gain.x + value.y * gain.y;
          product_sums[group] = product_sums[group] + product.x * gain.x + product.y * gain.y;
        }
        terms[0][2 * index] = products[0].x + products[1].x;
        terms[0][2 * index + 1] = products[0].y + products[1].y;
        terms[1][2 * index] = values[0].x + values[1].x;
        terms[1][2 * index + 1] = values[0].y + values[1].y;
      }
      const float gain_sum = reduce_over_rows(terms[0]);
      add_sums(chunk, float2{gain_sum, reduce_over_rows(terms[1])});
    }
#pragma unroll
    for (int group = 0; group < 2; ++group) {
      statistics.gradient_means[group] = sum_row_lanes(gradient_sums[group]) * width.reciprocal;
      statistics.product_means[group] = sum_row_lanes(product_sums[group]) * width.reciprocal;
    }
    return statistics;
  }

  /// Calls store_delta(group, chunk, gradient, delta) with each fragment of the norm's output and input gradients. The
  /// padding columns of `delta` are nonzero, but are only multiplied by zero weights.
  template <class Load, class Store>
  __device__ __forceinline__ static void propagate(const S::Floats& tile, const float* gains,
                                                   const RowStatistics& statistics, const Load& load_gradient,
                                                   const Store& store_delta) {
#pragma unroll
    for (int chunk = 0; chunk < kChunkCount; ++chunk) {
      const FloatRow<kChunk> chunk_gains = load_vector_chunk(gains, chunk);
#pragma unroll
      for (int group = 0; group < 2; ++group) {
        const uint4 gradient = load_gradient(group, chunk);
        FloatRow<kChunk> delta = unpack_row(to_row(gradient));
        const auto differentiate = [&](float value, float gain, float x) {
          return (value * gain - statistics.gradient_means[group] - x * statistics.product_means[group]) *
                 statistics.inverse_stds[group];
        };
#pragma unroll
        for (int index = 0; index < 4; ++index) {
          const float2 gain = chunk_gains.pairs[index];
          const float2 x = tile.rows[group].pairs[4 * chunk + index];
          float2& pair = delta.pairs[index];
          pair = {differentiate(pair.x, gain.x, x.x), differentiate(pair.y, gain.y, x.y)};
        }
        store_delta(group, chunk, gradient, get_chunk(round_to_bf16(delta), 0));
      }
    }
  }

  /// Reduces `sums` over the block's warps, in order, into `partials`: kWidth values for the gain, then kWidth for the
  /// shift. Each warp uses kWarpBytes of `shared`, at multiples of `warp_stride` bytes.
  __device__ __forceinline__ static void store_partials(const float2 (&sums)[kChunkCount], float* partials,
                                                        std::byte* shared, int warp_stride) {
    const auto get_warp_sums = [&](int warp) { return reinterpret_cast<float*>(shared + warp * warp_stride); };
    float* lane_sums = get_warp_sums(warp_index()) + get_lane_first_feature() + lane_index() / 4;
#pragma unroll
    for (int chunk = 0; chunk < kChunkCount; ++chunk) {
      lane_sums[chunk * kChunk] = sums[chunk].x;
      lane_sums[S::kWidth + chunk * kChunk] = sums[chunk].y;
    }
    __syncthreads();
    for (int entry = thread_index(); entry < 2 * S::kWidth; entry += thread_count()) {
      float sum = 0;
      for (int warp = 0; warp < thread_count() / kWarpSize; ++warp) sum += get_warp_sums(warp)[entry];
      partials[entry] = sum;
    }
  }

 private:
  /// Reduce-scatter of 8 values over the 8 lanes that hold the same features of different rows: lane 4g + t gets the
  /// sum of value g. Recursive halving takes 7 shuffles instead of 24.
  __device__ __forceinline__ static float reduce_over_rows(float (&values)[8]) {
#pragma unroll
    for (int half = 4; half > 0; half /= 2) {
      const bool keeps_upper = (lane_index() & 4 * half) != 0;
#pragma unroll
      for (int index = 0; index < half; ++index) {
        const float retained = keeps_upper ? values[index + half] : values[index];
        const float sent = keeps_upper ? values[index] : values[index + half];
        values[index] = retained + __shfl_xor_sync(kFullWarpMask, sent, 4 * half);
      }
    }
    return values[0];
  }
};

}  // namespace gnnengine::gpu
