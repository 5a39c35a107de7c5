// Reduces partial sums in a fixed order, for many outputs in one launch.
#include <algorithm>
#include <bit>

#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/tile.cuh"

namespace gnnengine::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kLoadsInFlight = 12;

/// Returns the elements per 16-byte vector. A thread loads one vector from each of its parts.
constexpr int get_vector_entries(Type type) { return 16 / static_cast<int>(get_type_size(type)); }

struct SumJob {
  PartialSums sums;
  int end_block;
  /// The parts are split among 2^log2_split threads, so that each needs at most two batches of loads.
  int log2_split;
  int vectors_per_row;
  bool is_aligned;  ///< Whether 16-byte loads are possible. Required for bf16 parts.
};

struct SumArguments {
  std::array<SumJob, kMaxPartialSumJobs> jobs;
};

template <int kCount>
__device__ __forceinline__ void add_floats(float (&sums)[kCount], int first, uint4 words) {
  sums[first] += __uint_as_float(words.x);
  sums[first + 1] += __uint_as_float(words.y);
  sums[first + 2] += __uint_as_float(words.z);
  sums[first + 3] += __uint_as_float(words.w);
}

__device__ __forceinline__ void add_vector(float (&sums)[4], uint4 words) { add_floats(sums, 0, words); }

__device__ __forceinline__ void add_vector(float (&sums)[8], uint4 words) {
  const auto widen = [](uint32_t low, uint32_t high) {
    return uint4{low << 16, low & 0xffff0000U, high << 16, high & 0xffff0000U};
  };
  add_floats(sums, 0, widen(words.x, words.y));
  add_floats(sums, 4, widen(words.z, words.w));
}

/// Adds one vector of every 2^log2_split-th part, starting at `part`. Only `entry_count` elements need to be valid.
template <int kCount>
__device__ __forceinline__ void add_parts(float (&sums)[kCount], const SumJob& job, const float* vector, int part,
                                          int entry_count) {
  const int step = 1 << job.log2_split;
  const int stride = step * job.sums.part_stride;
  vector += part * job.sums.part_stride;
  if (!job.is_aligned) {
#pragma unroll 4
    for (; part < job.sums.part_count; part += step, vector += stride) {
#pragma unroll
      for (int index = 0; index < 4; ++index) sums[index] += index < entry_count ? vector[index] : 0;
    }
  }
#pragma unroll 1
  while (part < job.sums.part_count) {
    uint4 loaded[kLoadsInFlight];
#pragma unroll
    for (int index = 0; index < kLoadsInFlight; ++index, part += step, vector += stride) {
      loaded[index] = load16_if(vector, part < job.sums.part_count);
    }
#pragma unroll
    for (const uint4& words : loaded) add_vector(sums, words);
  }
}

template <Type kType>
__device__ __forceinline__ void run_sum_job(const SumJob& job) {
  constexpr int kCount = get_vector_entries(kType);
  const int vector_count = kThreads >> job.log2_split;
  const int vector = (job.end_block - 1 - block_index()) * vector_count + (thread_index() & (vector_count - 1));
  const int first_part = thread_index() << job.log2_split >> std::countr_zero(unsigned{kThreads});
  const int row = vector / job.vectors_per_row;
  const int col = kCount * (vector % job.vectors_per_row);
  const int entry_count = row < job.sums.rows ? min(job.sums.cols - col, kCount) : 0;

  wait_for_previous_kernel();
  float sums[kCount] = {};
  if (entry_count > 0) {
    add_parts(sums, job, job.sums.parts + (row * job.sums.row_stride + col) / (kCount / 4), first_part, entry_count);
  }
  auto* shared = reinterpret_cast<float*>(shared_memory());
#pragma unroll
  for (int index = 0; index < kCount; index += 4) {
    store_floats(shared + kCount * thread_index() + index, {sums[index], sums[index + 1]},
                 {sums[index + 2], sums[index + 3]});
  }
  __syncthreads();
  if (first_part > 0) return;
  for (int other_thread = thread_index() + vector_count; other_thread < kThreads; other_thread += vector_count) {
#pragma unroll
    for (int index = 0; index < kCount; index += 4)
      add_floats(sums, index, load16(shared + kCount * other_thread + index));
  }
  float* out = job.sums.out + (entry_count > 0 ? row * job.sums.cols + col : 0);
  if (entry_count == kCount && reinterpret_cast<uintptr_t>(out) % 16 == 0) {
#pragma unroll
    for (int index = 0; index < kCount; index += 4) add_floats(sums, index, load16(out + index));
#pragma unroll
    for (int index = 0; index < kCount; index += 4)
      store_floats(out + index, {sums[index], sums[index + 1]}, {sums[index + 2], sums[index + 3]});
    return;
  }
#pragma unroll
  for (int index = 0; index < kCount; ++index) {
    if (index < entry_count) out[index] += sums[index];
  }
}

__global__ void __launch_bounds__(kThreads, 3) partial_sum_kernel(const __grid_constant__ SumArguments arguments) {
  int job_index = 0;
  while (arguments.jobs[job_index].end_block <= block_index()) ++job_index;
  const SumJob& job = arguments.jobs[job_index];
  if (job.sums.type == Type::bf16) return run_sum_job<Type::bf16>(job);
  run_sum_job<Type::f32>(job);
}

}  // namespace

void add_partial_sums(const DeviceContext& context, std::span<const PartialSums> jobs) {
  SumArguments arguments{};
  int block_count = 0;
  for (size_t index = 0; index < jobs.size(); ++index) {
    const PartialSums& sums = jobs[index];
    const auto split =
        std::bit_ceil(static_cast<unsigned>(std::min(ceil_div(sums.part_count, 2 * kLoadsInFlight), 32)));
    const int vectors_per_row = ceil_div(sums.cols, get_vector_entries(sums.type));
    block_count += ceil_div(sums.rows * vectors_per_row, kThreads / static_cast<int>(split));
    const bool is_aligned =
        reinterpret_cast<uintptr_t>(sums.parts) % 16 == 0 && sums.part_stride % 4 == 0 && sums.row_stride % 4 == 0;
    arguments.jobs.at(index) = {sums, block_count, std::countr_zero(split), vectors_per_row, is_aligned};
  }
  context.launch(partial_sum_kernel, block_count, kThreads, sizeof(float) * kThreads * get_vector_entries(Type::bf16),
                 arguments);
}

}  // namespace gnnengine::gpu
