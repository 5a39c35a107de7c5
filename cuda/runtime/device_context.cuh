// The properties of one GPU, and the stream and scratch memory that all kernels share.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/base/error.hpp"
#include "core/base/matrix.hpp"
#include "cuda/arch/hardware.cuh"
#include "cuda/runtime/cuda_backend.hpp"

namespace gnnengine::gpu {

inline constexpr int kWarpSize = 32;
inline constexpr int kWarpGroupWarps = 4;
inline constexpr unsigned kFullWarpMask = 0xffffffffU;

__device__ __forceinline__ int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int thread_count() { return static_cast<int>(blockDim.x); }
__device__ __forceinline__ int block_index() { return static_cast<int>(blockIdx.x); }
__device__ __forceinline__ int lane_index() { return thread_index() % kWarpSize; }
/// For a warp-uniform `value`; all lanes must call it. The shuffle proves uniformity to the compiler, so derived values
/// need no per-lane registers and no divergence handling.
__device__ __forceinline__ int broadcast_from_lane_zero(int value) { return __shfl_sync(kFullWarpMask, value, 0); }
__device__ __forceinline__ int warp_index() { return broadcast_from_lane_zero(thread_index() / kWarpSize); }

/// Unless `status` is cudaSuccess, throws an Error that names `action`, the cause and any known remedy.
void check_cuda(cudaError_t status, const char* action);

/// The std::unique_ptr deleter for a CUDA runtime handle.
template <class Handle, cudaError_t (*kDestroy)(Handle)>
struct HandleDeleter {
  void operator()(Handle handle) const { kDestroy(handle); }
};
template <class Handle, cudaError_t (*kDestroy)(Handle)>
using UniqueHandle = std::unique_ptr<std::remove_pointer_t<Handle>, HandleDeleter<Handle, kDestroy>>;

using Stream = UniqueHandle<cudaStream_t, cudaStreamDestroy>;
using Event = UniqueHandle<cudaEvent_t, cudaEventDestroy>;
using DeviceMemory = UniqueHandle<void*, cudaFree>;

Stream make_stream();
Event make_event(unsigned flags);
DeviceMemory allocate_device(size_t bytes);

class DeviceContext {
 public:
  explicit DeviceContext(const CudaOptions& options);

  const CudaOptions& options() const { return options_; }
  const std::string& name() const { return name_; }
  const std::string& pci_address() const { return pci_address_; }
  int sm_count() const { return sm_count_; }
  /// The opt-in limit on shared memory per block.
  size_t max_shared_bytes() const { return max_shared_bytes_; }
  /// Whether the sm_90a kernels, with wgmma and TMA bulk copies, are in use.
  bool uses_wgmma() const { return uses_wgmma_; }
  bool uses_dependent_launch() const { return uses_dependent_launch_; }
  /// Blocks until the stream's queued work is complete, and returns its status.
  cudaError_t synchronize() const;
  /// See Backend::set_wait_monitor. `monitor` must not throw.
  void set_wait_monitor(std::function<void()> monitor) { wait_monitor_ = std::move(monitor); }
  cudaStream_t stream() const { return stream_.get(); }
  /// Holds partial results between two launches. Its address is stable, so captured CUDA graphs can use it.
  std::span<float> scratch() const { return {static_cast<float*>(scratch_.get()), scratch_float_count_}; }

  /// Raises `kernel`'s dynamic shared memory limit from the default 48 KiB to max_shared_bytes().
  template <class Arguments>
  void opt_in_max_shared_memory(void (*kernel)(Arguments)) const {
    check_cuda(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(max_shared_bytes_)),
               "load a kernel");
  }

  template <class Arguments>
  void launch(void (*kernel)(Arguments), int block_count, int threads_per_block, size_t shared_bytes,
              const std::type_identity_t<Arguments>& arguments) const {
    static_assert(sizeof(Arguments) <= 4096 && std::is_trivially_copyable_v<Arguments>);
    if (block_count == 0) return;
    check_cuda(launch_kernel(kernel, block_count, threads_per_block, shared_bytes, stream(), uses_dependent_launch_,
                             arguments),
               "launch a kernel");
  }
  /// Must follow any kernel that writes parameters, since kernels prefetch them before wait_for_previous_kernel.
  void insert_parameter_barrier() const;

 private:
  CudaOptions options_;
  std::function<void()> wait_monitor_;
  std::string name_;
  std::string pci_address_;
  int sm_count_ = 0;
  size_t max_shared_bytes_ = 0;
  bool uses_wgmma_ = false;
  bool uses_dependent_launch_ = false;
  Stream stream_;
  size_t scratch_float_count_ = 0;
  DeviceMemory scratch_;
};

/// Calls work.template operator()<kWidth>() with the smallest of kKernelWidths that is >= `width`.
template <class Work>
void dispatch_width(int width, const Work& work) {
  if (width <= 32) return work.template operator()<32>();
  if (width <= 64) return work.template operator()<64>();
  work.template operator()<128>();
}

inline constexpr std::array kKernelWidths{32, 64, 128};

}  // namespace gnnengine::gpu
