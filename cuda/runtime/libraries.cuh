// The CUDA toolkit libraries: cuBLAS, CUB and Thrust. tests/emulator replaces this header.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>
#include <dlfcn.h>
#include <thrust/binary_search.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/sequence.h>
#include <thrust/system/cuda/execution_policy.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <string>

#include "core/base/error.hpp"

namespace gnnengine::gpu {

/// Loads cuBLAS on first use, because linking it would add 0.1 s and 200 MB to every process start. Also resolves the
/// symbols of its dependency cuBLASLt.
inline void* load_blas_symbol(const char* name) {
  const std::string file_name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  void* library = dlopen(file_name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen((GNNENGINE_CUDA_LIBRARY_DIR "/" + file_name).c_str(), RTLD_NOW | RTLD_LOCAL);
  require(library != nullptr,
          "cannot load {}, which a GPU needs for fp32, for widths above 128 and for inputs wider than the latent; "
          "add its directory to LD_LIBRARY_PATH",
          file_name);
  void* symbol = dlsym(library, name);
  require(symbol != nullptr, "{} has no symbol {}", file_name, name);
  return symbol;
}

}  // namespace gnnengine::gpu
