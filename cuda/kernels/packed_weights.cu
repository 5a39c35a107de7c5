// The packed bf16 copies of the weight matrices, and the Adam kernel that updates them with the fp32 master weights.
//
// A matrix of at most 128 x 128 starts with a square tiled copy for MlpPath::tiles. Every matrix of an MLP on that path
// has the MLP's width as one dimension and none above the padded width, so its shape determines the tile width. A
// zero-padded row-major copy for MlpPath::layers follows, so packing is independent of the path.
#include <algorithm>

#include "core/runtime/buffer.hpp"
#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/tile.cuh"

namespace gnnengine::gpu {
namespace {

constexpr int kThreads = 256;

struct PackedMatrix {
  WeightMatrixLayout layout;
  size_t packed_offset;
  int tile_width;  ///< 0 if the matrix has no tiled copy.
};

struct AdamArguments {
  kernels::AdamUpdate step;   ///< With a null `state`, the values are only packed.
  const int* matrix_indices;  ///< The matrix index, or -1, of each kParameterAlignment values.
  const PackedMatrix* matrices;
  uint16_t* packed;
};

__device__ __forceinline__ void store_packed_value(const PackedMatrix& matrix, size_t value_index, uint16_t value,
                                                   uint16_t* packed) {
  const auto entry = static_cast<int>(value_index - matrix.layout.offset);
  const int row = entry / matrix.layout.cols;
  const int col = entry % matrix.layout.cols;
  if (row >= matrix.layout.rows) return;
  const int width = matrix.tile_width;
  packed += matrix.packed_offset;
  if (width > 0) packed[get_packed_weight_index(width, row, col)] = value;
  packed[width * width + row * round_up(matrix.layout.cols, int{kColumnMultiple}) + col] = value;
}

/// One block per row of the parameter buffer.
__global__ void __launch_bounds__(kThreads) adam_kernel(const __grid_constant__ AdamArguments arguments) {
  wait_for_previous_kernel();
  const kernels::AdamUpdate& step = arguments.step;
  if (step.state != nullptr && step.is_skipped()) return;
  const int row = block_index();
  for (int col = thread_index(); col < step.values.cols; col += kThreads) {
    const size_t value_index = static_cast<size_t>(row) * step.values.cols + col;
    const int matrix_index = arguments.matrix_indices[value_index / kParameterAlignment];
    const float value = step.state != nullptr ? step.apply(row, col) : step.values(row, col);
    if (matrix_index < 0) continue;
    store_packed_value(arguments.matrices[matrix_index], value_index, float_to_bf16(value), arguments.packed);
  }
}

class CudaPackedWeights final : public PackedWeights {
 public:
  CudaPackedWeights(const DeviceContext& context, Backend& backend, Matrix values,
                    std::span<const WeightMatrixLayout> layouts)
      : context_(context), values_(values) {
    std::vector<int> matrix_indices(static_cast<size_t>(values.rows) * values.cols / kParameterAlignment, -1);
    size_t packed_size = 0;
    for (const WeightMatrixLayout& layout : layouts) {
      std::fill_n(&matrix_indices[layout.offset / kParameterAlignment],
                  ceil_div(static_cast<size_t>(layout.rows) * layout.cols, kParameterAlignment),
                  static_cast<int>(host_matrices_.size()));
      const int width = get_padded_width(std::max(layout.rows, layout.cols));
      host_matrices_.push_back({layout, packed_size, width});
      packed_size += width * width + round_up(layout.rows, kColumnMultiple) * round_up(layout.cols, kColumnMultiple);
    }
    matrix_indices_ = Buffer<int>(backend, matrix_indices);
    matrices_ = Buffer<PackedMatrix>(backend, host_matrices_);
    packed_ = Buffer<uint16_t>::zeros(backend, packed_size);
  }

  const void* packed_data(size_t matrix) const override {
    return packed_.data() + host_matrices_[matrix].packed_offset;
  }

  void refresh() override {
    kernels::AdamUpdate copy{};
    copy.values = values_;
    update(copy);
  }

  void update(const kernels::AdamUpdate& step) override {
    context_.launch(adam_kernel, values_.rows, kThreads, 0,
                    {step, matrix_indices_.data(), matrices_.data(), packed_.data()});
    context_.insert_parameter_barrier();
  }

 private:
  const DeviceContext& context_;
  Matrix values_;
  std::vector<PackedMatrix> host_matrices_;
  Buffer<int> matrix_indices_;
  Buffer<PackedMatrix> matrices_;
  Buffer<uint16_t> packed_;
};

}  // namespace

int get_padded_width(int width) {
  const auto* position = std::ranges::lower_bound(kKernelWidths, width);
  return position != kKernelWidths.end() ? *position : 0;
}

Matrix get_row_major_weight(const Weight& weight) {
  const int width = get_padded_width(std::max(weight.rows, weight.cols));
  const int stride = round_up(weight.cols, kColumnMultiple);
  return {static_cast<uint16_t*>(const_cast<void*>(weight.packed)) + width * width,
          round_up(weight.rows, kColumnMultiple), stride, stride, Type::bf16};
}

std::unique_ptr<PackedWeights> create_packed_weights(const DeviceContext& context, Backend& backend, Matrix values,
                                                     std::span<const WeightMatrixLayout> matrices) {
  return std::make_unique<CudaPackedWeights>(context, backend, values, matrices);
}

}  // namespace gnnengine::gpu
