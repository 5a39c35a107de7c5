// Sequences of small batched matrix products on the tensor cores. One block runs the whole sequence of one batch item,
// so sequences of different shapes need a single launch, and cuBLAS is not loaded.
#include <algorithm>

#include "cuda/kernels/blas.cuh"
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/tile.cuh"

namespace gnnengine::gpu {
namespace {

constexpr int kMaxDimension = 128;
constexpr int kThreads = 256;
constexpr int kTileSize = kBatchedDimensionMultiple;
/// In bytes. The padding maps eight consecutive rows to different banks.
constexpr int kPitch = 2 * kMaxDimension + 16;
constexpr int kOperandBytes = kMaxDimension * kPitch;
/// Limited by the 4 KiB of kernel arguments.
constexpr int kMaxProducts = 80;
constexpr int kMaxSequences = 16;

/// A compact encoding of a BatchedProduct.
struct SmallProduct {
  const uint16_t* a;
  const uint16_t* b;
  const uint16_t* addend;
  uint16_t* out;
  float product_scale;
  float addend_scale;
  int16_t rows;
  int16_t cols;
  int16_t depth;
  bool transpose_a;
};

struct SequenceArguments {
  std::array<SmallProduct, kMaxProducts> products;
  /// Sequence i covers the range [offsets[i], offsets[i + 1]).
  std::array<int, kMaxSequences + 1> product_offsets;
  std::array<int, kMaxSequences + 1> block_offsets;
};

__device__ __forceinline__ void copy_operand(std::byte* shared, const uint16_t* batch, int item, int rows, int cols) {
  constexpr int kRowThreads = kMaxDimension / 8;
  const int col = thread_index() % kRowThreads * 8;
  const uint16_t* matrix = batch + static_cast<ptrdiff_t>(item) * rows * cols;
  for (int row = thread_index() / kRowThreads; col < cols && row < rows; row += kThreads / kRowThreads) {
    copy_async16(shared + row * kPitch + 2 * col, matrix + row * cols + col, true);
  }
}

/// One warp computes the kTileSize x kTileSize tile at (`first_row`, `first_col`) from the operands in shared memory.
__device__ __forceinline__ void multiply_tile(const SmallProduct& product, int item, int first_row, int first_col) {
  constexpr int kRowGroups = kTileSize / 8;
  const int lane = lane_index();
  const ptrdiff_t first_entry =
      (static_cast<ptrdiff_t>(item) * product.rows + first_row + lane / 4) * product.cols + first_col + 2 * (lane % 4);
  const auto get_entry = [&](int row_group, int col_group) {
    return first_entry + 8 * (row_group * product.cols + col_group);
  };
  uint32_t addends[kRowGroups][kRowGroups] = {};
  if (product.addend != nullptr) {
#pragma unroll
    for (int index = 0; index < kRowGroups * kRowGroups; ++index) {
      addends[index / kRowGroups][index % kRowGroups] =
          *reinterpret_cast<const uint32_t*>(product.addend + get_entry(index / kRowGroups, index % kRowGroups));
    }
  }
  const std::byte* a = shared_memory();
  const std::byte* b = a + kOperandBytes;
  float2 sums[kRowGroups][kRowGroups] = {};
#pragma unroll 2
  for (int depth = 0; depth < product.depth; depth += 16) {
    uint4 b_fragments[kRowGroups / 2];
#pragma unroll
    for (int half = 0; half < kRowGroups / 2; ++half) {
      b_fragments[half] =
          load_matrices<true>(b + (depth + lane % 16) * kPitch + 2 * (first_col + 16 * half + lane / 16 * 8));
    }
#pragma unroll
    for (int top = 0; top < kRowGroups; top += 2) {
      const int row = first_row + 8 * top;
      const uint4 a_fragment =
          product.transpose_a
              ? load_matrices<true>(a + (depth + lane / 16 * 8 + lane % 8) * kPitch + 2 * (row + lane / 8 % 2 * 8))
              : load_matrices<false>(a + (row + lane % 16) * kPitch + 2 * (depth + lane / 16 * 8));
#pragma unroll
      for (int half = 0; half < kRowGroups / 2; ++half) {
        const uint4& words = b_fragments[half];
        mma(sums[top][2 * half], sums[top + 1][2 * half], a_fragment, words.x, words.y);
        mma(sums[top][2 * half + 1], sums[top + 1][2 * half + 1], a_fragment, words.z, words.w);
      }
    }
  }
#pragma unroll
  for (int index = 0; index < kRowGroups * kRowGroups; ++index) {
    const float2 sum = sums[index / kRowGroups][index % kRowGroups];
    const float2 addend = unpack_bf16x2(addends[index / kRowGroups][index % kRowGroups]);
    *reinterpret_cast<uint32_t*>(product.out + get_entry(index / kRowGroups, index % kRowGroups)) =
        pack_bf16x2({product.product_scale * sum.x + product.addend_scale * addend.x,
                     product.product_scale * sum.y + product.addend_scale * addend.y});
  }
}

__global__ void __launch_bounds__(kThreads, 2)
    product_sequence_kernel(const __grid_constant__ SequenceArguments arguments) {
  int sequence = 0;
  while (arguments.block_offsets[sequence + 1] <= block_index()) ++sequence;
  const int item = block_index() - arguments.block_offsets[sequence];
  const int warp = warp_index();
  wait_for_previous_kernel();
#pragma unroll 1
  for (int index = arguments.product_offsets[sequence]; index < arguments.product_offsets[sequence + 1]; ++index) {
    const SmallProduct& product = arguments.products[index];
    copy_operand(shared_memory(), product.a, item, product.transpose_a ? product.depth : product.rows,
                 product.transpose_a ? product.rows : product.depth);
    copy_operand(shared_memory() + kOperandBytes, product.b, item, product.depth, product.cols);
    commit_copies();
    wait_for_copies<0>();
    __syncthreads();
    const int tile_cols = product.cols / kTileSize;
#pragma unroll 1
    for (int tile = warp; tile < product.rows / kTileSize * tile_cols; tile += kThreads / kWarpSize) {
      multiply_tile(product, item, tile / tile_cols * kTileSize, tile % tile_cols * kTileSize);
    }
    // Releases the shared memory, and makes the result in global memory visible to the whole block.
    __syncthreads();
  }
}

bool fits_sequence_kernel(const ProductSequence& sequence) {
  return sequence.products.size() <= kMaxProducts && std::ranges::all_of(sequence.products, [](const auto& product) {
           return product.out.type == Type::bf16 &&
                  std::max({product.out.rows, product.out.cols, product.b.rows}) <= kMaxDimension;
         });
}

/// Collects sequences into as few launches as the size of kernel arguments allows.
class SequenceLauncher {
 public:
  explicit SequenceLauncher(const DeviceContext& context) : context_(context) {}

  void add_sequence(const ProductSequence& sequence) {
    if (count_ == kMaxSequences || arguments_.product_offsets[count_] + sequence.products.size() > kMaxProducts)
      flush();
    int end = arguments_.product_offsets[count_];
    for (const BatchedProduct& product : sequence.products) {
      arguments_.products[end++] = {product.a.row<uint16_t>(0),
                                    product.b.row<uint16_t>(0),
                                    product.addend.row<uint16_t>(0),
                                    product.out.row<uint16_t>(0),
                                    product.product_scale,
                                    product.addend_scale,
                                    static_cast<int16_t>(product.out.rows),
                                    static_cast<int16_t>(product.out.cols),
                                    static_cast<int16_t>(product.b.rows),
                                    product.transpose_a};
    }
    arguments_.product_offsets[count_ + 1] = end;
    arguments_.block_offsets[count_ + 1] = arguments_.block_offsets[count_] + sequence.batch_size;
    ++count_;
  }

  void flush() {
    context_.launch(product_sequence_kernel, arguments_.block_offsets[count_], kThreads, 2 * kOperandBytes, arguments_);
    count_ = 0;
  }

 private:
  const DeviceContext& context_;
  SequenceArguments arguments_{};
  int count_ = 0;
};

}  // namespace

void prepare_batched_products(const DeviceContext& context) {
  context.opt_in_max_shared_memory(product_sequence_kernel);
}

void multiply_batched(const DeviceContext& context, Blas& blas, std::span<const ProductSequence> sequences) {
  SequenceLauncher launcher(context);
  for (const ProductSequence& sequence : sequences) {
    if (context.options().level < GpuLevel::cublas && fits_sequence_kernel(sequence)) {
      launcher.add_sequence(sequence);
    } else {
      for (const BatchedProduct& product : sequence.products) blas.multiply_batched(product, sequence.batch_size);
    }
  }
  launcher.flush();
}

}  // namespace gnnengine::gpu
