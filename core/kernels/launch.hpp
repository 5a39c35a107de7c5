// Portable kernels: function objects, written once, that a backend runs over a range of rows and columns.
// Any module may define one. It then lists the type with GNNENGINE_REGISTER_KERNEL in a .cu file of its directory.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>

#include "core/kernels/basic.hpp"

namespace gnnengine {

namespace gpu {
class DeviceContext;
}

/// Called as `kernel(row, col)`, in any order.
template <class Kernel>
concept ElementwiseKernel = requires(const Kernel& kernel) { kernel(0, 0); };

/// `term(row, col)` is summed over each row, and the sum is passed to `finish(row, sum)`.
template <class Kernel>
concept RowSumKernel = requires(const Kernel& kernel) { kernel.finish(0, kernel.term(0, 0)); };

/// `term(row, col)` is summed over each column.
template <class Kernel>
concept ColumnSumKernel = requires(const Kernel& kernel) {
  { kernel.term(0, 0) } -> std::same_as<float>;
};

/// `term(row, col)` is summed over all rows and columns.
template <class Kernel>
concept TotalSumKernel = requires(const Kernel& kernel) {
  { kernel.term(0, 0) } -> std::same_as<kernels::Pair<double>>;
};

enum class KernelKind : uint8_t { rows, column_sum, total_sum };

struct KernelLaunch;

/// The entry points of one kernel type.
struct KernelHandle {
  KernelKind kind;
  /// Processes the rows in [begin, end), or the columns for a column sum. Returns their share of a total sum.
  kernels::Pair<double> (*run_on_cpu)(const KernelLaunch& launch, int begin, int end);
  void (*launch_on_gpu)(const gpu::DeviceContext& context, const KernelLaunch& launch);
};

struct KernelLaunch {
  KernelHandle handle;
  const void* arguments;  ///< The kernel object.
  int rows;
  int cols;
  void* result;  ///< In device memory: floats for a column sum, or a Pair<double> for a total sum.
};

/// Defined by GNNENGINE_REGISTER_KERNEL, so an unregistered kernel is a link error.
template <class Kernel>
void launch_kernel_on_gpu(const gpu::DeviceContext& context, const KernelLaunch& launch);

/// Sums a block of columns at a time, so that row-major matrices are read contiguously.
template <class Kernel>
kernels::Pair<double> run_column_sum_on_cpu(const KernelLaunch& launch, int begin, int end) {
  constexpr int kBlockCols = 128;
  const Kernel kernel = *static_cast<const Kernel*>(launch.arguments);
  for (int first_col = begin; first_col < end; first_col += kBlockCols) {
    const int col_count = std::min(kBlockCols, end - first_col);
    std::array<double, kBlockCols> sums{};
    for (int row = 0; row < launch.rows; ++row) {
      for (int col = 0; col < col_count; ++col) sums[col] += kernel.term(row, first_col + col);
    }
    float* result = static_cast<float*>(launch.result) + first_col;
    for (int col = 0; col < col_count; ++col) result[col] += static_cast<float>(sums[col]);
  }
  return {};
}

template <class Kernel>
kernels::Pair<double> run_kernel_on_cpu(const KernelLaunch& launch, int begin, int end) {
  // Local copies cannot alias the outputs, so the compiler keeps them in registers.
  const Kernel kernel = *static_cast<const Kernel*>(launch.arguments);
  const int cols = launch.cols;
  double first = 0;
  double second = 0;
  for (int index = begin; index < end; ++index) {
    if constexpr (ElementwiseKernel<Kernel>) {
      for (int col = 0; col < cols; ++col) kernel(index, col);
    } else if constexpr (RowSumKernel<Kernel>) {
      kernels::Pair<float> sums{};
      for (int col = 0; col < cols; ++col) sums = sums + kernel.term(index, col);
      kernel.finish(index, sums);
    } else {
#pragma omp simd reduction(+ : first, second)
      for (int col = 0; col < cols; ++col) {
        const kernels::Pair<double> term = kernel.term(index, col);
        first += term.first;
        second += term.second;
      }
    }
  }
  return {first, second};
}

template <class Kernel>
KernelLaunch make_kernel_launch(KernelKind kind, int rows, int cols, const Kernel& kernel, void* result = nullptr) {
  KernelHandle handle{kind, nullptr, launch_kernel_on_gpu<Kernel>};
  if constexpr (ColumnSumKernel<Kernel>) {
    handle.run_on_cpu = run_column_sum_on_cpu<Kernel>;
  } else {
    handle.run_on_cpu = run_kernel_on_cpu<Kernel>;
  }
  return {handle, &kernel, rows, cols, result};
}

}  // namespace gnnengine
