// Computes input^T @ delta for many weights in one launch (split-K). Each block processes a row range of one job, and a
// second kernel reduces the blocks' results in a fixed order.
#include <algorithm>
#include <ranges>

#include "cuda/kernels/block.cuh"
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/partial_gradients.cuh"

namespace gnnengine::gpu {
namespace {

template <int kWidth>
struct Tiling {
  /// The warps form a 2 x kWarpColumns grid, and each accumulates its sub-tile of the result in registers.
  static constexpr int kWarpColumns = kWidth == 32 ? 2 : 4;
  static constexpr int kThreads = 2 * kWarpColumns * kWarpSize;
  static constexpr int kWarpInputs = kWidth / 2;
  static constexpr int kWarpOutputs = kWidth / kWarpColumns;

  static constexpr Type kPartialType = Type::f32;
  static constexpr int kStages = 4;
  static constexpr int kStageRows = 4096 / kWidth;
  /// The padding maps eight consecutive rows to different banks.
  static constexpr int kPitch = 2 * kWidth + 16;
  static constexpr int kOperandBytes = kStageRows * kPitch;
  static constexpr int kSharedBytes = kStages * 2 * kOperandBytes;

  __device__ __forceinline__ static int get_offset(int row, int col) { return row * kPitch + 2 * col; }
};

/// Each warpgroup accumulates 64 rows of the result.
template <int kWidth>
struct WgmmaTiling {
  static constexpr int kThreads = 2 * kWidth;
  static constexpr Type kPartialType = PartialGradientLayout::kPipelinedType;
  static constexpr int kStages = 4;
  static constexpr int kStageRows = 64;
  static constexpr int kPanelBytes = kStageRows * 128;
  static constexpr int kOperandBytes = kWidth / 64 * kPanelBytes;
  static constexpr int kOnesOffset = kStages * 2 * kOperandBytes;
  static constexpr int kOnesBytes = 256;  ///< A 16 x 8 operand.
  static constexpr int kSharedBytes = kOnesOffset + kOnesBytes;

  __device__ __forceinline__ static int get_offset(int row, int col) {
    return col / 64 * kPanelBytes + get_swizzled_offset(row, col % 64 / 8);
  }
};

template <class T>
__device__ __forceinline__ std::byte* get_stage(int step, int operand) {
  return shared_memory() + (step % T::kStages * 2 + operand) * T::kOperandBytes;
}

struct ProductJob {
  std::array<Matrix, 2> operands;  ///< Input and delta.
  int first_block;
  bool has_bias;
};

struct ProductArguments {
  std::array<ProductJob, kMaxGradientJobs> jobs;
  int job_count;
  int rows_per_block;
  float* partials;
};

/// A block's row range within one job.
template <int kWidth, class T>
class BlockRows {
 public:
  __device__ __forceinline__ explicit BlockRows(const ProductArguments& arguments)
      : job_(find_job(arguments)),
        first_((block_index() - job_.first_block) * arguments.rows_per_block),
        end_(min(first_ + arguments.rows_per_block, job_.operands[0].rows)) {}

  __device__ __forceinline__ bool has_bias() const { return job_.has_bias; }
  __device__ __forceinline__ bool has_step(int step) const { return first_ + step * T::kStageRows < end_; }

  /// Starts to copy the rows of one step. Rows past the end and columns past the stride become zeros.
  __device__ __forceinline__ void fetch(int step) const {
    constexpr int kPassRows = T::kThreads / (kWidth / 8);
    const int row = thread_index() / (kWidth / 8);
    const int col = thread_index() % (kWidth / 8) * 8;
    const int first = first_ + step * T::kStageRows + row;
#pragma unroll
    for (int operand = 0; operand < 2 && has_step(step); ++operand) {
      const Matrix& matrix = job_.operands[operand];
      std::byte* destination = get_stage<T>(step, operand) + T::get_offset(row, col);
#pragma unroll
      for (int offset = 0; offset < T::kStageRows; offset += kPassRows) {
        const bool valid = first + offset < end_ && col < matrix.stride;
        copy_async16(destination + T::get_offset(offset, 0), matrix.row<uint16_t>(first + offset) + col, valid);
      }
    }
    commit_copies();
  }

 private:
  __device__ __forceinline__ static const ProductJob& find_job(const ProductArguments& arguments) {
    int index = 0;
    while (index + 1 < arguments.job_count && arguments.jobs[index + 1].first_block <= block_index()) ++index;
    return arguments.jobs[index];
  }

  const ProductJob& job_;
  int first_;
  int end_;
};

template <int kWidth>
__global__ void __launch_bounds__(Tiling<kWidth>::kThreads)
    weight_gradient_kernel(const __grid_constant__ ProductArguments arguments) {
  using T = Tiling<kWidth>;
  const BlockRows<kWidth, T> rows(arguments);

  const int lane = lane_index();
  const int first_input = warp_index() / T::kWarpColumns * T::kWarpInputs;
  const int first_output = warp_index() % T::kWarpColumns * T::kWarpOutputs;
  // The row index is the K dimension of this product, so both operands are loaded transposed.
  const int input_offset = (lane / 16 * 8 + lane % 8) * T::kPitch + 2 * (first_input + lane / 8 % 2 * 8);
  const int delta_offset = lane % 16 * T::kPitch + 2 * (first_output + lane / 16 * 8);
  // The last two row groups multiply by ones, which gives the bias gradient.
  constexpr int kRowGroups = T::kWarpInputs / 8;
  float2 sums[kRowGroups + 2][T::kWarpOutputs / 8] = {};

  wait_for_previous_kernel();
  for (int step = 0; step < T::kStages - 1; ++step) rows.fetch(step);
  for (int step = 0; rows.has_step(step); ++step) {
    wait_for_copies<T::kStages - 2>();
    // Makes all threads' copies of this stage visible, and releases the previous stage.
    __syncthreads();
    rows.fetch(step + T::kStages - 1);
#pragma unroll
    for (int row = 0; row < T::kStageRows; row += 16) {
      uint4 deltas[T::kWarpOutputs / 16];
#pragma unroll
      for (int out = 0; out < T::kWarpOutputs / 16; ++out) {
        deltas[out] = load_matrices<true>(get_stage<T>(step, 1) + delta_offset + row * T::kPitch + 32 * out);
      }
#pragma unroll
      for (int top = 0; top <= kRowGroups; top += 2) {
        if (top == kRowGroups && first_input != 0) break;
        const uint4 inputs =
            top < kRowGroups ? load_matrices<true>(get_stage<T>(step, 0) + input_offset + row * T::kPitch + 16 * top)
                             : uint4{kBf16x2Ones, kBf16x2Ones, kBf16x2Ones, kBf16x2Ones};
#pragma unroll
        for (int out = 0; out < T::kWarpOutputs / 16; ++out) {
          mma(sums[top][2 * out], sums[top + 1][2 * out], inputs, deltas[out].x, deltas[out].y);
          mma(sums[top][2 * out + 1], sums[top + 1][2 * out + 1], inputs, deltas[out].z, deltas[out].w);
        }
      }
    }
  }

  float* partial = arguments.partials + block_index() * PartialGradientLayout::get_layer_size(kWidth, T::kPartialType) +
                   first_output + 2 * (lane % 4);
#pragma unroll
  for (int group = 0; group <= kRowGroups; ++group) {
    if (group == kRowGroups && (first_input != 0 || lane >= 4)) break;
    const int row = group < kRowGroups ? first_input + 8 * group + lane / 4 : kWidth;
#pragma unroll
    for (int out = 0; out < T::kWarpOutputs / 8; ++out)
      *reinterpret_cast<float2*>(partial + row * kWidth + 8 * out) = sums[group][out];
  }
}

template <int kWidth>
__device__ __forceinline__ void run_pipelined_weight_gradient(const ProductArguments& arguments) {
  using T = WgmmaTiling<kWidth>;
  using Operand = SwizzledLayout<T::kPanelBytes>;
  using Ones = OperandLayout<false, 128, 128, 0>;
  constexpr int kSteps = T::kStageRows / 16;
  const BlockRows<kWidth, T> rows(arguments);
  std::byte* ones = shared_memory() + T::kOnesOffset;
  if (thread_index() < T::kOnesBytes / 4) reinterpret_cast<uint32_t*>(ones)[thread_index()] = kBf16x2Ones;
  const int warp = warp_index();
  const int panel_offset = warp / kWarpGroupWarps * T::kPanelBytes;
  float2 sums[2][kWidth / 8] = {};
  float2 bias_sums[2][1] = {};

  wait_for_previous_kernel();
  for (int step = 0; step < T::kStages - 1; ++step) rows.fetch(step);
#pragma unroll 1
  for (int step = 0; rows.has_step(step); ++step) {
    wait_for_copies<T::kStages - 2>();
    fence_shared_stores();
    // Makes all threads' copies of this stage visible, and releases the previous stage.
    __syncthreads();
    const std::byte* deltas = get_stage<T>(step, 1);
    if (rows.has_bias()) {
      start_wgmma<Operand, Ones, kSteps>(bias_sums[0], bias_sums[1], deltas + panel_offset, ones, true);
    }
    start_wgmma<Operand, Operand, kSteps>(sums[0], sums[1], get_stage<T>(step, 0) + panel_offset, deltas, true);
    rows.fetch(step + T::kStages - 1);
    wait_for_wgmma<0>();
  }
  fence_accumulators(sums[0], sums[1]);
  fence_accumulators(bias_sums[0], bias_sums[1]);

  float* partial = arguments.partials + block_index() * PartialGradientLayout::get_layer_size(kWidth, T::kPartialType);
  const int lane = lane_index();
#pragma unroll
  for (int group = 0; group < 2; ++group) {
    const int row = 16 * warp + 8 * group + lane / 4;
#pragma unroll
    for (int index = 0; index < kWidth / 8; ++index) {
      reinterpret_cast<uint32_t*>(partial)[row * kWidth / 2 + 4 * index + lane % 4] = pack_bf16x2(sums[group][index]);
    }
    if (lane % 4 == 0)
      partial[PartialGradientLayout::get_bias_offset(kWidth, T::kPartialType) + row] = bias_sums[group][0].x;
  }
}

template <int kWidth>
__global__ void __launch_bounds__(WgmmaTiling<kWidth>::kThreads)
    pipelined_weight_gradient_kernel(const __grid_constant__ ProductArguments arguments) {
  if constexpr (kHasHopperInstructions) run_pipelined_weight_gradient<kWidth>(arguments);
}

/// Calls work.template operator()<kWidth, T>(kernel) with the kernel that `context` runs at `width`, and its tiling.
template <class Work>
void select_product_kernel(const DeviceContext& context, int width, const Work& work) {
  dispatch_width(width, [&]<int kWidth>() {
    if constexpr (kWidth >= 64) {
      if (uses_pipelined_kernels(context)) {
        return work.template operator()<kWidth, WgmmaTiling<kWidth>>(pipelined_weight_gradient_kernel<kWidth>);
      }
    }
    work.template operator()<kWidth, Tiling<kWidth>>(weight_gradient_kernel<kWidth>);
  });
}

class SumList {
 public:
  void add_vector(const float* parts, int part_count, int part_stride, int size, float* gradient) {
    if (gradient != nullptr) sums_.at(count_++) = {parts, part_count, part_stride, 1, size, 0, gradient};
  }

  /// `matrix` describes the partial sums of a weight gradient, each followed by one row for the bias gradient.
  void add_layer(const PartialSums& matrix, float* bias_gradient) {
    sums_.at(count_++) = matrix;
    add_vector(matrix.parts + PartialGradientLayout::get_bias_offset(matrix.row_stride, matrix.type), matrix.part_count,
               matrix.part_stride, matrix.cols, bias_gradient);
  }

  void add_mlp(const DeviceContext& context, const PartialGradients& partials) {
    const FusedMlp& op = partials.op;
    const int width = get_padded_width(op.width());
    const int part_count = count_backward_blocks(context, op.path, op.width(), op.rows);
    const int stride = partials.values.stride;
    const float* values = partials.values.row(0);
    add_vector(values, part_count, stride, op.width(), op.gain.gradient);
    add_vector(values + width, part_count, stride, op.width(), op.shift.gradient);
    for (int layer = 1; layer < 3 && op.path == MlpPath::pipelined_tiles; ++layer) {
      const Weight& weight = layer == 1 ? op.second : op.third;
      add_layer({values + PartialGradientLayout::get_layer_offset(width, layer), part_count, stride, weight.rows,
                 weight.cols, width, weight.gradient, PartialGradientLayout::kPipelinedType},
                op.bias[layer].gradient);
    }
  }

  std::span<const PartialSums> get_sums() const { return std::span(sums_).first(count_); }

 private:
  std::array<PartialSums, kMaxPartialSumJobs> sums_{};
  size_t count_ = 0;
};

/// Returns the smallest value >= `min_rows` at which the blocks of all jobs fit in one wave and in the scratch memory.
int choose_rows_per_block(const DeviceContext& context, std::span<const GradientJob> jobs, int min_rows) {
  const int max_block_count = std::max(context.sm_count(), 2 * kMaxGradientJobs);
  const auto needs_too_many_blocks = [&](int rows_per_block) {
    int64_t block_count = 0;
    for (const GradientJob& job : jobs) block_count += ceil_div(job.delta.rows, rows_per_block);
    return block_count > max_block_count;
  };
  const auto candidates = std::views::iota(min_rows, 1 << 30);
  return *std::ranges::partition_point(candidates, needs_too_many_blocks);
}

template <int kWidth, class T>
void launch_products(const DeviceContext& context, void (*kernel)(ProductArguments), std::span<const GradientJob> jobs,
                     SumList& sums) {
  const int rows_per_block = choose_rows_per_block(context, jobs, T::kStageRows);
  ProductArguments arguments{{}, 0, rows_per_block, context.scratch().data()};
  constexpr int kPartialSize = PartialGradientLayout::get_layer_size(kWidth, T::kPartialType);
  int block_count = 0;
  for (const GradientJob& job : jobs) {
    const int job_block_count = ceil_div(job.delta.rows, rows_per_block);
    sums.add_layer({arguments.partials + static_cast<ptrdiff_t>(block_count) * kPartialSize, job_block_count,
                    kPartialSize, job.input.cols, job.delta.cols, kWidth, job.weight_gradient, T::kPartialType},
                   job.bias_gradient);
    arguments.jobs.at(arguments.job_count++) = {{job.input, job.delta}, block_count, job.bias_gradient != nullptr};
    block_count += job_block_count;
  }
  context.launch(kernel, block_count, T::kThreads, T::kSharedBytes, arguments);
}

}  // namespace

void prepare_weight_gradients(const DeviceContext& context) {
  for (const int width : kKernelWidths) {
    select_product_kernel(context, width, [&]<int, class>(auto kernel) { context.opt_in_max_shared_memory(kernel); });
  }
}

void accumulate_weight_gradients(const DeviceContext& context, std::span<const GradientJob> jobs,
                                 std::span<const PartialGradients> partials) {
  SumList sums;
  for (const PartialGradients& mlp_partials : partials) sums.add_mlp(context, mlp_partials);
  int max_stride = 0;
  for (const GradientJob& job : jobs) max_stride = std::max({max_stride, job.input.stride, job.delta.stride});
  select_product_kernel(context, max_stride, [&]<int kWidth, class T>(auto kernel) {
    launch_products<kWidth, T>(context, kernel, jobs, sums);
  });
  add_partial_sums(context, sums.get_sums());
}

}  // namespace gnnengine::gpu
