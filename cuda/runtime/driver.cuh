// The driver API calls that have no runtime API equivalent. tests/emulator replaces this header.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

namespace gnnengine::gpu {

/// Returns null if no driver is installed. libcuda is loaded at run time, so that the engine also starts without it.
template <class Function>
Function* find_driver_function(const char* name) noexcept {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

/// Returns null if the calling thread has no current context.
inline void* get_current_context() noexcept {
  static auto* const function = find_driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  CUcontext context = nullptr;
  return function != nullptr && function(&context) == CUDA_SUCCESS ? context : nullptr;
}

/// A null `context` unbinds the calling thread's current one.
inline void set_current_context(void* context) noexcept {
  static auto* const function = find_driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  if (function != nullptr) function(static_cast<CUcontext>(context));
}

}  // namespace gnnengine::gpu
