// The host entry points of the kernels. Each prepare_* function must run once before its kernels are launched.
#pragma once

#include "core/runtime/backend.hpp"
#include "cuda/runtime/device_context.cuh"

namespace gnnengine::gpu {

class Blas;

/// Strides of bf16 matrices are multiples of this.
inline constexpr int kColumnMultiple = 32;

/// Creates the backend at exactly `options.level`, without a self-check.
std::unique_ptr<Backend> create_backend(const CudaOptions& options);

void prepare_forward(const DeviceContext& context);
/// `tile_rows` is 16, 32, or 0 to select by row count.
void mlp_forward(const DeviceContext& context, const MlpForward& pass, int tile_rows);

void prepare_backward(const DeviceContext& context);
/// Requires a `shape` that the tile kernels support.
FusedTraits get_tile_traits(const DeviceContext& context, const MlpShape& shape);
/// Returns the number of rows of MlpBackward::partial_gradients that a backward pass writes.
int count_backward_blocks(const DeviceContext& context, MlpPath path, int width, int row_count);
void mlp_backward(const DeviceContext& context, const MlpBackward& pass);

void prepare_projection(const DeviceContext& context);
void project(const DeviceContext& context, const Projection& op);
void project_backward(const DeviceContext& context, const ProjectionBackward& pass);

// The functions above call these for KernelVariant::pipelined.
void prepare_pipelined_forward(const DeviceContext& context);
void run_pipelined_mlp_forward(const DeviceContext& context, const MlpForward& pass);
void prepare_pipelined_backward(const DeviceContext& context);
/// Returns std::nullopt if the pipelined kernels do not support `shape`.
std::optional<FusedTraits> get_pipelined_traits(const DeviceContext& context, const MlpShape& shape);
int count_pipelined_backward_blocks(const DeviceContext& context, int width, int row_count);
void run_pipelined_mlp_backward(const DeviceContext& context, const MlpBackward& pass);
void prepare_pipelined_projection(const DeviceContext& context);
void run_pipelined_project_backward(const DeviceContext& context, const ProjectionBackward& pass);

void prepare_weight_gradients(const DeviceContext& context);
void accumulate_weight_gradients(const DeviceContext& context, std::span<const GradientJob> jobs,
                                 std::span<const PartialGradients> partials);

/// out[row, col] += the sum over `part_count` parts of parts[part * part_stride + row * row_stride + col], in order.
struct PartialSums {
  const float* parts;
  int part_count;
  int part_stride;
  int rows;
  int cols;
  int row_stride;
  float* out;
  /// Element type of `parts`. With bf16, `part_stride` is still in floats, and `row_stride` is in elements.
  Type type = Type::f32;
};
/// A GradientJob needs two sums (weight, bias), and PartialGradients six (two weights, two biases, gain, shift).
inline constexpr int kMaxPartialSumJobs = 2 * kMaxGradientJobs + 6 * kMaxPartialGradients;
void add_partial_sums(const DeviceContext& context, std::span<const PartialSums> jobs);

double run_peak_flops_kernel(const DeviceContext& context);

void prepare_batched_products(const DeviceContext& context);
void multiply_batched(const DeviceContext& context, Blas& blas, std::span<const ProductSequence> sequences);

void multiply_chunks(const DeviceContext& context, const SegmentProduct& product);

/// Returns the smallest of kKernelWidths that is >= `width`, or 0 if there is none.
int get_padded_width(int width);
/// Returns the row-major bf16 copy of `weight` for cuBLAS, with both dimensions padded to kColumnMultiple.
Matrix get_row_major_weight(const Weight& weight);
std::unique_ptr<PackedWeights> create_packed_weights(const DeviceContext& context, Backend& backend, Matrix values,
                                                     std::span<const WeightMatrixLayout> matrices);

/// Sums the `count` pairs at the start of the scratch memory.
void reduce_scratch_sums(const DeviceContext& context, int count, kernels::Pair<double>* result);
void build_csr(const DeviceContext& context, const int* segment_of_row, int rows, int segment_count, int* offsets,
               int* order);

}  // namespace gnnengine::gpu
