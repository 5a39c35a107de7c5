// Selects the fastest fallback level and kernel variant with which a GPU passes the self-check.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cuda/runtime/cuda_backend.hpp"

namespace gnnengine {

struct GpuEnvironment {
  std::optional<GpuLevel> level;                ///< GNNENGINE_GPU_LEVEL
  std::optional<KernelVariant> kernel_variant;  ///< GNNENGINE_GPU_KERNELS
  bool runs_self_check = true;                  ///< GNNENGINE_GPU_SELF_CHECK
};

/// An empty variable counts as unset. Throws an Error for an invalid value.
GpuEnvironment read_gpu_environment();

/// Returns `options` with each level and kernel variant to try, fastest first. Omits those that `environment` excludes,
/// and levels that disable a feature that is not in use. Throws an Error if no candidate remains.
std::vector<CudaOptions> list_gpu_candidates(const CudaOptions& options, const GpuProperties& properties,
                                             const GpuEnvironment& environment);

/// Returns a description such as "level full with pipelined kernels".
std::string describe_gpu_candidate(const CudaOptions& candidate);

struct GpuSelection {
  CudaOptions options;
  std::string warning;  ///< Names each candidate that failed, and why. Empty if the first passed.
};

/// Returns the first candidate for which `self_check` does not throw. Throws a DeviceFault if there is none, or if a
/// failure leaves the CUDA context unusable.
GpuSelection select_gpu_candidate(const std::vector<CudaOptions>& candidates,
                                  const std::function<void(const CudaOptions&)>& self_check);

}  // namespace gnnengine
