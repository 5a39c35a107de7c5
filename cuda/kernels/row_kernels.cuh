// The kernels between the matrix products of MlpPath::layers. A warp processes a bf16 row in 16-byte vectors, and
// computes in fp32. Each kernel writes whole strides, with zeros in the padding.
#pragma once

#include "cuda/kernels/kernels.cuh"

namespace gnnengine::gpu {

/// The column limit of the kernels that hold a row in registers: finish_output and compute_output_delta.
inline constexpr int kMaxOutputColumns = 1024;

///     sums      = sums + bias + sum of gathered[i][gather_index[i]], rounded to bf16
///     activated = activation(sums)
struct ActivationPass {
  Matrix sums;       ///< Written back only if `activated` does not alias it.
  Matrix activated;  ///< May alias `sums`.
  const float* bias = nullptr;
  Activation activation = Activation::relu;
  int gather_count = 0;
  std::array<Matrix, kMaxGathers> gathered = {};
  std::array<const int*, kMaxGathers> gather_index = {};
  /// If not null, receives for each row NaN if its first sum is not finite, and zero otherwise.
  float* nan_markers = nullptr;
  /// If not null, this vector is also rounded to bf16 into `next_bias_bf16`, for the next product's epilogue.
  const float* next_bias = nullptr;
  uint16_t* next_bias_bf16 = nullptr;
};
void activate_rows(const DeviceContext& context, const ActivationPass& pass);

/// The MLP's epilogue: adds the third layer's bias and `nan_markers`, which may be null, to `product`, and then applies
/// the LayerNorm, the residual connection and the segment reduction of `pass`.
void finish_output(const DeviceContext& context, const MlpForward& pass, const Matrix& product,
                   const float* nan_markers);

/// The per-block partial column sums that the backward kernels write to the DeviceContext's scratch memory.
class ColumnSumList {
 public:
  explicit ColumnSumList(const DeviceContext& context) : context_(context) {}

  /// Returns memory for `part_count` rows of `shape.stride` sums, which reduce() adds to `gradient`.
  float* reserve_parts(int part_count, const Matrix& shape, float* gradient);
  /// Adds all parts to their gradients, in a fixed order and in one launch.
  void reduce() const { add_partial_sums(context_, std::span(jobs_).first(job_count_)); }

 private:
  const DeviceContext& context_;
  std::array<PartialSums, 5> jobs_{};  ///< Three biases, gain and shift.
  size_t job_count_ = 0;
  size_t used_float_count_ = 0;
};

/// Writes the gradient of the third layer's output to `delta`, and adds the residual's gradient to the first input's.
/// With a norm, `delta` holds the third layer's product on entry. Sums the gradients of bias[2], gain and shift.
void compute_output_delta(const DeviceContext& context, const MlpBackward& pass, const Matrix& delta,
                          ColumnSumList& column_sums);

/// Multiplies `delta` by the activation's derivative, and sums its columns for `bias_gradient`. `saved` holds ReLU's
/// output or SiLU's input, and afterwards the activation's output.
void apply_activation_derivative(const DeviceContext& context, Activation activation, const Matrix& saved,
                                 const Matrix& delta, float* bias_gradient, ColumnSumList& column_sums);

/// op.projected[i] = the sums of `delta` over segments[i]
void sum_segments(const DeviceContext& context, const ProjectionBackward& pass);
/// Returns whether the mean segment length warrants one block per segment.
bool has_long_segments(const ProjectionBackward& pass);

}  // namespace gnnengine::gpu
