#include <hwy/targets.h>

#include "core/cpu/cpu_backend.hpp"
#include "model/device/gpu_fallback.hpp"
#include "tests/support/devices.hpp"

namespace gnnengine::test {
namespace {

TestDevice make_cpu_device(const char* name, int64_t targets, int thread_count) {
  return {name, [=] {
            hwy::SetSupportedTargetsForTest(0);
            const int64_t supported_targets = hwy::SupportedTargets() & targets;
            require(supported_targets != 0, "the CPU does not support this instruction set");
            hwy::SetSupportedTargetsForTest(supported_targets);
            hwy::GetChosenTarget().Update(supported_targets);
            return std::make_unique<CpuBackend>(thread_count);
          }};
}

/// Opens the fastest level that the environment allows. Skips the self-check, so that no fallback hides a fault.
std::unique_ptr<Backend> open_unchecked_gpu(const CudaOptions& options) {
  GpuEnvironment environment = read_gpu_environment();
  if (options.fp32) environment.kernel_variant.reset();
  return open_cuda_backend(list_gpu_candidates(options, query_gpu_properties(options.index), environment).front());
}

}  // namespace

std::vector<TestDevice> list_test_devices() {
  return {make_cpu_device("cpu_avx512", HWY_AVX3, 2),
          make_cpu_device("cpu_avx2", HWY_AVX2, 2),
          make_cpu_device("cpu_sse4", HWY_SSE4, 1),
          make_cpu_device("cpu_portable", HWY_SCALAR | HWY_EMU128, 3),
          {"gpu_fp32", [] { return open_unchecked_gpu({.fp32 = true}); }},
          {"gpu_bf16", [] { return open_unchecked_gpu({.tile_rows = 16}); }},
          {"gpu_bf16_tall_tiles", [] { return open_unchecked_gpu({.tile_rows = 32}); }}};
}

}  // namespace gnnengine::test
