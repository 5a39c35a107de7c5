// The backward pass of a projection, for Hopper. It reads every delta row once per gather, so all warps of all SMs
// first sum segments into shared memory, and the warpgroups then multiply those sums by the weights.
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/pipeline.cuh"

namespace gnnengine::gpu {
namespace {

constexpr int kIterationRows = 128;
/// Columns per warp, in both phases.
constexpr int kPanelWidth = 64;
/// Row groups whose segments a warp sums in one iteration.
constexpr int kTaskCount = kIterationRows / 8 / kWarpGroupWarps;

template <int kWidth>
using Shape = BlockShape<kWidth, 16, 2 * kWarpGroupWarps * kWidth / kPanelWidth, kWidth == 128 ? 1 : 2, true>;

struct PipelinedProjectionArguments {
  ProjectionBackward pass;
  WeightList weights;
  int rows_per_block;
};

/// Returns the size of one gather's sums, which are at the start of shared memory.
constexpr int get_sums_bytes(int width) { return 2 * kIterationRows * width; }

/// Eight consecutive rows of a segment. Each of the segment's four lanes holds two row indices, or -1.
struct RowBatch {
  int rows[2];

  __device__ __forceinline__ static RowBatch load(const Segments& segments, int first, int end) {
    const int position = first + lane_index() % 4;
    return {{position < end ? segments.get_row_index(position) : -1,
             position + 4 < end ? segments.get_row_index(position + 4) : -1}};
  }

  __device__ __forceinline__ void add_to(FloatRow<kPanelWidth>& sum, const Matrix& delta, int first_col) const {
    PackedRow<kPanelWidth> loaded[2][4];
    const auto load_half = [&](int half) {
#pragma unroll
      for (int index = 0; index < 4; ++index) {
        const int row = __shfl_sync(kFullWarpMask, rows[half], lane_index() / 4 * 4 + index);
        loaded[half][index] = load_row<kPanelWidth>(delta, row, row >= 0, first_col);
      }
    };
    const auto add_half = [&](int half) {
#pragma unroll
      for (int index = 0; index < 4; ++index) add(sum, loaded[half][index]);
    };
    load_half(0);
    if (__ballot_sync(kFullWarpMask, rows[1] >= 0) == 0) return add_half(0);
    load_half(1);
    add_half(0);
    add_half(1);
  }
};

/// Sums one gather's segments over a panel of columns, for every kWarpGroupWarps-th row group from `first_group`.
/// The indices of all those groups are loaded first, so that each costs only one more memory latency.
template <int kWidth>
__device__ __forceinline__ void sum_segments(const ProjectionBackward& pass, int gather_index, RowSpan rows,
                                             int first_group, int first_col) {
  const Segments& segments = pass.segments[gather_index];
  int row_offsets[kTaskCount];
  int ends[kTaskCount];
  RowBatch batches[kTaskCount];
#pragma unroll
  for (int task = 0; task < kTaskCount; ++task) {
    const int group = first_group + task * kWarpGroupWarps;
    row_offsets[task] = rows.has_row(group) ? segments.offsets[rows.row(group)] : 0;
    ends[task] = rows.has_row(group) ? segments.offsets[rows.row(group) + 1] : 0;
  }
#pragma unroll
  for (int task = 0; task < kTaskCount; ++task) batches[task] = RowBatch::load(segments, row_offsets[task], ends[task]);
#pragma unroll
  for (int task = 0; task < kTaskCount; ++task) {
    const int group = first_group + task * kWarpGroupWarps;
    // Out-of-range rows stay uninitialised in shared memory. They affect only result rows that are not stored.
    if (rows.first + 8 * group >= rows.end) break;
    FloatRow<kPanelWidth> sum{};
#pragma unroll 1
    for (int first = row_offsets[task];;) {
      const RowBatch batch = batches[task];
      first += 8;
      batches[task] = RowBatch::load(segments, first, ends[task]);
      batch.add_to(sum, pass.delta, first_col);
      if (__ballot_sync(kFullWarpMask, first < ends[task]) == 0) break;
    }
    const PackedRow<kPanelWidth> packed = round_to_bf16(sum);
    const WarpBuffer<kWidth> buffer(shared_memory() + gather_index * get_sums_bytes(kWidth));
#pragma unroll
    for (int chunk = 0; chunk < kPanelWidth / kChunk; ++chunk) {
      buffer.store_operand(group, first_col / kChunk + chunk, get_chunk(packed, chunk));
    }
  }
}

/// Copies the sums that sum_segments left in shared memory to global memory.
template <int kWidth>
__device__ __forceinline__ void store_sums(const Matrix& destination, int gather_index, RowSpan rows, int first_group,
                                           int first_col) {
  const WarpBuffer<kWidth> buffer(shared_memory() + gather_index * get_sums_bytes(kWidth));
#pragma unroll 1
  for (int group = first_group; rows.first + 8 * group < rows.end; group += kWarpGroupWarps) {
    std::byte* address = get_row_address<kWidth>(destination, rows.row(group)) + 2 * first_col;
#pragma unroll
    for (int chunk = 0; chunk < kPanelWidth / kChunk; ++chunk) {
      store16_if(address + chunk * kChunkBytes, buffer.load_operand(group, first_col / kChunk + chunk),
                 rows.has_row(group));
    }
  }
}

template <class S>
__device__ __forceinline__ void run_pipelined_project_backward(const PipelinedProjectionArguments& arguments) {
  constexpr int kWidth = S::kWidth;
  constexpr int kGroupBytes = WarpBuffer<kWidth>::kGroupBytes;
  using Layout = OperandLayout<false, 128, kGroupBytes>;
  const ProjectionBackward& pass = arguments.pass;
  const Matrix& target = pass.source_gradient.matrix;
  ResidentWeights<kWidth, kMaxGathers * get_sums_bytes(kWidth)> weights(arguments.weights);
  weights.prefetch_second_weight();
  wait_for_previous_kernel();

  const int warp = warp_index();
  // Selects the gather in the first phase, and the half of the iteration's rows in the second.
  const int half = warp / kWarpGroupWarps % 2;
  const int first_col = warp / (2 * kWarpGroupWarps) * kPanelWidth;
  const int block_first_row = block_index() * arguments.rows_per_block;
  const int block_end_row = min(block_first_row + arguments.rows_per_block, pass.op.source.rows);
#pragma unroll 1
  for (int first = block_first_row; first < block_end_row; first += kIterationRows) {
    const RowSpan iteration_rows{first, min(first + kIterationRows, block_end_row)};
    if (half < pass.op.count) sum_segments<kWidth>(pass, half, iteration_rows, warp % kWarpGroupWarps, first_col);
    const RowSpan rows = iteration_rows.advance(16 * (warp % (2 * kWarpGroupWarps)));
    fence_shared_stores();
    PackedTile<kPanelWidth, 2> previous;
    load(previous, target, {rows.first, pass.source_gradient.accumulate ? rows.end : 0}, first_col);
    __syncthreads();
    FloatTile<kPanelWidth, 2> gradient{};
    const auto start_product = [&](int index) {
      start_wgmma<Layout, Layout, kWidth / 16>(
          gradient.rows[0].pairs, gradient.rows[1].pairs,
          shared_memory() + index * get_sums_bytes(kWidth) + half * 8 * kGroupBytes,
          weights.get_weight(index) + first_col / 8 * kGroupBytes, true);
    };
    for (int index = 0; index < pass.op.count; ++index) weights.acquire(index, first == block_first_row);
    const bool has_rows = iteration_rows.advance(half * kIterationRows / 2).has_rows();
    if (has_rows) start_product(0);
    if (half < pass.op.count)
      store_sums<kWidth>(pass.op.projected[half], half, iteration_rows, warp % kWarpGroupWarps, first_col);
    if (has_rows && pass.op.count > 1) start_product(1);
    wait_for_wgmma<0>();
    fence_accumulators(gradient.rows[0].pairs, gradient.rows[1].pairs);
    if (first + kIterationRows < block_end_row) __syncthreads();
    add(gradient, previous);
#pragma unroll
    for (int group = 0; group < 2; ++group) {
      if (!rows.has_row(group)) continue;
      store_row(round_to_bf16(gradient.rows[group]), target.row<uint16_t>(rows.row(group)) + first_col,
                target.stride - first_col);
    }
  }
}

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kResidentBlocks)
    pipelined_project_backward_kernel(const __grid_constant__ PipelinedProjectionArguments arguments) {
  if constexpr (kHasHopperInstructions) run_pipelined_project_backward<S>(arguments);
}

template <class S>
void launch_pipelined_project_backward(const DeviceContext& context, const ProjectionBackward& pass) {
  const int row_count = pass.op.source.rows;
  // With fewer rows, a block would load more weight data than delta data.
  constexpr int kMinBlockRows = 32;
  PipelinedProjectionArguments arguments{
      pass, {}, std::max(ceil_div(row_count, S::get_max_blocks(context)), kMinBlockRows)};
  for (int index = 0; index < pass.op.count; ++index) arguments.weights.append(pass.op.weights[index]);
  context.launch(pipelined_project_backward_kernel<S>, ceil_div(row_count, arguments.rows_per_block), S::kThreads,
                 size_t{kMaxGathers} * get_sums_bytes(S::kWidth) + arguments.weights.get_shared_bytes(S::kWidth),
                 arguments);
}

}  // namespace

void prepare_pipelined_projection(const DeviceContext& context) {
  context.opt_in_max_shared_memory(pipelined_project_backward_kernel<Shape<64>>);
  context.opt_in_max_shared_memory(pipelined_project_backward_kernel<Shape<128>>);
}

void run_pipelined_project_backward(const DeviceContext& context, const ProjectionBackward& pass) {
  if (pass.delta.cols <= 64) return launch_pipelined_project_backward<Shape<64>>(context, pass);
  launch_pipelined_project_backward<Shape<128>>(context, pass);
}

}  // namespace gnnengine::gpu
