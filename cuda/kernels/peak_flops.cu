// Measures the peak throughput of the tensor cores.

#include "cuda/kernels/kernels.cuh"

namespace gnnengine::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarpSize;

constexpr int kPeakChains = 8;
constexpr int kPeakIterations = 2048;

__global__ void __launch_bounds__(kThreads) peak_kernel(float* sink) {
  wait_for_previous_kernel();
  float2 sums[kPeakChains][2] = {};
  const uint32_t word = pack_bf16x2({0.01F * static_cast<float>(lane_index()), -0.37F});
  for (int iteration = 0; iteration < kPeakIterations; ++iteration) {
#pragma unroll
    for (auto& chain : sums) mma(chain[0], chain[1], {word, word, word, word}, word, word);
  }
  float checksum = 0;
  for (const auto& chain : sums) checksum += chain[0].x;
  if (thread_index() == 0) sink[block_index()] = checksum;
}

}  // namespace

double run_peak_flops_kernel(const DeviceContext& context) {
  const int block_count = 2 * context.sm_count();
  context.launch(peak_kernel, block_count, kThreads, 0, context.scratch().data());
  return 2.0 * 16 * 8 * 16 * kPeakChains * kPeakIterations * kWarps * block_count;
}

}  // namespace gnnengine::gpu
