#pragma once

#include <cstddef>

namespace gnnengine {

/// The ranks of data-parallel training, each with its own device. All ranks must make the same calls in the same order,
/// and never during graph capture.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// All-reduce: replaces the device array `values` by its sum over all ranks, in order with the backend's other work.
  virtual void all_reduce_sum(float* values, size_t count) = 0;
  virtual void all_reduce_sum(double* values, size_t count) = 0;
};

}  // namespace gnnengine
