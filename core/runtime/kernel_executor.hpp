// The general operations of a device: portable kernels, matrix products and CSR construction.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "core/kernels/attention.hpp"
#include "core/kernels/batched_product.hpp"
#include "core/kernels/launch.hpp"

namespace gnnengine {

/// out (+)= a @ b, on f32 matrices. Either factor may be transposed.
struct MatrixProduct {
  Matrix a;
  Matrix b;
  Destination out;
  bool transpose_a = false;
  bool transpose_b = false;

  int depth() const { return transpose_a ? a.rows : a.cols; }
};

class KernelExecutor {
 public:
  virtual ~KernelExecutor() = default;

  virtual void launch(const KernelLaunch& launch) = 0;
  virtual void multiply(const MatrixProduct& product) = 0;
  /// The type of every operand of multiply_batched.
  virtual Type get_batched_product_type() const { return Type::f32; }
  /// The sequences must be independent of each other.
  virtual void multiply_batched(std::span<const ProductSequence> sequences) = 0;

  /// Computes the product of each chunk of `product`. All strides are multiples of 16, and the padding is zero.
  virtual void multiply_chunks(const SegmentProduct& product) = 0;
  /// All strides are multiples of 16.
  virtual void apply_softmax(const RowSoftmax& op) { for_each(op.x.rows, 1, op); }
  /// Builds the CSR inverse of `row_to_segment`, preserving the row order within each segment. `order` is null if the
  /// map is sorted.
  virtual void build_csr(const int* row_to_segment, int row_count, int segment_count, int* offsets, int* order) = 0;

  template <ElementwiseKernel Kernel>
  void for_each(int rows, int cols, const Kernel& kernel) {
    launch(make_kernel_launch(KernelKind::rows, rows, cols, kernel));
  }
  template <RowSumKernel Kernel>
  void sum_rows(int rows, int cols, const Kernel& kernel) {
    launch(make_kernel_launch(KernelKind::rows, rows, cols, kernel));
  }
  template <ColumnSumKernel Kernel>
  void add_column_sums(int rows, int cols, const Kernel& kernel, float* sums) {
    launch(make_kernel_launch(KernelKind::column_sum, rows, cols, kernel, sums));
  }
  template <TotalSumKernel Kernel>
  void reduce_sum(int rows, int cols, const Kernel& kernel, kernels::Pair<double>* result) {
    launch(make_kernel_launch(KernelKind::total_sum, rows, cols, kernel, result));
  }

  /// A non-blocking upload for a few values.
  template <class T>
  void store(T* device, std::span<const T> values) {
    static_assert(sizeof(T) % sizeof(uint32_t) == 0);
    const size_t word_count = values.size_bytes() / sizeof(uint32_t);
    kernels::StoreWords kernel{};
    for (size_t offset = 0; offset < word_count; offset += kernel.words.size()) {
      const size_t count = std::min(kernel.words.size(), word_count - offset);
      kernel.destination = reinterpret_cast<uint32_t*>(device) + offset;
      std::memcpy(kernel.words.data(), &std::as_bytes(values)[offset * sizeof(uint32_t)], count * sizeof(uint32_t));
      for_each(1, static_cast<int>(count), kernel);
    }
  }
};

}  // namespace gnnengine
