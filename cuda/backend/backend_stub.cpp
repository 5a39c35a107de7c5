// Stub of the CUDA backend, for builds without a CUDA toolkit.
#include "core/base/error.hpp"
#include "cuda/runtime/cuda_backend.hpp"

namespace gnnengine {
namespace {

[[noreturn]] void throw_no_backend() {
  throw Error("this build has no CUDA backend; install a CUDA toolkit and rebuild");
}

}  // namespace

GpuContextGuard::GpuContextGuard() noexcept = default;
GpuContextGuard::~GpuContextGuard() { static_cast<void>(saved_context_); }

int count_gpus() { return 0; }
int get_current_gpu() noexcept { return 0; }
void select_gpu(int /*index*/) noexcept {}
bool has_sticky_gpu_error() noexcept { return false; }

GpuProperties query_gpu_properties(int /*index*/) { throw_no_backend(); }
std::unique_ptr<Backend> open_cuda_backend(const CudaOptions& /*options*/) { throw_no_backend(); }

}  // namespace gnnengine
