// The projection of node rows by the first-layer weights of the edge MLP that gathers them, and its backward pass.
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/layers.cuh"
#include "cuda/kernels/row_kernels.cuh"

namespace gnnengine::gpu {
namespace {

template <int kWidth, bool kHopper>
using Shape = BlockShape<kWidth, 16, 8, kWidth == 128 ? 1 : 2, kHopper>;

template <class Pass>
struct ProjectionArguments {
  Pass pass;
  WeightPlan weights;
  RowPlan rows;
};

template <class S>
__device__ __forceinline__ void run_project(const ProjectionArguments<Projection>& arguments) {
  const Projection& op = arguments.pass;
  typename S::Weights weights(arguments.weights);
  RowSpan rows = arguments.rows.get_warp_rows(op.source.rows);
  do {
    typename S::Packed source;
    load(source, op.source, rows);
    prefetch_next_tile<S::kTileRows>(op.source, rows);
    project_tile<S>(op, source, weights, rows);
    rows.first += S::kTileRows;
  } while (weights.has_next_iteration(rows.has_rows()));
}

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kResidentBlocks)
    project_kernel(const __grid_constant__ ProjectionArguments<Projection> arguments) {
  if constexpr (!S::kHopper || kHasHopperInstructions) run_project<S>(arguments);
}

/// The four lanes of a row sum `segment` in order, with several loads in flight to hide the global memory latency.
template <int kWidth>
__device__ __forceinline__ PackedRow<kWidth> sum_segment(const Matrix& values, const Segments& segments, int segment,
                                                         bool valid) {
  constexpr int kLoadsInFlight = 4;
  FloatRow<kWidth> sum{};
  const int end = valid ? segments.offsets[segment + 1] : 0;
#pragma unroll 1
  for (int first = valid ? segments.offsets[segment] : 0; first < end; first += kLoadsInFlight) {
    int sources[kLoadsInFlight];
#pragma unroll
    for (int index = 0; index < kLoadsInFlight; ++index)
      sources[index] = first + index < end ? segments.get_row_index(first + index) : -1;
#pragma unroll
    for (const int source : sources) add(sum, load_row<kWidth>(values, source, source >= 0));
  }
  return round_to_bf16(sum);
}

template <class S>
__device__ __forceinline__ void run_project_backward(const ProjectionArguments<ProjectionBackward>& arguments) {
  const ProjectionBackward& pass = arguments.pass;
  const Matrix& target = pass.source_gradient.matrix;
  typename S::Weights weights(arguments.weights);
  RowSpan rows = arguments.rows.get_warp_rows(pass.op.source.rows);
  do {
    typename S::Floats gradient{};
    if (pass.source_gradient.accumulate) add(gradient, target, rows);
#pragma unroll 1
    for (int index = 0; index < pass.op.count; ++index) {
      typename S::Packed sums;
      // Null offsets mean that sum_segments has already computed the sums.
      if (pass.segments[index].offsets == nullptr) {
        load(sums, pass.op.projected[index], rows);
      } else {
#pragma unroll
        for (int group = 0; group < S::kRowGroups; ++group) {
          sums.rows[group] =
              sum_segment<S::kWidth>(pass.delta, pass.segments[index], rows.row(group), rows.has_row(group));
        }
        store(sums, pass.op.projected[index], rows);
      }
      // Segment lengths differ, and mma requires a converged warp.
      __syncwarp();
      multiply_accumulate<true, S::kHopper>(gradient, make_opaque_copy(sums), weights.acquire_next());
    }
    store(gradient, target, rows);
    rows.first += S::kTileRows;
  } while (weights.has_next_iteration(rows.has_rows()));
}

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kResidentBlocks)
    project_backward_kernel(const __grid_constant__ ProjectionArguments<ProjectionBackward> arguments) {
  if constexpr (!S::kHopper || kHasHopperInstructions) run_project_backward<S>(arguments);
}

template <class S, class Pass>
void launch_projection(const DeviceContext& context, void (*kernel)(ProjectionArguments<Pass>), const Pass& pass,
                       const Projection& op) {
  ProjectionArguments<Pass> arguments{pass, {}, S::plan_rows(context, op.source.rows)};
  for (int index = 0; index < op.count; ++index) arguments.weights.append(op.weights[index]);
  const size_t shared_bytes = arguments.weights.plan_shared_memory(context, S::kWidth, 0);
  context.launch(kernel, arguments.rows.block_count, arguments.rows.threads_per_block, shared_bytes, arguments);
}

}  // namespace

void prepare_projection(const DeviceContext& context) {
  if (uses_pipelined_kernels(context)) prepare_pipelined_projection(context);
  for (const int width : kKernelWidths) {
    select_kernel(context, width, [&]<int kWidth, bool kHopper>() {
      context.opt_in_max_shared_memory(project_kernel<Shape<kWidth, kHopper>>);
      context.opt_in_max_shared_memory(project_backward_kernel<Shape<kWidth, kHopper>>);
    });
  }
}

void project(const DeviceContext& context, const Projection& op) {
  select_kernel(context, op.weights[0].cols, [&]<int kWidth, bool kHopper>() {
    launch_projection<Shape<kWidth, kHopper>>(context, project_kernel<Shape<kWidth, kHopper>>, op, op);
  });
}

void project_backward(const DeviceContext& context, const ProjectionBackward& pass) {
  ProjectionBackward remaining_pass = pass;
  if (!pass.source_gradient.matrix || has_long_segments(pass)) {
    sum_segments(context, pass);
    if (!pass.source_gradient.matrix) return;
    remaining_pass.segments = {};
  } else if (pass.op.path == MlpPath::pipelined_tiles) {
    return run_pipelined_project_backward(context, pass);
  }
  select_kernel(context, pass.delta.cols, [&]<int kWidth, bool kHopper>() {
    launch_projection<Shape<kWidth, kHopper>>(context, project_backward_kernel<Shape<kWidth, kHopper>>, remaining_pass,
                                              pass.op);
  });
}

}  // namespace gnnengine::gpu
