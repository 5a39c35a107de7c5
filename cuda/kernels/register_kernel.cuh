// Compiles a module's portable kernels for the GPU. Without CUDA, the build compiles the .cu file as C++ with stubs.
#pragma once

#include "core/base/error.hpp"
#include "core/kernels/launch.hpp"
#ifndef GNNENGINE_WITHOUT_CUDA
#include "cuda/kernels/portable.cuh"
#endif

namespace gnnengine {

template <class Kernel>
void launch_kernel_on_gpu([[maybe_unused]] const gpu::DeviceContext& context,
                          [[maybe_unused]] const KernelLaunch& launch) {
#ifdef GNNENGINE_WITHOUT_CUDA
  throw DeviceFault("this build has no CUDA backend");
#else
  gpu::portable::launch_portable(context, *static_cast<const Kernel*>(launch.arguments), launch.rows, launch.cols,
                                 launch.result);
#endif
}

}  // namespace gnnengine

/// For use in namespace gnnengine.
#define GNNENGINE_REGISTER_KERNEL(Kernel) \
  template void launch_kernel_on_gpu<Kernel>(const gpu::DeviceContext&, const KernelLaunch&)
