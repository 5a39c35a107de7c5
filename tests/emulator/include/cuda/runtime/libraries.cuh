// Host replacement for cuda/runtime/libraries.cuh: the CUB, Thrust and cuBLAS calls of the backend, with checks of
// their documented preconditions.
#pragma once

#include <algorithm>
#include <numeric>
#include <ranges>
#include <vector>

#include "tests/emulator/cublas.hpp"
#include "tests/emulator/emulator.hpp"
#include "tests/emulator/runtime.hpp"

namespace thrust {

template <class T>
auto make_counting_iterator(T first) {
  return std::views::iota(first).begin();
}

namespace cuda {
inline constexpr struct {
  static cudaStream_t on(cudaStream_t stream) { return stream; }
} par_nosync;
}  // namespace cuda

inline void sequence(cudaStream_t stream, int* first, int* end) {
  emulator::enqueue_kernel(stream, [=] { std::iota(first, end, 0); });
}

template <class Iterator>
void lower_bound(cudaStream_t stream, const int* first, const int* end, Iterator values, Iterator values_end,
                 int* out) {
  emulator::enqueue_kernel(stream, [=] {
    if (!std::is_sorted(first, end)) throw emulator::Violation("lower_bound on a range that is not sorted");
    std::ranges::transform(values, values_end, out,
                           [&](int value) { return std::lower_bound(first, end, value) - first; });
  });
}

}  // namespace thrust

namespace cub {

/// With a null `workspace`, only sets `bytes` to `required_bytes`. Otherwise poisons `workspace` and runs `work`.
template <class Work>
cudaError_t run_with_workspace(void* workspace, size_t& bytes, size_t required_bytes, cudaStream_t stream, Work work) {
  if (workspace == nullptr) bytes = required_bytes;
  if (workspace == nullptr || bytes < required_bytes)
    return bytes < required_bytes ? cudaErrorInvalidValue : cudaSuccess;
  emulator::require_device_memory(workspace, bytes, "CUB's workspace");
  emulator::enqueue_kernel(stream, [=] {
    std::fill_n(static_cast<std::byte*>(workspace), required_bytes, std::byte{0xff});
    work();
  });
  return cudaSuccess;
}

struct DeviceReduce {
  template <class Terms, class T, class Operation>
  static cudaError_t Reduce(void* workspace, size_t& bytes, Terms terms, T* out, int64_t count, Operation operation,
                            T start, cudaStream_t stream) {
    return run_with_workspace(workspace, bytes, 4096 * sizeof(T), stream, [=] {
      T result = start;
      for (int64_t index = 0; index < count; ++index) result = operation(result, terms[index]);
      *out = result;
    });
  }
};

struct DeviceRadixSort {
  static cudaError_t SortPairs(void* workspace, size_t& bytes, const int* keys, int* sorted_keys, const int* values,
                               int* sorted_values, int count, int first_bit, int end_bit, cudaStream_t stream) {
    return run_with_workspace(workspace, bytes, size_t{8} * count + 1, stream, [=] {
      std::vector<int> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {},
                               [&](int index) { return (keys[index] & ((int64_t{1} << end_bit) - 1)) >> first_bit; });
      std::ranges::transform(order, sorted_keys, [&](int index) { return keys[index]; });
      std::ranges::transform(order, sorted_values, [&](int index) { return values[index]; });
    });
  }
};

}  // namespace cub
