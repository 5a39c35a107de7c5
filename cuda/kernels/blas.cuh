// Matrix products on cuBLAS, for row-major f32 or bf16 matrices.
#pragma once

#include "core/runtime/backend.hpp"
#include "cuda/runtime/device_context.cuh"

namespace gnnengine::gpu {

/// Accumulates in fp32, split-K reductions included, and rounds each result once. Results are bitwise reproducible.
///
/// The library is loaded by the first product, which must not be part of a stream capture. Its kernels need no extra
/// ordering against programmatic dependent launch: wait_for_previous_kernel waits for any kernel to complete.
class Blas {
 public:
  explicit Blas(const DeviceContext& context);
  ~Blas();

  /// `product.a` and `product.b` must have the same type. `product.out` has that type or f32.
  void multiply(const MatrixProduct& product);
  /// out = ReLU(a @ b + bias), all in bf16. The epilogue may turn NaN into zero.
  /// Returns false, and queues nothing, if the library has no kernel with this epilogue for the shape.
  bool try_multiply_bias_relu(const Matrix& a, const Matrix& b, const uint16_t* bias, const Matrix& out);
  void multiply_batched(const BatchedProduct& product, int batch_size);

 private:
  class Library;
  const Library& get_library();

  const DeviceContext& context_;
  std::unique_ptr<Library> library_;
};

}  // namespace gnnengine::gpu
