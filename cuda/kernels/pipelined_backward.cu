// The fused backward pass for Hopper, which also accumulates the weight gradients of the second and third layer.
//
// A block has one warpgroup per 64 features, and processes kWidth rows per iteration. Each warpgroup backpropagates 64
// of the rows, and accumulates 64 rows of both weight gradients in registers. Hidden activations and deltas stay in
// shared-memory buffers, which wgmma reads both K-major and transposed, and are not written to global memory:
//
//     buffer 0   first input -> first activations -> first layer's delta
//     buffer 1   second gather, or the second input -> second activations -> second layer's delta
//     buffer 2   first gather, or the second input -> output gradient -> third layer's delta
//     buffer 3   first input, with gathers only: two inputs need its memory for their weights
//
// The operands are staged during the previous iteration. Issuing 32 KiB of loads or stores stalls the warps for the
// duration of a product, so nearly all are issued while a wgmma is in flight.
#include "cuda/kernels/backward_layers.cuh"
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/partial_gradients.cuh"
#include "cuda/kernels/pipeline.cuh"

namespace gnnengine::gpu {
namespace {

constexpr int kWarpGroupRows = 64;
constexpr int kMatrixBytes = 128;  ///< Size of an 8 x 8 core matrix.

/// Named barriers between two warpgroups: one has stored its delta, or has finished reading the other's rows.
enum NamedBarrier : uint8_t { kLeaderStored, kFollowerStored, kLeaderRead, kFollowerRead };

template <int kWidth>
using Shape = BlockShape<kWidth, 16, kWidth / 16, kWidth == 128 ? 1 : 3, true>;

struct PipelinedBackwardArguments {
  MlpBackward pass;
  WeightList weights;
  int rows_per_block;
  NormWidth norm_width;
};

template <class S>
struct BackwardSharedMemory {
  static constexpr int kWidth = S::kWidth;
  static constexpr int kBufferBytes = 2 * kWidth * kWidth;

  std::byte buffers[S::kGathers ? 4 : 3][kBufferBytes];
  float bias[3][kWidth];
  float gain[kWidth];
  /// 16 x 8 operands; selectors[i] has ones in column i. Multiplying by one gives the column sums for a bias gradient.
  uint32_t selectors[2][2 * kMatrixBytes / sizeof(uint32_t)];
};

template <class S>
class BackwardBlock {
 public:
  static constexpr int kWidth = S::kWidth;
  using SharedMemory = BackwardSharedMemory<S>;

  __device__ __forceinline__ explicit BackwardBlock(const PipelinedBackwardArguments& arguments)
      : arguments_(arguments),
        pass_(arguments.pass),
        op_(arguments.pass.op),
        weights_(arguments.weights),
        warp_first_row_(get_block_first_row() + 16 * warp_index()) {}

  __device__ __forceinline__ void run() {
    load_constants();
    commit_copies();
    wait_for_previous_kernel();
    const int first_source_row = load_source<0>(get_rows());
    source_row_ = load_source<1>(get_rows());
    load_first_input(get_rows());
    stage_operand(get_rows(), first_source_row);
    stage_second_gather();
    commit_copies();
    if (pass_.output_gradient) prefetch_rows<kWidth>(pass_.output_gradient, get_rows());
    weights_.prefetch_second_weight();
    wait_for_copies<S::kGathers ? 2 : 1>();
    __syncthreads();
#pragma unroll 1
    for (; get_iteration_first_row() < get_block_end_row(); warp_first_row_ += kWidth) {
      recompute_forward();
      compute_third_delta();
      run_backward_products<2>([&] {
        source_row_ = load_source<0>(get_next_rows());
        if (S::kGathers && has_next_iteration()) load_first_input(get_next_rows());
      });
      store_delta<1>();
      run_backward_products<1>([&] {
        if (has_next_iteration()) {
          stage_operand(get_next_rows(), source_row_);
        } else {
          store_weight_gradient<2>();
        }
        source_row_ = load_source<1>(get_next_rows());
      });
      store_delta<0>();
      store_input_gradients();
      commit_copies();
    }
    store_vector_gradients();
  }

 private:
  using Buffer = WarpBuffer<kWidth>;
  using Floats = S::Floats;
  static constexpr int kChunkCount = Buffer::kChunkCount;

  // Buffers and packed weights are both grids of 8 x 8 core matrices, with kWidth / 8 in each grid row.
  using KMajor = OperandLayout<false, kMatrixBytes, Buffer::kGroupBytes>;
  using MnMajor = OperandLayout<true, Buffer::kGroupBytes, kMatrixBytes>;
  using Selector = OperandLayout<false, kMatrixBytes, kMatrixBytes, 0>;

  __device__ __forceinline__ static SharedMemory& get_shared() {
    return *reinterpret_cast<SharedMemory*>(shared_memory());
  }
  __device__ __forceinline__ Buffer get_buffer(int index) const {
    const int thread = read_thread_id();
    return Buffer(get_shared().buffers[index] + thread / kWarpSize * Buffer::kBytes, thread % kWarpSize);
  }
  __device__ __forceinline__ int get_iteration_first_row() const { return warp_first_row_ & -kWidth; }
  __device__ __forceinline__ int get_warp_group_index() const {
    return (warp_first_row_ & (kWidth - 1)) / kWarpGroupRows;
  }
  __device__ __forceinline__ int get_block_first_row() const { return block_index() * arguments_.rows_per_block; }
  __device__ __forceinline__ int get_block_end_row() const {
    return min(get_block_first_row() + arguments_.rows_per_block, op_.rows);
  }
  __device__ __forceinline__ bool is_first_iteration() const {
    return get_iteration_first_row() == get_block_first_row();
  }
  __device__ __forceinline__ bool has_next_iteration() const {
    return get_iteration_first_row() + kWidth < get_block_end_row();
  }
  __device__ __forceinline__ RowSpan get_rows() const {
    // The shuffle is opaque to the compiler, so it keeps no row indices live in registers between phases.
    return {broadcast_from_lane_zero(warp_first_row_ + read_lane_id()), get_block_end_row()};
  }
  __device__ __forceinline__ RowSpan get_next_rows() const { return get_rows().advance(kWidth); }
  __device__ __forceinline__ bool uses_silu() const { return op_.activation == Activation::silu; }

  __device__ __forceinline__ void load_constants() const {
    SharedMemory& shared = get_shared();
    for (int layer = 0; layer < 3; ++layer) {
      fetch_vector(shared.bias[layer], op_.bias[layer], get_layer_width(op_, layer));
    }
    fetch_vector(shared.gain, op_.gain, op_.third.cols);
    const int word = thread_index();
    if (word < 2 * 64) shared.selectors[word / 64][word % 64] = word % 32 / 4 == word / 64 ? kBf16x2Ones : 0;
  }

  template <int kGather>
  __device__ __forceinline__ int load_source(RowSpan rows) const {
    return S::kGathers ? load_source_row(op_.gather_index[kGather], rows) : 0;
  }

  /// Starts loading the first gather, or the second input, into buffer 2.
  __device__ __forceinline__ void stage_operand(RowSpan rows, int source_row) const {
    if constexpr (S::kGathers) {
      get_buffer(2).stage_gather(op_.gathered[0], source_row);
    } else {
      get_buffer(2).stage_rows(op_.inputs[1], rows);
    }
  }

  __device__ __forceinline__ void stage_second_gather() const {
    if constexpr (S::kGathers) get_buffer(1).stage_gather(op_.gathered[1], source_row_);
  }

  /// Starts loading into buffer 3 with gathers, and into register_tile_ otherwise.
  __device__ __forceinline__ void load_first_input(RowSpan rows) {
    if constexpr (S::kGathers) {
      get_buffer(3).stage_rows(op_.inputs[0], rows);
      commit_copies();
    } else {
      register_tile_ = load_rows<kWidth>(op_.inputs[0], LaneRows::from_tile(rows));
    }
  }

  /// Starts sums_ (+)= this warpgroup's rows of buffer `buffer_index` @ matrix `weight_index`, or its transpose.
  template <bool kTransposed>
  __device__ __forceinline__ void start_layer_product(int buffer_index, int weight_index, bool accumulate) {
    using WeightLayout = std::conditional_t<kTransposed, KMajor, MnMajor>;
    const std::byte* rows =
        get_shared().buffers[buffer_index] + get_warp_group_index() * kWarpGroupWarps * Buffer::kBytes;
    start_wgmma<KMajor, WeightLayout, kWidth / 16>(sums_.rows[0].pairs, sums_.rows[1].pairs, rows,
                                                   weights_.acquire(weight_index, !kTransposed && is_first_iteration()),
                                                   accumulate);
  }

  __device__ __forceinline__ void finish_products() {
    wait_for_wgmma<0>();
    fence_accumulators(sums_.rows[0].pairs, sums_.rows[1].pairs);
  }

  /// Makes this warpgroup's buffer stores visible to its products.
  __device__ __forceinline__ static void fence_and_sync_warp_group() {
    fence_shared_stores();
    sync_warp_group();
  }

  /// Starts accumulating the rows of warpgroup `tile_index` into this warpgroup's weight and bias gradients of
  /// `kLayer`.
  template <int kLayer>
  __device__ __forceinline__ void start_parameter_products(int tile_index) {
    const SharedMemory& shared = get_shared();
    Floats& gradient = weight_gradients_[kLayer - 1];
    const int tile_offset = tile_index * kWarpGroupWarps * Buffer::kBytes;
    const int feature_offset = get_warp_group_index() * kWarpGroupRows / 8 * kMatrixBytes;
    const std::byte* deltas = shared.buffers[kLayer] + tile_offset;
    start_wgmma<MnMajor, MnMajor, kWarpGroupRows / 16>(gradient.rows[0].pairs, gradient.rows[1].pairs,
                                                       shared.buffers[kLayer - 1] + tile_offset + feature_offset,
                                                       deltas, true);
    start_wgmma<MnMajor, Selector, kWarpGroupRows / 16>(
        bias_gradients_[0], bias_gradients_[1], deltas + feature_offset,
        reinterpret_cast<const std::byte*>(shared.selectors[kLayer - 1]), true);
  }

  /// For `kLayer` 1 or 2, whose delta is in buffer `kLayer`: accumulates the parameter gradients, and leaves the input
  /// gradient in sums_. On return, no wgmma reads the delta or the layer's input any more. With two warpgroups, the
  /// leader starts on its rows without waiting for the follower. This keeps them out of phase, so the wgmma of one
  /// overlaps the elementwise work of the other.
  template <int kLayer, class IssueLoads>
  __device__ __forceinline__ void run_backward_products(const IssueLoads& issue_loads) {
    constexpr int kTileCount = kWidth / kWarpGroupRows;
    const bool is_leader = get_warp_group_index() == 0;
    fence_shared_stores();
    if (is_leader) {
      if constexpr (kTileCount > 1) signal_warp_group(kLeaderStored);
      sync_warp_group();
    } else {
      signal_warp_group(kFollowerStored);
      wait_for_warp_group(kLeaderStored);
    }
    start_parameter_products<kLayer>(0);
    start_layer_product<true>(kLayer, S::kInputCount + kLayer - 1, false);
    issue_loads();
    // SiLU's derivatives cannot be computed from its outputs, so they are stored in pass_.deltas.
    if (uses_silu()) register_tile_ = load_silu_derivatives(kLayer - 1);
    if constexpr (kTileCount == 1) {
      finish_products();
      // A warp's wait covers only its part of the wgmma, and the other warps' parts also read its rows.
      return sync_warp_group();
    }
    wait_for_wgmma<1>();
    if (is_leader) {
      wait_for_warp_group(kFollowerStored);
    } else {
      signal_warp_group(kFollowerRead);
    }
    start_parameter_products<kLayer>(1);
    finish_products();
    if (is_leader) {
      signal_warp_group(kLeaderRead);
      wait_for_warp_group(kFollowerRead);
    } else {
      wait_for_warp_group(kLeaderRead);
    }
  }

  /// Zero-fills out-of-range rows: clamping could read a row that another warp has not stored yet.
  __device__ __forceinline__ S::Packed load_silu_derivatives(int layer) const {
    const RowSpan rows = get_rows();
    typename S::Packed derivatives;
#pragma unroll
    for (int group = 0; group < 2; ++group) {
      const int row = rows.row(group);
      const std::byte* address = get_row_address<kWidth>(pass_.deltas[layer], row);
#pragma unroll
      for (int chunk = 0; chunk < kChunkCount; ++chunk) {
        set_chunk(derivatives.rows[group], chunk, load16_if(address + chunk * kChunkBytes, row < rows.end));
      }
    }
    return derivatives;
  }

  /// Applies the activation to sums_, and stores the result in buffer `layer`.
  __device__ __forceinline__ void store_hidden_rows(int layer) {
    const Buffer buffer = get_buffer(layer);
    const auto store_activated = [&](int group, int chunk, const auto& activate) {
      buffer.store_operand(group, chunk, pack_fragment(sums_.rows[group], chunk, activate));
    };
    if (uses_silu()) {
      store_rows<kWidth>(pass_.deltas[layer], get_rows(), [&](int group, int chunk) {
        store_activated(group, chunk, [](float2 x) { return pack_silu(x); });
        const uint4 derivatives =
            pack_fragment(sums_.rows[group], chunk, [](float2 x) { return pack_silu_derivative(x); });
        limit_reordering();
        return derivatives;
      });
    } else {
      for_each_fragment(
          [&](int group, int chunk) { store_activated(group, chunk, [](float2 x) { return pack_relu_bf16x2(x); }); });
    }
    fence_and_sync_warp_group();
  }

  __device__ __forceinline__ static void store_operand(Buffer buffer, const S::Packed& tile) {
    for_each_fragment(
        [&](int group, int chunk) { buffer.store_operand(group, chunk, get_chunk(tile.rows[group], chunk)); });
  }

  __device__ __forceinline__ static S::Packed load_operand(Buffer buffer) {
    typename S::Packed tile;
    for_each_fragment(
        [&](int group, int chunk) { set_chunk(tile.rows[group], chunk, buffer.load_operand(group, chunk)); });
    return tile;
  }

  /// Leaves the third layer's output in sums_, and the output gradient in buffer 2, in fragment layout.
  __device__ __forceinline__ void recompute_forward() {
    const SharedMemory& shared = get_shared();
    const Buffer input = get_buffer(0);
    const auto get_sibling_buffer = [&](int index) { return input.offset_by(index * SharedMemory::kBufferBytes); };
    // The first input and the other operands are separate cp.async groups.
    if constexpr (S::kGathers) {
      wait_for_staged_rows<1>();
      store_operand(input, get_sibling_buffer(3).load_tile());
    } else {
      store_operand(input, register_tile_);
      wait_for_staged_rows();
      store_operand(get_sibling_buffer(1), get_sibling_buffer(2).load_tile());
    }
    init_from_bias(sums_, shared.bias[0]);
    fence_and_sync_warp_group();
#pragma unroll
    for (int index = 0; index < S::kInputCount; ++index) start_layer_product<false>(index, index, true);
    if constexpr (!S::kGathers) stage_output_gradient();
    const bool has_sum = static_cast<bool>(pass_.summed_gradient);
    const int segment = has_sum ? load_source_row(op_.segments.row_to_segment, get_rows()) : 0;
    finish_products();
    if constexpr (S::kGathers) {
      wait_for_staged_rows();
      add_staged_rows(sums_, get_sibling_buffer(2));
      add_staged_rows(sums_, get_sibling_buffer(1));
    }
    store_hidden_rows(0);
    init_from_bias(sums_, shared.bias[1]);
    start_layer_product<false>(0, S::kInputCount, true);
    if constexpr (S::kGathers) stage_output_gradient();
    prefetch_rows<kWidth>(op_.inputs[0], get_next_rows());
    if (pass_.output_gradient) prefetch_rows<kWidth>(pass_.output_gradient, get_next_rows());
    // If `has_sum` is false, this loads row 0 of a valid matrix, and the result is unused.
    register_tile_ = load_gather<kWidth>(has_sum ? pass_.summed_gradient : op_.inputs[0], segment);
    finish_products();
    store_hidden_rows(1);
    init_from_bias(sums_, shared.bias[2]);
    start_layer_product<false>(1, S::kInputCount + 1, true);
    wait_for_staged_rows();
    if (has_sum) add_summed_gradient();
    finish_products();
  }

  __device__ __forceinline__ int count_valid_groups() const {
    const RowSpan rows = get_rows();
    return (rows.end - rows.row(0) + 7) >> 3;
  }

  /// Out-of-range rows get a zero gradient, so they contribute nothing to the parameter gradients.
  __device__ __forceinline__ void stage_output_gradient() const {
    get_buffer(2).stage_rows_or_zeros(pass_.output_gradient, get_rows());
    commit_copies();
  }

  /// Adds the segment gradients in register_tile_ to buffer 2.
  __device__ __forceinline__ void add_summed_gradient() const {
    const Buffer buffer = get_buffer(2);
    const int valid_group_count = count_valid_groups();
    if (op_.reduction == Reduction::sum) {
#pragma unroll
      for (int group = 0; group < 2; ++group) {
        if (group >= valid_group_count) continue;
        uint4 fragments[kChunkCount];
#pragma unroll
        for (int chunk = 0; chunk < kChunkCount; ++chunk) fragments[chunk] = buffer.load_fragment(group, chunk);
#pragma unroll
        for (int chunk = 0; chunk < kChunkCount; ++chunk) {
          const uint4 first = fragments[chunk];
          const uint4 second = get_chunk(register_tile_.rows[group], chunk);
          buffer.store_fragment(group, chunk,
                                {add_bf16x2(first.x, second.x), add_bf16x2(first.y, second.y),
                                 add_bf16x2(first.z, second.z), add_bf16x2(first.w, second.w)});
        }
      }
      return;
    }
    const LaneRows segments = LaneRows::from_tile(get_rows()).map(op_.segments.row_to_segment);
#pragma unroll
    for (int group = 0; group < 2; ++group) {
      const float scale = group < valid_group_count ? get_segment_scale(op_, segments.rows[group]) : 0.0F;
#pragma unroll
      for (int chunk = 0; chunk < kChunkCount; ++chunk) {
        FloatRow<kChunk> sum = unpack_row(to_row(buffer.load_fragment(group, chunk)));
        add(sum, to_row(get_chunk(register_tile_.rows[group], chunk)), scale);
        buffer.store_fragment(group, chunk, get_chunk(round_to_bf16(sum), 0));
      }
    }
  }

  /// The accumulators of the gain and shift gradients are in global memory, to reduce register pressure: four floats
  /// per thread and pair of chunks.
  __device__ __forceinline__ float* get_norm_sums(int chunk) const {
    const unsigned offset = block_index() * pass_.partial_gradients.stride + 4 * read_thread_id();
    return pass_.partial_gradients.row(0) + offset + PartialGradientLayout::get_layer_offset(kWidth, 3) +
           chunk / 2 * 4 * S::kThreads;
  }

  /// Moves the output gradient from buffer 2 to register_tile_, and stores the third layer's delta in buffer 2.
  __device__ __forceinline__ void compute_third_delta() {
    const Buffer buffer = get_buffer(2);
    const auto load_gradient = [&](int group, int chunk) { return buffer.load_fragment(group, chunk); };
    const auto store_delta = [&](int group, int chunk, uint4 gradient, uint4 delta) {
      set_chunk(register_tile_.rows[group], chunk, gradient);
      buffer.store_operand(group, chunk, delta);
    };
    uint4 running_sums[kChunkCount / 2];
    const auto add_sums = [&](int chunk, float2 sums) {
      uint4& words = running_sums[chunk / 2];
      uint32_t& gain_sum = chunk % 2 == 0 ? words.x : words.z;
      uint32_t& shift_sum = chunk % 2 == 0 ? words.y : words.w;
      gain_sum = __float_as_uint(__uint_as_float(gain_sum) + sums.x);
      shift_sum = __float_as_uint(__uint_as_float(shift_sum) + sums.y);
    };
#pragma unroll
    for (int chunk = 0; chunk < kChunkCount; chunk += 2)
      running_sums[chunk / 2] = load16_if(get_norm_sums(chunk), !is_first_iteration());
    float inverse_stds[2];
    normalise(sums_, arguments_.norm_width, inverse_stds);
    const auto statistics = NormBackward<S>::accumulate(sums_, inverse_stds, get_shared().gain, arguments_.norm_width,
                                                        load_gradient, add_sums);
#pragma unroll
    for (int chunk = 0; chunk < kChunkCount; chunk += 2) store16(get_norm_sums(chunk), running_sums[chunk / 2]);
    limit_reordering();
    NormBackward<S>::propagate(sums_, get_shared().gain, statistics, load_gradient, store_delta);
  }

  /// Multiplies sums_ by the activation derivative of `kLayer`, and stores the result in buffer `kLayer`.
  template <int kLayer>
  __device__ __forceinline__ void store_delta() const {
    const Buffer buffer = get_buffer(kLayer);
    if (uses_silu()) {
      for_each_fragment([&](int group, int chunk) {
        buffer.store_operand(group, chunk,
                             multiply_fragment(sums_.rows[group], chunk, get_chunk(register_tile_.rows[group], chunk)));
      });
      return;
    }
    // Each load is issued one fragment ahead.
    uint4 next_hidden = buffer.load_operand(0, 0);
    for_each_fragment([&](int group, int chunk) {
      const uint4 hidden = next_hidden;
      const int next = group * kChunkCount + chunk + 1;
      if (next < 2 * kChunkCount) next_hidden = buffer.load_operand(next / kChunkCount, next % kChunkCount);
      buffer.store_operand(group, chunk, mask_fragment(sums_.rows[group], chunk, hidden));
    });
  }

  /// Sets sums_ to the gradient that passes through the residual connection.
  __device__ __forceinline__ void init_from_residual() {
    const bool adds_sum = pass_.summed_gradient && op_.sum_includes_residual;
    if (!uses_silu() && adds_sum == static_cast<bool>(pass_.summed_gradient)) {
      sums_ = {unpack_row(register_tile_.rows[0]), unpack_row(register_tile_.rows[1])};
      return;
    }
    const LaneRows rows = LaneRows::from_tile(get_rows());
    const LaneRows segments = adds_sum ? rows.map(op_.segments.row_to_segment) : LaneRows{};
    sums_ = {};
    if (pass_.output_gradient) add(sums_, load_rows<kWidth>(pass_.output_gradient, rows));
    if (!adds_sum) return;
    register_tile_ = load_rows<kWidth>(pass_.summed_gradient, segments);
#pragma unroll
    for (int group = 0; group < 2; ++group) {
      add(sums_.rows[group], register_tile_.rows[group], get_segment_scale(op_, segments.rows[group]));
      sums_.rows[group] = unpack_row(round_to_bf16(sums_.rows[group]));
    }
  }

  /// Also stores the first layer's delta, and without gathers starts loading the next iteration's first input.
  __device__ __forceinline__ void store_input_gradients() {
    fence_and_sync_warp_group();
    init_from_residual();
#pragma unroll
    for (int index = 0; index < S::kInputCount; ++index) {
      const Destination& target = pass_.input_gradients[index];
      if (target.accumulate) {
        if (index > 0) sums_ = {};
        add(sums_, load_rows<kWidth>(target.matrix, LaneRows::from_tile(get_rows())));
      }
      start_layer_product<true>(0, index, index == 0 || target.accumulate);
      if (index == 0) {
        if (has_next_iteration()) stage_second_gather();
        store_tile(load_operand(get_buffer(0)), pass_.deltas[0], get_rows());
      } else {
        register_tile_ = {};
        if (has_next_iteration()) load_first_input(get_next_rows());
      }
      if (index + 1 == S::kInputCount && !has_next_iteration()) store_weight_gradient<1>();
      finish_products();
      if (target.matrix) store_rounded(sums_, target.matrix, get_rows());
    }
  }

  /// Returns the feature index of this lane's row of a weight gradient.
  __device__ __forceinline__ static int get_gradient_row(int group) {
    const int thread = read_thread_id();
    return permute_feature(thread / kWarpSize * 16 + 8 * group + thread % kWarpSize / 4);
  }

  __device__ __forceinline__ float* get_layer_partials(int layer) const {
    return pass_.partial_gradients.row(block_index()) + PartialGradientLayout::get_layer_offset(kWidth, layer);
  }

  /// Called in the last iteration, as soon as the products of `kLayer` are complete.
  template <int kLayer>
  __device__ __forceinline__ void store_weight_gradient() {
    static_assert(PartialGradientLayout::kPipelinedType == Type::bf16);
    Floats& gradient = weight_gradients_[kLayer - 1];
    fence_accumulators(gradient.rows[0].pairs, gradient.rows[1].pairs);
    const Matrix matrix{get_layer_partials(kLayer)};
    for_each_fragment([&](int group, int chunk) {
      store16(get_row_address<kWidth>(matrix, get_gradient_row(group)) + chunk * kChunkBytes,
              pack_fragment(gradient.rows[group], chunk, [](float2 pair) { return pack_bf16x2(pair); }));
    });
  }

  __device__ __forceinline__ void store_vector_gradients() {
    constexpr int kBiasOffset = PartialGradientLayout::get_bias_offset(kWidth, PartialGradientLayout::kPipelinedType);
    float2 norm_sums[kChunkCount];
#pragma unroll
    for (int chunk = 0; chunk < kChunkCount; ++chunk)
      norm_sums[chunk] = reinterpret_cast<const float2*>(get_norm_sums(chunk))[chunk % 2];
    fence_accumulators(bias_gradients_[0], bias_gradients_[1]);
#pragma unroll
    for (int group = 0; group < 2 && lane_index() % 4 == 0; ++group) {
      get_layer_partials(1)[kBiasOffset + get_gradient_row(group)] = bias_gradients_[group][0].x;
      get_layer_partials(2)[kBiasOffset + get_gradient_row(group)] = bias_gradients_[group][0].y;
    }
    // No product reads this warp's part of buffer 2 any more.
    NormBackward<S>::store_partials(norm_sums, pass_.partial_gradients.row(block_index()), get_shared().buffers[2],
                                    Buffer::kBytes);
  }

  template <class Function>
  __device__ __forceinline__ static void for_each_fragment(const Function& function) {
#pragma unroll
    for (int group = 0; group < 2; ++group) {
#pragma unroll
      for (int chunk = 0; chunk < kChunkCount; ++chunk) function(group, chunk);
    }
  }

  const PipelinedBackwardArguments& arguments_;
  const MlpBackward& pass_;
  const FusedMlp& op_;
  ResidentWeights<kWidth, sizeof(SharedMemory)> weights_;
  int warp_first_row_;  ///< This warp's first row in the current iteration.
  int source_row_ = 0;  ///< From load_source_row: for the first gather of the next iteration, and later for the second.
  Floats sums_{};
  /// Reused for the first input (without gathers), the segment gradients, and the output gradient or SiLU's
  /// derivatives.
  S::Packed register_tile_;
  Floats weight_gradients_[2] = {};
  float2 bias_gradients_[2][1] = {};  ///< For each row group: x of the second layer, and y of the third.
};

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kResidentBlocks)
    pipelined_mlp_backward_kernel(const __grid_constant__ PipelinedBackwardArguments arguments) {
  if constexpr (kHasHopperInstructions) BackwardBlock<S>(arguments).run();
}

/// Minimises the block count without adding iterations, since each block writes a set of partial gradients.
int get_rows_per_block(const DeviceContext& context, int width, int row_count) {
  return select_pipelined_shape<Shape>(width, true, [&]<class S>() {
    return round_up(ceil_div(std::max(row_count, 1), S::get_max_blocks(context)), S::kWidth);
  });
}

}  // namespace

void prepare_pipelined_backward(const DeviceContext& context) {
  for (const int width : {64, 128}) {
    for (const bool gathers : {false, true}) {
      select_pipelined_shape<Shape>(
          width, gathers, [&]<class S>() { context.opt_in_max_shared_memory(pipelined_mlp_backward_kernel<S>); });
    }
  }
}

std::optional<FusedTraits> get_pipelined_traits(const DeviceContext& context, const MlpShape& shape) {
  const bool gathers = shape.input_count == 1 && shape.gather_count == 2;
  const bool has_two_inputs = shape.input_count == 2 && shape.gather_count == 0;
  if (shape.width <= 32 || !shape.is_block_update || !(gathers || has_two_inputs)) return std::nullopt;
  return select_pipelined_shape<Shape>(shape.width, gathers, [&]<class S>() {
    return make_tile_traits<S>(context, shape.width, MlpPath::pipelined_tiles, S::kWidth);
  });
}

int count_pipelined_backward_blocks(const DeviceContext& context, int width, int row_count) {
  return ceil_div(row_count, get_rows_per_block(context, width, row_count));
}

void run_pipelined_mlp_backward(const DeviceContext& context, const MlpBackward& pass) {
  const FusedMlp& op = pass.op;
  const WeightList weights = list_mlp_weights(op);
  select_pipelined_shape<Shape>(op.width(), op.gather_count > 0, [&]<class S>() {
    context.launch(pipelined_mlp_backward_kernel<S>, count_pipelined_backward_blocks(context, op.width(), op.rows),
                   S::kThreads, sizeof(BackwardSharedMemory<S>) + weights.get_shared_bytes(S::kWidth),
                   {pass, weights, get_rows_per_block(context, op.width(), op.rows), op.width()});
  });
}

}  // namespace gnnengine::gpu
