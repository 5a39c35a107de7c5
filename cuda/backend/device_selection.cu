// Device selection, and opening a backend.
#include "cuda/kernels/kernels.cuh"
#include "cuda/runtime/driver.cuh"

namespace gnnengine {

// cudaSetDevice cannot restore the state: it creates a context, and cudaGetDevice returns 0 if no context is current.
GpuContextGuard::GpuContextGuard() noexcept : saved_context_(gpu::get_current_context()) {}
GpuContextGuard::~GpuContextGuard() { gpu::set_current_context(saved_context_); }

int count_gpus() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

int get_current_gpu() noexcept {
  int index = 0;
  if (gpu::get_current_context() == nullptr || cudaGetDevice(&index) == cudaSuccess) return index;
  cudaGetLastError();
  return 0;
}

void select_gpu(int index) noexcept {
  // Clears the last error, which CUB would otherwise report for its next call.
  if (cudaSetDevice(index) != cudaSuccess) cudaGetLastError();
}

bool has_sticky_gpu_error() noexcept {
  // The first call may report a non-sticky error.
  cudaDeviceSynchronize();
  cudaGetLastError();
  return cudaDeviceSynchronize() != cudaSuccess;
}

GpuProperties query_gpu_properties(int index) {
  const gpu::DeviceContext context({.index = index});
  return {context.name(), context.pci_address(), context.uses_dependent_launch(), context.uses_wgmma()};
}

std::unique_ptr<Backend> open_cuda_backend(const CudaOptions& options) { return gpu::create_backend(options); }

}  // namespace gnnengine
