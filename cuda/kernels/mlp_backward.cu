// The fused backward pass. Each warp recomputes its tile's forward pass in registers, then backpropagates. It writes
// the hidden activations and deltas, from which accumulate_weight_gradients.cu computes the weight gradients.
#include "cuda/kernels/backward_layers.cuh"
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/partial_gradients.cuh"

namespace gnnengine::gpu {
namespace {

template <int kWidth, bool kHopper>
using Shape = BlockShape<kWidth, 16, kWidth == 64 ? 12 : 8, kWidth == 32 ? 2 : 1, kHopper>;

struct BackwardArguments {
  MlpBackward pass;
  WeightPlan weights;
  RowPlan rows;
  NormWidth norm_width;
};

/// Activation derivatives are stored in global memory to reduce register pressure: ReLU derives them from
/// `hidden[layer]`, and SiLU reuses `deltas[layer]`.
__device__ __forceinline__ const Matrix& get_derivative_storage(const MlpBackward& pass, int layer) {
  return pass.op.activation == Activation::relu ? pass.hidden[layer] : pass.deltas[layer];
}

template <int kWidth, int kRowGroups>
__device__ __forceinline__ void apply_derivatives(Activation activation, const FloatTile<kWidth, kRowGroups>& gradient,
                                                  const PackedTile<kWidth, kRowGroups>& derivatives,
                                                  PackedTile<kWidth, kRowGroups>& delta) {
#pragma unroll
  for (int group = 0; group < kRowGroups; ++group) {
#pragma unroll
    for (int chunk = 0; chunk < kWidth / kChunk; ++chunk) {
      const uint4 fragment = get_chunk(derivatives.rows[group], chunk);
      set_chunk(delta.rows[group], chunk,
                activation == Activation::relu ? mask_fragment(gradient.rows[group], chunk, fragment)
                                               : multiply_fragment(gradient.rows[group], chunk, fragment));
    }
  }
}

template <class S>
__device__ __forceinline__ void store_input_gradients(const MlpBackward& pass, const typename S::Packed& delta,
                                                      typename S::Weights& weights, RowSpan rows) {
#pragma unroll 1
  for (int index = 0; index < pass.op.input_count; ++index) {
    const Destination& target = pass.input_gradients[index];
    if (!target.matrix) continue;
    typename S::Floats sums{};
    if (target.accumulate) add(sums, target.matrix, rows);
    if (index == 0 && pass.op.residual) add(sums, load_output_gradient<S>(pass, rows, pass.op.sum_includes_residual));
    multiply_accumulate<true, S::kHopper>(sums, make_opaque_copy(delta), weights.acquire_next());
    store(sums, target.matrix, rows);
  }
}

template <class S>
__device__ __forceinline__ void run_mlp_backward(const BackwardArguments& arguments) {
  const MlpBackward& pass = arguments.pass;
  const FusedMlp& op = pass.op;
  auto* vectors = reinterpret_cast<MlpVectors<S::kWidth>*>(S::Weights::get_trailing_memory(arguments.weights));
  vectors->fetch(op);
  typename S::Weights weights(arguments.weights);
  RowSpan rows = arguments.rows.get_warp_rows(op.rows);
  float2 norm_sums[NormBackward<S>::kChunkCount] = {};

  GatherSourceRows<S> sources(op, rows);
  do {
    typename S::Floats sums;
    compute_first_layer<S>(sums, op, vectors->bias[0], weights, rows, sources);
    prefetch_next_tile<S::kTileRows>(pass.output_gradient, rows);
#pragma unroll 1
    for (int layer = 0; layer < 2; ++layer) {
      if (op.activation == Activation::silu) {
        store(map_tile(sums, [](float2 x) { return pack_silu_derivative(x); }), get_derivative_storage(pass, layer),
              rows);
      }
      const typename S::Packed hidden = apply_activation(op.activation, sums);
      store(hidden, pass.hidden[layer], rows);
      init_from_bias(sums, vectors->bias[layer + 1]);
      // The third layer's output is needed only for LayerNorm.
      if (layer == 0 || op.has_norm())
        multiply_accumulate<false, S::kHopper>(sums, make_opaque_copy(hidden), weights.acquire_next());
    }

    typename S::Packed delta = load_output_gradient<S>(pass, rows, true);
    if (op.has_norm()) {
      const auto load_gradient = [&](int group, int chunk) { return get_chunk(delta.rows[group], chunk); };
      float inverse_stds[2];
      normalise(sums, arguments.norm_width, inverse_stds);
      const auto statistics = NormBackward<S>::accumulate(
          sums, inverse_stds, vectors->gain, arguments.norm_width, load_gradient, [&](int chunk, float2 terms) {
            norm_sums[chunk] = {norm_sums[chunk].x + terms.x, norm_sums[chunk].y + terms.y};
          });
      // Otherwise the compiler keeps the unpacked gradient in registers.
      delta = make_opaque_copy(delta);
      NormBackward<S>::propagate(sums, vectors->gain, statistics, load_gradient,
                                 [&](int group, int chunk, uint4 /*gradient*/, uint4 fragment) {
                                   set_chunk(delta.rows[group], chunk, fragment);
                                 });
    }
    store(delta, pass.deltas[2], rows);
#pragma unroll 1
    for (int layer = 1; layer >= 0; --layer) {
      typename S::Packed derivatives;
      load(derivatives, get_derivative_storage(pass, layer), rows);
      typename S::Floats gradient{};
      multiply_accumulate<true, S::kHopper>(gradient, make_opaque_copy(delta), weights.acquire_next());
      apply_derivatives(op.activation, gradient, derivatives, delta);
      store(delta, pass.deltas[layer], rows);
    }
    sources = {op, {rows.first + S::kTileRows, rows.end}};
    store_input_gradients<S>(pass, delta, weights, rows);
    rows.first += S::kTileRows;
  } while (weights.has_next_iteration(rows.has_rows()));
  if (!op.has_norm()) return;
  NormBackward<S>::store_partials(norm_sums, pass.partial_gradients.row(block_index()),
                                  reinterpret_cast<std::byte*>(vectors + 1), NormBackward<S>::kWarpBytes);
}

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kResidentBlocks)
    mlp_backward_kernel(const __grid_constant__ BackwardArguments arguments) {
  if constexpr (!S::kHopper || kHasHopperInstructions) run_mlp_backward<S>(arguments);
}

}  // namespace

void prepare_backward(const DeviceContext& context) {
  if (uses_pipelined_kernels(context)) prepare_pipelined_backward(context);
  for (const int width : kKernelWidths) {
    select_kernel(context, width, [&]<int kWidth, bool kHopper>() {
      context.opt_in_max_shared_memory(mlp_backward_kernel<Shape<kWidth, kHopper>>);
    });
  }
}

FusedTraits get_tile_traits(const DeviceContext& context, const MlpShape& shape) {
  if (uses_pipelined_kernels(context)) {
    if (const auto traits = get_pipelined_traits(context, shape)) return *traits;
  }
  FusedTraits traits;
  dispatch_width(shape.width, [&]<int kWidth>() {
    traits = make_tile_traits<Shape<kWidth, false>>(context, shape.width, MlpPath::tiles, 16);
  });
  return traits;
}

int count_backward_blocks(const DeviceContext& context, MlpPath path, int width, int row_count) {
  if (path == MlpPath::pipelined_tiles) return count_pipelined_backward_blocks(context, width, row_count);
  int block_count = 0;
  select_kernel(context, width, [&]<int kWidth, bool kHopper>() {
    block_count = Shape<kWidth, kHopper>::plan_rows(context, row_count).block_count;
  });
  return block_count;
}

void mlp_backward(const DeviceContext& context, const MlpBackward& pass) {
  const FusedMlp& op = pass.op;
  if (op.path == MlpPath::pipelined_tiles) return run_pipelined_mlp_backward(context, pass);
  WeightPlan weights;
  plan_hidden_layers(weights, op);
  if (op.has_norm()) weights.append(op.third);
  weights.append(op.third);
  weights.append(op.second);
  for (int index = 0; index < op.input_count; ++index) {
    if (pass.input_gradients[index].matrix) weights.append(op.first[index]);
  }
  select_kernel(context, op.width(), [&]<int kWidth, bool kHopper>() {
    using S = Shape<kWidth, kHopper>;
    const size_t shared_bytes = weights.plan_shared_memory(
        context, kWidth, sizeof(MlpVectors<kWidth>) + S::kWarps * NormBackward<S>::kWarpBytes);
    const RowPlan rows = S::plan_rows(context, op.rows);
    context.launch(mlp_backward_kernel<S>, rows.block_count, rows.threads_per_block, shared_bytes,
                   {pass, weights, rows, op.width()});
  });
}

}  // namespace gnnengine::gpu
