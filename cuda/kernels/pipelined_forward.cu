// The fused forward pass for Hopper. A tile's loads overlap with wgmma or with the previous tile: the first gather is
// staged in shared memory, and the first input in registers, where it stays for the residual connection.
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/pipeline.cuh"
#include "cuda/kernels/segment_summer.cuh"

namespace gnnengine::gpu {
namespace {

template <int kWidth>
using Shape = BlockShape<kWidth, 16, kWidth == 64 ? 8 : 12, kWidth == 64 ? 2 : 1, true>;

struct PipelinedForwardArguments {
  MlpForward pass;
  WeightList weights;
  RowPlan rows;
  NormWidth norm_width;
};

/// Round-robin (ping-pong) scheduling of the tensor cores among the block's warpgroups. With concurrent access, all
/// products would end together, and the tensor cores would be idle during the epilogues.
class TensorCoreScheduler {
 public:
  __device__ __forceinline__ TensorCoreScheduler()
      : warp_group_index_(warp_index() / kWarpGroupWarps),
        warp_group_count_(thread_count() / (kWarpGroupWarps * kWarpSize)) {}

  __device__ __forceinline__ void start() const {
    if (warp_group_index_ == warp_group_count_ - 1) release();
  }
  __device__ __forceinline__ void acquire() const {
    if (warp_group_count_ > 1) wait_for_warp_group(warp_group_index_);
  }
  /// Call as soon as the wgmma has been issued.
  __device__ __forceinline__ void release() const {
    if (warp_group_count_ > 1) signal_warp_group(warp_group_index_ + 1 < warp_group_count_ ? warp_group_index_ + 1 : 0);
  }
  /// Completes the named barrier at which the last release() arrives.
  __device__ __forceinline__ void finish() const {
    if (warp_group_index_ == 0) acquire();
  }

 private:
  int warp_group_index_;
  int warp_group_count_;
};

/// Shared memory holds, in order: MlpVectors, the weights, each warp's gathered rows, and each warp's segment staging.
template <int kWidth>
struct SharedLayout {
  using Weights = ResidentWeights<kWidth, sizeof(MlpVectors<kWidth>)>;
  using Buffer = WarpBuffer<kWidth>;
  using Summer = SegmentSummer<kWidth, 16>;

  static size_t get_bytes(const MlpForward& pass, const WeightList& weights, int warp_count) {
    const size_t warp_bytes =
        (pass.op.gather_count > 0 ? Buffer::kBytes : 0) + (pass.summed ? Summer::kStagingBytes : 0);
    return sizeof(MlpVectors<kWidth>) + weights.get_shared_bytes(kWidth) + warp_count * warp_bytes;
  }
};

template <class S>
class ForwardWarp {
 public:
  /// Issues the first tile's loads. The index loads precede those of MlpVectors, since other loads depend on them.
  __device__ __forceinline__ ForwardWarp(const PipelinedForwardArguments& arguments,
                                         const SharedLayout<S::kWidth>::Weights& weights)
      : arguments_(arguments),
        pass_(arguments.pass),
        op_(arguments.pass.op),
        weights_(weights),
        gather_buffer_(get_staging() + warp_index() * kGatherBytes),
        rows_(arguments.rows.get_warp_rows(op_.rows)),
        window_(load_index_window()),
        summer_(pass_, rows_, get_staging() + thread_count() / kWarpSize * kGatherBytes) {
    if constexpr (S::kGathers) select_first_sources();
    load_inputs(rows_);
    if constexpr (!S::kGathers) {
      fetch_vectors();
      weights_.prefetch_second_weight();
    }
  }

  __device__ __forceinline__ void run() {
    wait_for_copies<0>();
    // Every warpgroup takes part in the round robin, so all run the iteration count of the longest row range.
    int iteration_count = ceil_div(arguments_.rows.rows_per_warp, S::kTileRows);
    while (__syncthreads_or(rows_.advance(iteration_count * S::kTileRows).has_rows() ? 1 : 0) != 0) ++iteration_count;
    scheduler_.start();
#pragma unroll 1
    for (iteration_index_ = 0; iteration_index_ < iteration_count; ++iteration_index_, rows_ = get_next_rows()) {
      const Packed input = run_first_layer();
      run_remaining_layers();
      apply_layer_norm(sums_, arguments_.norm_width, get_vectors().gain, get_vectors().shift);
      if (pass_.summed && !op_.sum_includes_residual) {
        summer_.add_tile([&](int group) { return round_to_bf16(sums_.rows[group]); });
      }
      add(sums_, input);
      store_results(pack_sums());
    }
    scheduler_.finish();
  }

 private:
  static constexpr int kWidth = S::kWidth;
  using Layout = SharedLayout<kWidth>;
  using Packed = S::Packed;
  static constexpr int kGatherBytes = S::kGathers ? Layout::Buffer::kBytes : 0;

  /// Lane i holds the gather indices of row `first + i`.
  struct IndexWindow {
    int first;
    int sources[kMaxGathers];
  };

  __device__ __forceinline__ static MlpVectors<kWidth>& get_vectors() {
    return *reinterpret_cast<MlpVectors<kWidth>*>(shared_memory());
  }
  __device__ __forceinline__ std::byte* get_staging() const {
    return Layout::Weights::get_weight(arguments_.weights.count);
  }
  __device__ __forceinline__ RowSpan get_next_rows() const { return rows_.advance(S::kTileRows); }
  __device__ __forceinline__ Packed pack_sums() const {
    return map_tile(sums_, [](float2 pair) { return pack_bf16x2(pair); });
  }

  __device__ __forceinline__ void fetch_vectors() const {
    get_vectors().fetch(op_);
    commit_copies();
  }

  /// Also covers the preceding rows, since the first tile has not yet been aligned down to a segment boundary.
  __device__ __forceinline__ IndexWindow load_index_window() const {
    IndexWindow window{rows_.first - S::kTileRows, {}};
    if constexpr (S::kGathers) {
      const int row = min(max(window.first + lane_index(), 0), op_.rows - 1);
      for (int index = 0; index < kMaxGathers; ++index) window.sources[index] = op_.gather_index[index][row];
      fetch_vectors();
    }
    return window;
  }

  __device__ __forceinline__ void select_first_sources() {
    if (!rows_.has_rows() || rows_.first < window_.first) return load_sources(rows_);
    const int lane = min(rows_.first + lane_index() % S::kTileRows, rows_.end - 1) - window_.first;
    for (int index = 0; index < kMaxGathers; ++index)
      sources_[index] = __shfl_sync(kFullWarpMask, window_.sources[index], lane);
  }

  __device__ __forceinline__ void load_sources(RowSpan tile) {
    for (int index = 0; index < kMaxGathers; ++index) sources_[index] = load_source_row(op_.gather_index[index], tile);
  }

  __device__ __forceinline__ void stage_first_gather() const {
    gather_buffer_.stage_gather(op_.gathered[0], sources_[0]);
    commit_copies();
  }

  __device__ __forceinline__ void load_inputs(RowSpan tile) {
#pragma unroll
    for (int index = 0; index < S::kInputCount; ++index) {
      inputs_[index] = load_rows<kWidth>(op_.inputs[index], LaneRows::from_tile(tile));
    }
  }

  __device__ __forceinline__ void load_next_inputs() {
    if (get_next_rows().has_rows()) return load_inputs(get_next_rows());
    // Otherwise the old values would stay live in registers for the whole iteration.
#pragma unroll
    for (int index = 0; index < S::kInputCount; ++index) inputs_[index] = {};
  }

  /// sums_ += operand @ matrix `weight_index`
  template <class Work>
  __device__ __forceinline__ void multiply_by_weight(const Packed& operand, int weight_index,
                                                     const Work& overlapped_work) {
    const std::byte* packed_weight = weights_.acquire(weight_index, iteration_index_ == 0);
    scheduler_.acquire();
    multiply_accumulate<false, true>(sums_, operand, packed_weight, 0, [&] {
      scheduler_.release();
      overlapped_work();
    });
  }

  /// Returns the first input.
  __device__ __forceinline__ Packed run_first_layer() {
    init_from_bias(sums_, get_vectors().bias[0]);
    if (S::kGathers && iteration_index_ == 0) {
      stage_first_gather();
      weights_.prefetch_second_weight();
    }
    const Packed input = make_opaque_copy(inputs_[0]);
    if constexpr (S::kGathers) {
      // The gathers are added after the product, since their loads complete last.
      Packed second_gather;
      multiply_by_weight(input, 0, [&] {
        second_gather = load_gather<kWidth>(op_.gathered[1], sources_[1]);
        load_sources(get_next_rows());
      });
      wait_for_staged_rows();
      add_staged_rows(sums_, gather_buffer_);
      add(sums_, second_gather);
    } else {
      const Packed second_input = make_opaque_copy(inputs_[1]);
      multiply_by_weight(input, 0, NoWork{});
      multiply_by_weight(second_input, 1, [&] { prefetch_rows<kWidth>(op_.inputs[1], get_next_rows()); });
    }
    return input;
  }

  __device__ __forceinline__ void run_remaining_layers() {
#pragma unroll 1
    for (int layer = 1; layer < 3; ++layer) {
      const Packed hidden = apply_activation(op_.activation, sums_);
      init_from_bias(sums_, get_vectors().bias[layer]);
      multiply_by_weight(hidden, S::kInputCount + layer - 1, [&] {
        if (layer == 2) return summer_.load_segments(rows_);
        if (S::kGathers && get_next_rows().has_rows()) stage_first_gather();
        prefetch_rows<kWidth>(op_.inputs[0], get_next_rows());
      });
    }
  }

  __device__ __forceinline__ void sum_output(const Packed& output) {
    if (pass_.summed && op_.sum_includes_residual) summer_.add_tile([&](int group) { return output.rows[group]; });
  }

  /// Also starts loading the next tile's inputs, as soon as registers are free.
  __device__ __forceinline__ void store_results(const Packed& output) {
    if (pass_.projection.count == 0) {
      load_next_inputs();
      if (pass_.output) store_tile(output, pass_.output, rows_);
      return sum_output(output);
    }
    sum_output(output);
    // Each projection overlaps the store of the tile before it.
    const Packed source = make_opaque_copy(output);
    Packed pending_tile = output;
    const Matrix* destination = &pass_.output;
#pragma unroll 1
    for (int index = 0; index < pass_.projection.count; ++index) {
      sums_ = {};
      multiply_by_weight(source, S::kInputCount + 2 + index, [&] { store_tile(pending_tile, *destination, rows_); });
      pending_tile = pack_sums();
      destination = &pass_.projection.projected[index];
    }
    load_next_inputs();
    store_tile(pending_tile, *destination, rows_);
  }

  const PipelinedForwardArguments& arguments_;
  const MlpForward& pass_;
  const FusedMlp& op_;
  Layout::Weights weights_;
  Layout::Buffer gather_buffer_;
  RowSpan rows_;
  IndexWindow window_;
  Layout::Summer summer_;
  TensorCoreScheduler scheduler_;
  int iteration_index_ = 0;
  int sources_[kMaxGathers] = {};  ///< From load_source_row.
  Packed inputs_[S::kInputCount];
  S::Floats sums_{};
};

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kResidentBlocks)
    pipelined_mlp_forward_kernel(const __grid_constant__ PipelinedForwardArguments arguments) {
  if constexpr (kHasHopperInstructions) {
    const typename SharedLayout<S::kWidth>::Weights weights(arguments.weights);
    wait_for_previous_kernel();
    ForwardWarp<S>(arguments, weights).run();
  }
}

template <class S>
void launch_pipelined_forward(const DeviceContext& context, MlpForward pass) {
  using Layout = SharedLayout<S::kWidth>;
  const Projection projection = pass.projection;
  WeightList weights = list_mlp_weights(pass.op);
  WeightList all_weights = weights;
  for (int index = 0; index < projection.count; ++index) all_weights.append(projection.weights[index]);
  // With only one warpgroup, nothing would overlap its products.
  if (Layout::get_bytes(pass, all_weights, 2 * kWarpGroupWarps) <= context.max_shared_bytes()) {
    weights = all_weights;
  } else {
    pass.projection = {};
  }
  int max_warp_count = S::kWarps;
  while (Layout::get_bytes(pass, weights, max_warp_count) > context.max_shared_bytes())
    max_warp_count -= kWarpGroupWarps;
  RowPlan rows = plan_forward_rows<S>(context, pass, max_warp_count);
  // Partial tiles take no longer than full ones, and spread the loads and stores over all SMs.
  if (!pass.summed) rows = S::plan_rows(context, pass.op.rows, S::kTileRows / 2, 1, rows.threads_per_block / kWarpSize);
  context.launch(pipelined_mlp_forward_kernel<S>, rows.block_count, rows.threads_per_block,
                 Layout::get_bytes(pass, weights, rows.threads_per_block / kWarpSize),
                 {pass, weights, rows, pass.op.width()});
  if (pass.projection.count < projection.count) project(context, projection);
}

}  // namespace

void prepare_pipelined_forward(const DeviceContext& context) {
  for (const int width : {64, 128}) {
    for (const bool gathers : {false, true}) {
      select_pipelined_shape<Shape>(
          width, gathers, [&]<class S>() { context.opt_in_max_shared_memory(pipelined_mlp_forward_kernel<S>); });
    }
  }
}

void run_pipelined_mlp_forward(const DeviceContext& context, const MlpForward& pass) {
  const FusedMlp& op = pass.op;
  const int row_count = std::max({op.rows, op.gathered[0].rows, op.gathered[1].rows, pass.summed.rows});
  require(row_count < kMaxPipelinedRows, "an MLP has an operand of {} rows; the limit on this GPU is {}", row_count,
          kMaxPipelinedRows - 1);
  select_pipelined_shape<Shape>(pass.op.width(), pass.op.gather_count > 0,
                                [&]<class S>() { launch_pipelined_forward<S>(context, pass); });
}

}  // namespace gnnengine::gpu
