// Device functions for the MLP layers, shared by several kernels.
#pragma once

#include "cuda/kernels/block.cuh"

namespace gnnengine::gpu {

__device__ __forceinline__ int get_layer_width(const FusedMlp& op, int layer) {
  return layer < 2 ? op.width() : op.third.cols;
}

/// Starts copying a vector of `size` values to shared memory, padded with zeros.
template <int kWidth>
__device__ __forceinline__ void fetch_vector(float (&shared)[kWidth], const WeightVector& vector, int size) {
  const int index = 4 * thread_index();
  if (index < kWidth) copy_async16(&shared[index], vector.values + (index < size ? index : 0), index < size);
}

/// The biases and LayerNorm parameters of an MLP in shared memory, padded with zeros.
template <int kWidth>
struct MlpVectors {
  float bias[3][kWidth];
  float gain[kWidth];
  float shift[kWidth];

  __device__ __forceinline__ void fetch(const FusedMlp& op) {
    for (int layer = 0; layer < 3; ++layer) fetch_vector(bias[layer], op.bias[layer], get_layer_width(op, layer));
    if (!op.has_norm()) return;
    fetch_vector(gain, op.gain, op.third.cols);
    fetch_vector(shift, op.shift, op.third.cols);
  }
};

/// Multiplies `source` by the next `op.count` matrices of `weights`, and stores the results in `op.projected`.
template <class Shape>
__device__ __forceinline__ void project_tile(const Projection& op, const typename Shape::Packed& source,
                                             typename Shape::Weights& weights, RowSpan rows) {
  const typename Shape::Packed operand = make_opaque_copy(source);
#pragma unroll 1
  for (int index = 0; index < op.count; ++index) {
    typename Shape::Floats sums{};
    multiply_accumulate<false, Shape::kHopper>(sums, operand, weights.acquire_next());
    store(sums, op.projected[index], rows);
  }
}

inline void plan_hidden_layers(WeightPlan& plan, const FusedMlp& op) {
  for (int index = 0; index < op.input_count; ++index) plan.append(op.first[index]);
  plan.append(op.second);
}

/// The row indices that a tile gathers, or -1. They are loaded one tile ahead to hide their latency.
template <class Shape>
struct GatherSourceRows {
  int rows[kMaxGathers][Shape::kRowGroups];

  __device__ __forceinline__ GatherSourceRows(const FusedMlp& op, RowSpan tile) {
#pragma unroll
    for (int index = 0; index < kMaxGathers; ++index) {
#pragma unroll
      for (int group = 0; group < Shape::kRowGroups; ++group)
        rows[index][group] =
            index < op.gather_count && tile.has_row(group) ? op.gather_index[index][tile.row(group)] : -1;
    }
  }
};

/// Issues each load as early as register pressure allows, because occupancy is too low to hide its latency.
template <class Shape>
__device__ __forceinline__ void compute_first_layer(typename Shape::Floats& sums, const FusedMlp& op, const float* bias,
                                                    typename Shape::Weights& weights, RowSpan rows,
                                                    const GatherSourceRows<Shape>& sources) {
  // The largest tile is loaded in two halves, since it does not fit in registers together with the accumulators.
  constexpr int kParts = Shape::kWidth * Shape::kRowGroups > 256 ? 2 : 1;
  constexpr int kPartCols = Shape::kWidth / kParts;
  PackedTile<kPartCols, Shape::kRowGroups> input;
  if (Shape::has_prefetch_registers()) load(input, op.inputs[0], rows);
  if (op.gather_count > 0) {
#pragma unroll
    for (int group = 0; group < Shape::kRowGroups; ++group) {
      PackedRow<Shape::kWidth> gathered[kMaxGathers];
#pragma unroll
      for (int index = 0; index < kMaxGathers; ++index)
        gathered[index] =
            load_row<Shape::kWidth>(op.gathered[index], sources.rows[index][group], sources.rows[index][group] >= 0);
#pragma unroll
      for (int index = 0; index < Shape::kWidth / 8; ++index) sums.rows[group].pairs[index] = load_pair(bias, index);
      static_assert(kMaxGathers == 2);
      add(sums.rows[group], gathered[0]);
      add(sums.rows[group], gathered[1]);
    }
  } else {
    init_from_bias(sums, bias);
  }
  if (!Shape::has_prefetch_registers()) load(input, op.inputs[0], rows);
  const std::byte* packed_weight = nullptr;
#pragma unroll 1
  for (int part = 0;;) {
    if (part % kParts == 0) {
      prefetch_next_tile<Shape::kTileRows>(op.inputs[part / kParts], rows);
      packed_weight = weights.acquire_next();
    }
    multiply_accumulate<false, Shape::kHopper>(sums, make_opaque_copy(input), packed_weight, part % kParts * kPartCols);
    if (++part == op.input_count * kParts) break;
    load(input, op.inputs[part / kParts], rows, part % kParts * kPartCols);
  }
}

__device__ __forceinline__ float fast_sigmoid(float x) { return __fdividef(1.0F, 1.0F + __expf(-x)); }

__device__ __forceinline__ uint32_t pack_silu(float2 x) {
  return pack_bf16x2({x.x * fast_sigmoid(x.x), x.y * fast_sigmoid(x.y)});
}

/// Applies `function`, which maps a float2 to a bf16x2, to each pair of `tile`.
template <int kWidth, int kRowGroups, class Function>
__device__ __forceinline__ PackedTile<kWidth, kRowGroups> map_tile(const FloatTile<kWidth, kRowGroups>& tile,
                                                                   Function function) {
  PackedTile<kWidth, kRowGroups> result;
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group) {
#pragma unroll
    for (int index = 0; index < kWidth / 8; ++index)
      result.rows[group].pairs[index] = function(tile.rows[group].pairs[index]);
  }
  return result;
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ PackedTile<kWidth, kRowGroups> apply_activation(Activation activation,
                                                                           const FloatTile<kWidth, kRowGroups>& sums) {
  if (activation == Activation::relu) return map_tile(sums, [](float2 x) { return pack_relu_bf16x2(x); });
  return map_tile(sums, [](float2 x) { return pack_silu(x); });
}

/// Loads this lane's values of `chunk` of a vector in shared memory.
__device__ __forceinline__ FloatRow<kChunk> load_vector_chunk(const float* vector, int chunk) {
  FloatRow<kChunk> values;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const uint4 words = load_shared16_volatile(vector + chunk * kChunk + get_lane_first_feature() + 4 * half);
    values.pairs[2 * half] = {__uint_as_float(words.x), __uint_as_float(words.y)};
    values.pairs[2 * half + 1] = {__uint_as_float(words.z), __uint_as_float(words.w)};
  }
  return values;
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ void apply_layer_norm(FloatTile<kWidth, kRowGroups>& tile, NormWidth width,
                                                 const float* gains, const float* shifts) {
  float inverse_stds[kRowGroups];
  normalise(tile, width, inverse_stds);
#pragma unroll
  for (int chunk = 0; chunk < kWidth / kChunk; ++chunk) {
    const FloatRow<kChunk> chunk_gains = load_vector_chunk(gains, chunk);
    const FloatRow<kChunk> chunk_shifts = load_vector_chunk(shifts, chunk);
#pragma unroll
    for (int index = 0; index < 4; ++index) {
      const float2 gain = chunk_gains.pairs[index];
      const float2 shift = chunk_shifts.pairs[index];
#pragma unroll
      for (int group = 0; group < kRowGroups; ++group) {
        float2& pair = tile.rows[group].pairs[4 * chunk + index];
        pair = {pair.x * gain.x + shift.x, pair.y * gain.y + shift.y};
      }
    }
  }
}

}  // namespace gnnengine::gpu
