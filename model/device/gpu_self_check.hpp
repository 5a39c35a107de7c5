// Trains small networks on a GPU and on the CPU, and compares the results.
#pragma once

#include <string>
#include <vector>

#include "cuda/runtime/cuda_backend.hpp"

namespace gnnengine {

struct SelfCheckComparison {
  std::string quantity;
  double relative_error = 0;  ///< Infinite if a value is NaN.
  double tolerance = 0;
};

/// Checks the forward pass, the backward pass and Adam with `options`, launched directly and replayed from a captured
/// graph. Returns every comparison, or throws a DeviceFault that names the first to exceed its tolerance.
std::vector<SelfCheckComparison> run_gpu_self_check(const CudaOptions& options);

}  // namespace gnnengine
