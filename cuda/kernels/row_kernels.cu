#include "cuda/kernels/row_kernels.cuh"

#include <algorithm>

#include "cuda/kernels/layers.cuh"

namespace gnnengine::gpu {
namespace {

constexpr int kVectorSize = 8;
/// The columns that a warp covers with one access.
constexpr int kWarpColumns = kVectorSize * kWarpSize;
constexpr int kRowThreads = 256;
constexpr int kRowWarps = kRowThreads / kWarpSize;
constexpr int kMaxThreads = 1024;

/// A lane's consecutive columns of one row.
struct Vector {
  float values[kVectorSize];
};

template <class Function, class... Vectors>
__device__ __forceinline__ Vector map_values(Function function, const Vectors&... vectors) {
  Vector result;
#pragma unroll
  for (int index = 0; index < kVectorSize; ++index) result.values[index] = function(vectors.values[index]...);
  return result;
}

__device__ __forceinline__ Vector operator+(const Vector& a, const Vector& b) {
  return map_values([](float x, float y) { return x + y; }, a, b);
}
__device__ __forceinline__ Vector operator*(const Vector& a, const Vector& b) {
  return map_values([](float x, float y) { return x * y; }, a, b);
}
__device__ __forceinline__ Vector operator+(const Vector& a, float term) {
  return map_values([=](float x) { return x + term; }, a);
}
__device__ __forceinline__ Vector operator*(const Vector& a, float factor) {
  return map_values([=](float x) { return x * factor; }, a);
}

__device__ __forceinline__ float sum_values(const Vector& vector) {
  const float* x = vector.values;
  return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
}

/// Zeros the values of columns from `cols` on. The vector starts at column `col`.
__device__ __forceinline__ Vector clear_padding(Vector vector, int col, int cols) {
#pragma unroll
  for (int index = 0; index < kVectorSize; ++index)
    vector.values[index] = index < cols - col ? vector.values[index] : 0;
  return vector;
}

__device__ __forceinline__ Vector unpack_vector(uint4 words) {
  const float2 a = unpack_bf16x2(words.x);
  const float2 b = unpack_bf16x2(words.y);
  const float2 c = unpack_bf16x2(words.z);
  const float2 d = unpack_bf16x2(words.w);
  return {{a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
}

__device__ __forceinline__ uint4 pack_vector(const Vector& vector) {
  const float* x = vector.values;
  return {pack_bf16x2({x[0], x[1]}), pack_bf16x2({x[2], x[3]}), pack_bf16x2({x[4], x[5]}), pack_bf16x2({x[6], x[7]})};
}

/// Returns zeros if `valid` is false or `col` >= `matrix.stride`, which is 0 for a null matrix.
__device__ __forceinline__ uint4 load_packed(const Matrix& matrix, int row, int col, bool valid = true) {
  return load16_if(matrix.row<uint16_t>(row) + col, valid && col < matrix.stride);
}

__device__ __forceinline__ void store_packed(const Matrix& matrix, int row, int col, uint4 words) {
  if (col < matrix.stride) store16(matrix.row<uint16_t>(row) + col, words);
}

/// Returns zeros if `col` >= `stride`.
__device__ __forceinline__ Vector load_floats(const float* floats, int col, int stride) {
  const uint4 a = load16_if(floats + col, col < stride);
  const uint4 b = load16_if(floats + col + 4, col < stride);
  return {{__uint_as_float(a.x), __uint_as_float(a.y), __uint_as_float(a.z), __uint_as_float(a.w), __uint_as_float(b.x),
           __uint_as_float(b.y), __uint_as_float(b.z), __uint_as_float(b.w)}};
}

__device__ __forceinline__ void prefetch_vector(const Matrix& matrix, int row, int col) {
  if (row < matrix.rows && col < matrix.stride) prefetch_l2(matrix.row<uint16_t>(row) + col);
}

/// Returns the first column of this lane's vector in column group `group`, of kWarpColumns columns.
__device__ __forceinline__ int get_column(int group) { return group * kWarpColumns + lane_index() * kVectorSize; }

__device__ __forceinline__ float sum_over_lanes(float value) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kFullWarpMask, value, distance);
  return value;
}

/// Sums one vector of each lane over the block's warps, in order, and calls consume(column, sum) for each of the
/// kWarpColumns sums. The block needs at least that many threads, and a Vector of shared memory for each thread.
template <class Consume>
__device__ __forceinline__ void sum_over_warps(const Vector& vector, Consume consume) {
  auto* shared = reinterpret_cast<float*>(shared_memory());
#pragma unroll
  for (int index = 0; index < kVectorSize; ++index) shared[thread_index() * kVectorSize + index] = vector.values[index];
  __syncthreads();
  if (thread_index() < kWarpColumns) {
    float sum = 0;
#pragma unroll 8
    for (int index = thread_index(); index < thread_count() * kVectorSize; index += kWarpColumns) sum += shared[index];
    consume(thread_index(), sum);
  }
  __syncthreads();
}

/// Stores the block's column sums of one group of columns in row `part` of `parts`.
__device__ __forceinline__ void store_column_sums(const Vector& vector, float* parts, int part, int stride, int group) {
  sum_over_warps(vector, [=](int column, float sum) {
    const int col = group * kWarpColumns + column;
    if (col < stride) parts[part * stride + col] = sum;
  });
}

__device__ __forceinline__ float compute_activation(Activation activation, float x) {
  if (activation == Activation::silu) return x * fast_sigmoid(x);
  return x < 0.0F ? 0.0F : x;
}

__global__ void __launch_bounds__(kRowThreads) activation_kernel(const __grid_constant__ ActivationPass pass) {
  wait_for_previous_kernel();
  const int stride = pass.sums.stride;
  if (pass.next_bias != nullptr && block_index() == 0) {
    for (int col = thread_index() * kVectorSize; col < stride; col += kRowThreads * kVectorSize) {
      store16(pass.next_bias_bf16 + col, pack_vector(load_floats(pass.next_bias, col, stride)));
    }
  }
  const int row = block_index() * kRowWarps + warp_index();
  if (row >= pass.sums.rows) return;
  int sources[kMaxGathers];
#pragma unroll
  for (int index = 0; index < kMaxGathers; ++index) {
    sources[index] = index < pass.gather_count ? pass.gather_index[index][row] : 0;
  }
#pragma unroll 1
  for (int col = get_column(0); col < stride; col += kWarpColumns) {
    static_assert(kMaxGathers == 2);
    const uint4 product = load_packed(pass.sums, row, col);
    const uint4 first = load_packed(pass.gathered[0], sources[0], col, pass.gather_count > 0);
    const uint4 second = load_packed(pass.gathered[1], sources[1], col, pass.gather_count > 1);
    const Vector bias = load_floats(pass.bias, col, stride);
    const uint4 sums = pack_vector(unpack_vector(product) + bias + unpack_vector(first) + unpack_vector(second));
    if (pass.activated.data != pass.sums.data) store_packed(pass.sums, row, col, sums);
    const auto activate = [activation = pass.activation](float x) { return compute_activation(activation, x); };
    store_packed(pass.activated, row, col, pack_vector(map_values(activate, unpack_vector(sums))));
    if (col == 0 && pass.nan_markers != nullptr) pass.nan_markers[row] = 0.0F * unpack_bf16x2(sums.x).x;
  }
}

/// LayerNorm without gain and shift, over the first `cols` columns of a row whose padding is zero.
/// Returns the inverse standard deviation.
template <int kColumnGroups>
__device__ __forceinline__ float normalise_row(Vector (&row)[kColumnGroups], int cols, float inverse_cols) {
  float sum = 0;
#pragma unroll
  for (int group = 0; group < kColumnGroups; ++group) sum += sum_values(row[group]);
  const float mean = sum_over_lanes(sum) * inverse_cols;
  float squares = 0;
#pragma unroll
  for (int group = 0; group < kColumnGroups; ++group) {
    row[group] = clear_padding(row[group] + -mean, get_column(group), cols);
    squares += sum_values(row[group] * row[group]);
  }
  const float inverse_std = rsqrtf(sum_over_lanes(squares) * inverse_cols + kNormEpsilon);
#pragma unroll
  for (int group = 0; group < kColumnGroups; ++group) row[group] = row[group] * inverse_std;
  return inverse_std;
}

__device__ __forceinline__ float get_reduction_scale(const FusedMlp& op, int segment) {
  if (op.reduction == Reduction::sum) return 1.0F;
  const int size = op.segments.size(segment);
  return size > 1 ? __fdividef(1.0F, static_cast<float>(size)) : 1.0F;
}

struct OutputArguments {
  FusedMlp op;
  Matrix product;
  Matrix residual;
  Matrix output;
  Matrix summed;
  const float* nan_markers;
  float inverse_cols;
};

/// A warp processes one segment, or one row if nothing is summed.
template <int kColumnGroups>
__global__ void __launch_bounds__(kRowThreads) output_kernel(const __grid_constant__ OutputArguments arguments) {
  wait_for_previous_kernel();
  const FusedMlp& op = arguments.op;
  const Matrix& summed = arguments.summed;
  const int stride = arguments.product.stride;
  const int segment = block_index() * kRowWarps + warp_index();
  if (segment >= (summed ? summed.rows : op.rows)) return;
  const int end = broadcast_from_lane_zero(summed ? op.segments.offsets[segment + 1] : segment + 1);
  Vector sums[kColumnGroups] = {};
#pragma unroll 1
  for (int row = broadcast_from_lane_zero(summed ? op.segments.offsets[segment] : segment); row < end; ++row) {
    uint4 product[kColumnGroups] = {};
    uint4 residual[kColumnGroups] = {};
#pragma unroll
    for (int group = 0; group < kColumnGroups; ++group) {
      product[group] = load_packed(arguments.product, row, get_column(group));
      residual[group] = load_packed(arguments.residual, row, get_column(group));
      if (row + 1 == end) continue;
      prefetch_vector(arguments.product, row + 1, get_column(group));
      prefetch_vector(arguments.residual, row + 1, get_column(group));
    }
    const float nan_marker = arguments.nan_markers != nullptr ? arguments.nan_markers[row] : 0.0F;
    Vector update[kColumnGroups];
#pragma unroll
    for (int group = 0; group < kColumnGroups; ++group) {
      update[group] = unpack_vector(product[group]) + load_floats(op.bias[2].values, get_column(group), stride);
    }
    if (op.has_norm()) normalise_row(update, op.third.cols, arguments.inverse_cols);
#pragma unroll
    for (int group = 0; group < kColumnGroups; ++group) {
      const int col = get_column(group);
      if (op.has_norm()) {
        update[group] =
            update[group] * load_floats(op.gain.values, col, stride) + load_floats(op.shift.values, col, stride);
      }
      update[group] = update[group] + nan_marker;
      const uint4 output = pack_vector(update[group] + unpack_vector(residual[group]));
      store_packed(arguments.output, row, col, output);
      sums[group] = sums[group] + unpack_vector(op.sum_includes_residual ? output : pack_vector(update[group]));
    }
  }
  if (!summed) return;
  const float scale = get_reduction_scale(op, segment);
#pragma unroll
  for (int group = 0; group < kColumnGroups; ++group) {
    store_packed(summed, segment, get_column(group), pack_vector(sums[group] * scale));
  }
}

struct OutputDeltaArguments {
  FusedMlp op;
  Matrix output_gradient;
  Matrix summed_gradient;
  Matrix delta;
  Destination residual_gradient;
  float* bias_parts;
  float* gain_parts;
  float* shift_parts;
  int block_count;
  float inverse_cols;
};

/// One block per SM, as large as the register usage of the three column sums allows.
constexpr int get_output_delta_threads(int group_count) {
  return group_count == 1 ? 768 : group_count == 2 ? 384 : 256;
}

/// Returns the gradient of a row's update, and stores that of its residual.
__device__ __forceinline__ uint4 combine_gradients(const OutputDeltaArguments& arguments, int row, int col,
                                                   uint4 output_gradient, uint4 segment_gradient, float segment_scale) {
  const uint4 combined = pack_vector(unpack_vector(output_gradient) + unpack_vector(segment_gradient) * segment_scale);
  const Destination& target = arguments.residual_gradient;
  uint4 residual = arguments.op.sum_includes_residual ? combined : output_gradient;
  if (target.accumulate) {
    residual = pack_vector(unpack_vector(residual) + unpack_vector(load_packed(target.matrix, row, col)));
  }
  store_packed(target.matrix, row, col, residual);
  return combined;
}

template <int kColumnGroups>
__global__ void __launch_bounds__(get_output_delta_threads(kColumnGroups), 1)
    output_delta_kernel(const __grid_constant__ OutputDeltaArguments arguments) {
  wait_for_previous_kernel();
  constexpr int kWarps = get_output_delta_threads(kColumnGroups) / kWarpSize;
  const FusedMlp& op = arguments.op;
  const int stride = arguments.delta.stride;
  const int row_step = arguments.block_count * kWarps;
  const auto get_segment = [&](int row) {
    return arguments.summed_gradient && row < op.rows ? op.segments.row_to_segment[row] : 0;
  };
  Vector bias_sums[kColumnGroups] = {};
  Vector gain_sums[kColumnGroups] = {};
  Vector shift_sums[kColumnGroups] = {};
  int row = block_index() * kWarps + warp_index();
  int segment = get_segment(row);
#pragma unroll 1
  for (; row < op.rows; row += row_step) {
    uint4 product[kColumnGroups] = {};
    uint4 gradient[kColumnGroups] = {};
    uint4 segment_gradient[kColumnGroups] = {};
#pragma unroll
    for (int group = 0; group < kColumnGroups; ++group) {
      const int col = get_column(group);
      product[group] = load_packed(arguments.delta, row, col, op.has_norm());
      gradient[group] = load_packed(arguments.output_gradient, row, col);
      segment_gradient[group] = load_packed(arguments.summed_gradient, segment, col);
      if (op.has_norm()) prefetch_vector(arguments.delta, row + row_step, col);
      prefetch_vector(arguments.output_gradient, row + row_step, col);
    }
    const float segment_scale = arguments.summed_gradient ? get_reduction_scale(op, segment) : 0.0F;
    segment = get_segment(row + row_step);
#pragma unroll
    for (int group = 0; group < kColumnGroups; ++group) {
      gradient[group] =
          combine_gradients(arguments, row, get_column(group), gradient[group], segment_gradient[group], segment_scale);
    }
    if (op.has_norm()) {
      Vector normalised[kColumnGroups];
#pragma unroll
      for (int group = 0; group < kColumnGroups; ++group) {
        normalised[group] = unpack_vector(product[group]) + load_floats(op.bias[2].values, get_column(group), stride);
      }
      const float inverse_std = normalise_row(normalised, op.third.cols, arguments.inverse_cols);
      Vector scaled[kColumnGroups];
      float sum = 0;
      float dot = 0;
#pragma unroll
      for (int group = 0; group < kColumnGroups; ++group) {
        const Vector upstream_gradient = unpack_vector(gradient[group]);
        gain_sums[group] = gain_sums[group] + upstream_gradient * normalised[group];
        shift_sums[group] = shift_sums[group] + upstream_gradient;
        scaled[group] = upstream_gradient * load_floats(op.gain.values, get_column(group), stride);
        sum += sum_values(scaled[group]);
        dot += sum_values(scaled[group] * normalised[group]);
      }
      const float mean = sum_over_lanes(sum) * arguments.inverse_cols;
      const float projection = sum_over_lanes(dot) * arguments.inverse_cols;
#pragma unroll
      for (int group = 0; group < kColumnGroups; ++group) {
        const Vector delta = (scaled[group] + -mean + normalised[group] * -projection) * inverse_std;
        gradient[group] = pack_vector(clear_padding(delta, get_column(group), op.third.cols));
      }
    }
#pragma unroll
    for (int group = 0; group < kColumnGroups; ++group) {
      store_packed(arguments.delta, row, get_column(group), gradient[group]);
      bias_sums[group] = bias_sums[group] + unpack_vector(gradient[group]);
    }
  }
#pragma unroll
  for (int group = 0; group < kColumnGroups; ++group) {
    store_column_sums(bias_sums[group], arguments.bias_parts, block_index(), stride, group);
    if (!op.has_norm()) continue;
    store_column_sums(gain_sums[group], arguments.gain_parts, block_index(), stride, group);
    store_column_sums(shift_sums[group], arguments.shift_parts, block_index(), stride, group);
  }
}

struct DerivativeArguments {
  Activation activation;
  Matrix saved;
  Matrix delta;
  float* bias_parts;
  int part_count;
};

/// Each block processes one column group, in every `part_count`-th range of 32 rows.
__global__ void __launch_bounds__(kMaxThreads, 1)
    activation_derivative_kernel(const __grid_constant__ DerivativeArguments arguments) {
  wait_for_previous_kernel();
  constexpr int kWarps = kMaxThreads / kWarpSize;
  const Matrix& delta = arguments.delta;
  const int part = block_index() % arguments.part_count;
  const int group = block_index() / arguments.part_count;
  const int col = get_column(group);
  const int row_step = arguments.part_count * kWarps;
  Vector sums{};
#pragma unroll 1
  for (int row = part * kWarps + warp_index(); row < delta.rows; row += row_step) {
    const uint4 packed_gradient = load_packed(delta, row, col);
    const uint4 packed_saved = load_packed(arguments.saved, row, col);
    prefetch_vector(delta, row + row_step, col);
    prefetch_vector(arguments.saved, row + row_step, col);
    const Vector saved = unpack_vector(packed_saved);
    Vector derivative;
    if (arguments.activation == Activation::relu) {
      derivative = map_values([](float x) { return x > 0.0F ? 1.0F : 0.0F; }, saved);
    } else {
      const Vector sigmoid = map_values([](float x) { return fast_sigmoid(x); }, saved);
      derivative = map_values([](float x, float g) { return g * (1.0F + x * (1.0F - g)); }, saved, sigmoid);
      store_packed(arguments.saved, row, col, pack_vector(saved * sigmoid));
    }
    const uint4 result = pack_vector(unpack_vector(packed_gradient) * derivative);
    store_packed(delta, row, col, result);
    sums = sums + unpack_vector(result);
  }
  store_column_sums(sums, arguments.bias_parts, part, delta.stride, group);
}

/// Sums the rows `first`, `first + step`, ... of `segment`, with several loads in flight.
__device__ __forceinline__ Vector sum_segment_rows(const Matrix& values, const Segments& segments, int segment, int col,
                                                   int first, int step) {
  constexpr int kLoadsInFlight = 4;
  Vector sum{};
  const int end = segments.offsets[segment + 1];
#pragma unroll 1
  for (int position = segments.offsets[segment] + first; position < end; position += kLoadsInFlight * step) {
    int rows[kLoadsInFlight];
    uint4 words[kLoadsInFlight];
#pragma unroll
    for (int index = 0; index < kLoadsInFlight; ++index) {
      rows[index] = position + index * step < end ? segments.get_row_index(position + index * step) : -1;
    }
#pragma unroll
    for (int index = 0; index < kLoadsInFlight; ++index) {
      words[index] = load_packed(values, rows[index] < 0 ? 0 : rows[index], col, rows[index] >= 0);
    }
#pragma unroll
    for (const uint4& loaded : words) sum = sum + unpack_vector(loaded);
  }
  return sum;
}

/// A warp sums one segment. Blocks alternate between the gathers, so both read a row of `delta` while it is in cache.
__global__ void __launch_bounds__(kRowThreads, 6) segment_sum_kernel(const __grid_constant__ ProjectionBackward pass) {
  wait_for_previous_kernel();
  const int gather = block_index() % pass.op.count;
  const int segment = block_index() / pass.op.count * kRowWarps + warp_index();
  if (segment >= pass.op.source.rows) return;
#pragma unroll 1
  for (int col = get_column(0); col < pass.delta.stride; col += kWarpColumns) {
    const Vector sum = sum_segment_rows(pass.delta, pass.segments[gather], segment, col, 0, 1);
    store_packed(pass.op.projected[gather], segment, col, pack_vector(sum));
  }
}

/// A block sums one group of columns of one segment.
__global__ void __launch_bounds__(kMaxThreads, 1)
    long_segment_sum_kernel(const __grid_constant__ ProjectionBackward pass) {
  wait_for_previous_kernel();
  const int gather = block_index() % pass.op.count;
  const int segment = block_index() / pass.op.count % pass.op.source.rows;
  const int group = block_index() / pass.op.count / pass.op.source.rows;
  const Matrix& out = pass.op.projected[gather];
  const Vector sums = sum_segment_rows(pass.delta, pass.segments[gather], segment, get_column(group), warp_index(),
                                       kMaxThreads / kWarpSize);
  sum_over_warps(sums, [&](int column, float sum) {
    const int col = group * kWarpColumns + column;
    if (col < out.stride) out.row<uint16_t>(segment)[col] = float_to_bf16(sum);
  });
}

/// Calls work.template operator()<kColumnGroups>() with the smallest supported group count that covers `cols`.
template <class Work>
void dispatch_column_groups(int cols, const Work& work) {
  static_assert(kMaxOutputColumns == 4 * kWarpColumns);
  if (cols <= kWarpColumns) return work.template operator()<1>();
  if (cols <= 2 * kWarpColumns) return work.template operator()<2>();
  work.template operator()<4>();
}

}  // namespace

void activate_rows(const DeviceContext& context, const ActivationPass& pass) {
  context.launch(activation_kernel, ceil_div(pass.sums.rows, kRowWarps), kRowThreads, 0, pass);
}

void finish_output(const DeviceContext& context, const MlpForward& pass, const Matrix& product,
                   const float* nan_markers) {
  const FusedMlp& op = pass.op;
  // An output that no later step reads has a stride but no data.
  const Matrix output = pass.output ? pass.output : Matrix{};
  const Matrix residual = op.residual ? op.inputs[0] : Matrix{};
  const float inverse_cols = 1.0F / static_cast<float>(op.third.cols);
  const OutputArguments arguments{op, product, residual, output, pass.summed, nan_markers, inverse_cols};
  const int block_count = ceil_div(pass.summed ? pass.summed.rows : op.rows, kRowWarps);
  dispatch_column_groups(op.third.cols, [&]<int kColumnGroups>() {
    context.launch(output_kernel<kColumnGroups>, block_count, kRowThreads, 0, arguments);
  });
}

float* ColumnSumList::reserve_parts(int part_count, const Matrix& shape, float* gradient) {
  float* parts = context_.scratch().data() + used_float_count_;
  used_float_count_ += static_cast<size_t>(part_count) * shape.stride;
  require(used_float_count_ <= context_.scratch().size(),
          "column sums need {} floats of scratch memory, but the capacity is {}", used_float_count_,
          context_.scratch().size());
  jobs_.at(job_count_++) = {parts, part_count, shape.stride, 1, shape.cols, 0, gradient};
  return parts;
}

void compute_output_delta(const DeviceContext& context, const MlpBackward& pass, const Matrix& delta,
                          ColumnSumList& column_sums) {
  const FusedMlp& op = pass.op;
  const Destination& target = pass.input_gradients[0];
  const bool is_target_complete =
      target.matrix.data == pass.output_gradient.data && !(pass.summed_gradient && op.sum_includes_residual);
  dispatch_column_groups(op.third.cols, [&]<int kColumnGroups>() {
    constexpr int kThreads = get_output_delta_threads(kColumnGroups);
    const int block_count = std::min(context.sm_count(), ceil_div(op.rows, kThreads / kWarpSize));
    const auto reserve_parts = [&](float* gradient) {
      return gradient != nullptr ? column_sums.reserve_parts(block_count, delta, gradient) : nullptr;
    };
    context.launch(output_delta_kernel<kColumnGroups>, block_count, kThreads, kThreads * sizeof(Vector),
                   {op, pass.output_gradient, pass.summed_gradient, delta,
                    op.residual && !is_target_complete ? target : Destination{}, reserve_parts(op.bias[2].gradient),
                    reserve_parts(op.gain.gradient), reserve_parts(op.shift.gradient), block_count,
                    1.0F / static_cast<float>(op.third.cols)});
  });
}

void apply_activation_derivative(const DeviceContext& context, Activation activation, const Matrix& saved,
                                 const Matrix& delta, float* bias_gradient, ColumnSumList& column_sums) {
  const int group_count = ceil_div(delta.stride, kWarpColumns);
  const int part_count =
      std::min(std::max(context.sm_count() / group_count, 1), ceil_div(delta.rows, kMaxThreads / kWarpSize));
  context.launch(activation_derivative_kernel, part_count * group_count, kMaxThreads, kMaxThreads * sizeof(Vector),
                 {activation, saved, delta, column_sums.reserve_parts(part_count, delta, bias_gradient), part_count});
}

bool has_long_segments(const ProjectionBackward& pass) {
  // A global latent that all nodes of a graph gather has one segment of thousands of rows.
  constexpr int64_t kLongSegmentRows = 64;
  return pass.delta.rows >= kLongSegmentRows * pass.op.source.rows;
}

void sum_segments(const DeviceContext& context, const ProjectionBackward& pass) {
  const int segment_count = pass.op.source.rows;
  if (has_long_segments(pass)) {
    context.launch(long_segment_sum_kernel, pass.op.count * segment_count * ceil_div(pass.delta.stride, kWarpColumns),
                   kMaxThreads, kMaxThreads * sizeof(Vector), pass);
  } else {
    context.launch(segment_sum_kernel, pass.op.count * ceil_div(segment_count, kRowWarps), kRowThreads, 0, pass);
  }
}

}  // namespace gnnengine::gpu
