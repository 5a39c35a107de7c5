// The CUDA backend's interface to the rest of the engine.
#pragma once

#include <memory>

#include "core/base/error.hpp"
#include "core/runtime/backend.hpp"

namespace gnnengine {

/// The GPU features in use. Each level disables one feature in addition to those that the levels before it disable.
enum class GpuLevel : uint8_t { full, no_dependent_launch, no_wgmma, no_graph_capture, cublas };

/// The structure of the fused kernels. `pipelined` needs wgmma; without it, `register_tiles` runs.
enum class KernelVariant : uint8_t { pipelined, register_tiles };

struct CudaOptions {
  int index = 0;
  bool fp32 = false;
  /// Rows per warp tile in the forward kernel: 16, 32, or 0 to select by row count.
  int tile_rows = 0;
  GpuLevel level = GpuLevel::full;
  KernelVariant kernel_variant = KernelVariant::pipelined;
  /// Sizes grids for at most this many SMs, so that a block processes several tiles of a small input. 0 for no limit.
  int max_sm_count = 0;
};

/// What a GPU supports with this build and this driver.
struct GpuProperties {
  std::string name;
  std::string pci_address;
  bool supports_dependent_launch = false;
  bool supports_wgmma = false;
};

struct GpuOutOfMemory : DeviceFault {
  using DeviceFault::DeviceFault;
};

/// Restores the calling thread's current CUDA context, or its absence, at the end of the scope. Creates no context.
class GpuContextGuard {
 public:
  GpuContextGuard() noexcept;
  GpuContextGuard(const GpuContextGuard&) = delete;
  GpuContextGuard& operator=(const GpuContextGuard&) = delete;
  ~GpuContextGuard();

 private:
  void* saved_context_ = nullptr;
};

/// Returns 0 if no driver is installed.
int count_gpus();

/// The index of the GPU whose context is current on the calling thread, or 0 if no context is.
int get_current_gpu() noexcept;
/// Makes the GPU's primary context current on the calling thread. The next call that uses the GPU reports a failure.
void select_gpu(int index) noexcept;
/// Whether a kernel has faulted on the current GPU, after which every CUDA call fails until the process exits.
/// Waits for the GPU.
bool has_sticky_gpu_error() noexcept;

/// Selects the GPU. Throws an Error with the cause and the remedy if it is not usable.
GpuProperties query_gpu_properties(int index);

/// Opens the backend at exactly `options.level`, without the self-check that open_device runs. Throws like
/// query_gpu_properties.
std::unique_ptr<Backend> open_cuda_backend(const CudaOptions& options);

}  // namespace gnnengine
