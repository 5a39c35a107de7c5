// The fused forward pass. Each warp processes its rows tile by tile, through all layers in registers.
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/layers.cuh"
#include "cuda/kernels/segment_summer.cuh"

namespace gnnengine::gpu {
namespace {

template <int kWidth, int kTileRows, bool kHopper>
using Shape = BlockShape<kWidth, kTileRows, kTileRows == 16 && kWidth != 64 ? 12 : 8,
                         kWidth * kTileRows <= 1024 ? 2 : 1, kHopper>;

/// 32-row tiles have no spare registers for the output projection.
template <class S>
constexpr bool kFusesProjection = S::kTileRows == 16;

struct ForwardArguments {
  MlpForward pass;
  WeightPlan weights;
  RowPlan rows;
  NormWidth norm_width;
};

template <class S>
__device__ __forceinline__ void run_mlp_forward(const ForwardArguments& arguments) {
  const MlpForward& pass = arguments.pass;
  const FusedMlp& op = pass.op;
  auto* vectors = reinterpret_cast<MlpVectors<S::kWidth>*>(S::Weights::get_trailing_memory(arguments.weights));
  vectors->fetch(op);
  typename S::Weights weights(arguments.weights);
  RowSpan rows = arguments.rows.get_warp_rows(op.rows);
  SegmentSummer<S::kWidth, S::kTileRows> summer(pass, rows, reinterpret_cast<std::byte*>(vectors + 1));

  GatherSourceRows<S> sources(op, rows);
  do {
    if (!S::has_prefetch_registers()) sources = {op, rows};
    typename S::Floats sums;
    compute_first_layer<S>(sums, op, vectors->bias[0], weights, rows, sources);
#pragma unroll 1
    for (int layer = 1; layer < 3; ++layer) {
      const typename S::Packed hidden = apply_activation(op.activation, sums);
      init_from_bias(sums, vectors->bias[layer]);
      multiply_accumulate<false, S::kHopper>(sums, hidden, weights.acquire_next());
    }
    // The shuffle is opaque to the compiler, so it keeps no row indices live in registers across the products.
    rows.first = broadcast_from_lane_zero(rows.first);
    // The residual is reloaded from the cache to reduce register pressure.
    const RowSpan residual_rows{rows.first, op.residual ? rows.end : 0};
    typename S::Packed residual;
    constexpr bool kHasRegistersForResidual = S::kHopper && S::kWidth < 128;
    if (kHasRegistersForResidual) load(residual, op.inputs[0], residual_rows);
    if (op.has_norm()) apply_layer_norm(sums, arguments.norm_width, vectors->gain, vectors->shift);
    summer.load_segments(rows);
    const bool sums_updates = pass.summed && !op.sum_includes_residual;
    if (sums_updates) summer.add_tile([&](int group) { return round_to_bf16(sums.rows[group]); });
    if (!kHasRegistersForResidual) load(residual, op.inputs[0], residual_rows);
    add(sums, residual);
    const typename S::Packed rounded_rows = map_tile(sums, [](float2 pair) { return pack_bf16x2(pair); });
    if (pass.output) store(rounded_rows, pass.output, rows);
    if (S::has_prefetch_registers()) sources = {op, {rows.first + S::kTileRows, rows.end}};
    if (pass.summed && !sums_updates) summer.add_tile([&](int group) { return rounded_rows.rows[group]; });
    if constexpr (kFusesProjection<S>) {
      if (pass.projection.count > 0) project_tile<S>(pass.projection, rounded_rows, weights, rows);
    }
    rows.first += S::kTileRows;
  } while (weights.has_next_iteration(rows.has_rows()));
}

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kResidentBlocks)
    mlp_forward_kernel(const __grid_constant__ ForwardArguments arguments) {
  if constexpr (!S::kHopper || kHasHopperInstructions) run_mlp_forward<S>(arguments);
}

template <class S>
void launch_forward(const DeviceContext& context, const MlpForward& pass) {
  ForwardArguments arguments{pass, {}, plan_forward_rows<S>(context, pass), pass.op.width()};
  plan_hidden_layers(arguments.weights, pass.op);
  arguments.weights.append(pass.op.third);
  const size_t staging_bytes = pass.summed ? S::kWarps * SegmentSummer<S::kWidth, S::kTileRows>::kStagingBytes : 0;
  const size_t other_bytes = sizeof(MlpVectors<S::kWidth>) + staging_bytes;

  WeightPlan plan_with_projection = arguments.weights;
  for (int index = 0; index < pass.projection.count; ++index)
    plan_with_projection.append(pass.projection.weights[index]);
  const size_t bytes_with_projection = plan_with_projection.plan_shared_memory(context, S::kWidth, other_bytes);
  if (kFusesProjection<S> && plan_with_projection.is_resident &&
      bytes_with_projection <= S::get_shared_budget(context)) {
    arguments.weights = plan_with_projection;
  } else {
    arguments.pass.projection = {};
  }
  const size_t shared_bytes = arguments.weights.plan_shared_memory(context, S::kWidth, other_bytes);
  context.launch(mlp_forward_kernel<S>, arguments.rows.block_count, arguments.rows.threads_per_block, shared_bytes,
                 arguments);
  if (arguments.pass.projection.count < pass.projection.count) project(context, pass.projection);
}

}  // namespace

void prepare_forward(const DeviceContext& context) {
  if (uses_pipelined_kernels(context)) prepare_pipelined_forward(context);
  for (const int width : kKernelWidths) {
    select_kernel(context, width, [&]<int kWidth, bool kHopper>() {
      context.opt_in_max_shared_memory(mlp_forward_kernel<Shape<kWidth, 16, kHopper>>);
      context.opt_in_max_shared_memory(mlp_forward_kernel<Shape<kWidth, 32, false>>);
    });
  }
}

void mlp_forward(const DeviceContext& context, const MlpForward& pass, int tile_rows) {
  // The pipelined kernel clamps out-of-range rows to the last row, so it requires at least one.
  if (pass.op.path == MlpPath::pipelined_tiles && pass.op.rows > 0 && tile_rows != 32)
    return run_pipelined_mlp_forward(context, pass);
  select_kernel(context, pass.op.width(), [&]<int kWidth, bool kHopper>() {
    // 32-row tiles halve the weight reads, but waste more work in each warp's last tile. On Hopper, wgmma already
    // shares the weight reads among four warps.
    using Shape32 = Shape<kWidth, 32, false>;
    constexpr int kMinTilesPerWarp = 4;
    const bool has_enough_rows =
        !kHopper && plan_forward_rows<Shape32>(context, pass).rows_per_warp >= kMinTilesPerWarp * 32;
    if (tile_rows == 32 || (tile_rows == 0 && has_enough_rows)) {
      launch_forward<Shape32>(context, pass);
    } else {
      launch_forward<Shape<kWidth, 16, kHopper>>(context, pass);
    }
  });
}

}  // namespace gnnengine::gpu
