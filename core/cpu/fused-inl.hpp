// The fused MLP passes. Each processes its rows tile by tile, through all layers.
#if defined(GNNENGINE_CPU_FUSED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef GNNENGINE_CPU_FUSED_INL
#undef GNNENGINE_CPU_FUSED_INL
#else
#define GNNENGINE_CPU_FUSED_INL
#endif

#include "core/cpu/attention-inl.hpp"
#include "core/cpu/rows-inl.hpp"
#include "core/cpu/sparse-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace gnnengine::cpu::HWY_NAMESPACE {

inline Rows get_scratch_tile(float* scratch, int max_cols, int tile_index) {
  const ptrdiff_t stride = get_tile_stride(max_cols);
  return {scratch + stride * kTileRows * tile_index, stride};
}

/// In the first layer the delta is the sparse factor, so it is the left operand, and the gradient is transposed at the
/// end of the pass.
inline bool is_gradient_transposed(const FusedMlp& op, int input_index) {
  return op.activation == Activation::relu && op.first[input_index].rows == op.width() &&
         supports_sparse_product(op.width());
}

/// Computes one tile of an MLP whose width and output count both pad to kCols, or of any MLP if kCols is 0.
template <int kCols>
class MlpTile {
 public:
  MlpTile(const FusedMlp& op, float* scratch, int first_row, int rows)
      : op_(op),
        scratch_(scratch),
        first_row_(first_row),
        hidden_shape_{rows, op.width()},
        output_shape_{rows, op.third.cols} {
    for (int layer = 0; layer < 2; ++layer) {
      sums_[layer] = op.saved.hidden[0] ? Rows(op.saved.hidden[layer], first_row) : get_tile(kSums + layer);
      hidden_[layer] = is_relu() ? sums_[layer] : get_tile(kHidden + layer);
    }
  }

  /// Returns the rows to be summed over segments.
  Rows forward(const MlpForward& pass) {
    plan_prefetch({pass.output.data != op_.inputs[0].data ? pass.output : Matrix{}}, pass.summed, 1);
    compute_hidden_layers(false);
    const Rows values = compute_last_layer();
    Epilogue epilogue{.residual = op_.residual ? Rows(op_.inputs[0], first_row_) : Rows(),
                      .output = pass.output ? Rows(pass.output, first_row_) : get_tile(kGradient)};
    if (op_.has_norm()) {
      epilogue = {inverse_std_.data(), op_.gain.values, op_.shift.values, Rows(op_.saved.normalised, first_row_), {},
                  epilogue.residual,   epilogue.output};
      if (epilogue.normalised) std::copy_n(inverse_std_.data(), rows(), op_.saved.inverse_std.row(first_row_));
    }
    if (pass.summed && !op_.sum_includes_residual) epilogue.update = values;
    apply_epilogue(output_shape_, values, epilogue);
    return epilogue.update ? epilogue.update : epilogue.output;
  }

  void rematerialize_output(const MlpForward& pass) const {
    apply_epilogue(output_shape_, Rows(op_.saved.normalised, first_row_),
                   {.gain = op_.gain.values,
                    .shift = op_.shift.values,
                    .residual = op_.residual ? Rows(op_.inputs[0], first_row_) : Rows(),
                    .output = Rows(pass.output, first_row_)});
  }

  void backward(const MlpBackward& pass) {
    const bool has_saved_activations = static_cast<bool>(op_.saved.hidden[0]);
    const auto& targets = pass.input_gradients;
    plan_prefetch(
        {pass.output_gradient, targets[0].matrix.data != pass.output_gradient.data ? targets[0].matrix : Matrix{},
         targets[1].matrix, targets[2].matrix, pass.deltas[0]},
        pass.summed_gradient, has_saved_activations ? 2 : 3);
    Rows normalised(op_.saved.normalised, first_row_);
    const float* inverse_std = normalised ? op_.saved.inverse_std.row(first_row_) : inverse_std_.data();
    if (has_saved_activations) {
      for (int layer = 0; layer < 2; ++layer) activate(layer, true);
    } else {
      compute_hidden_layers(true);
      if (op_.has_norm()) {
        normalised = compute_last_layer();
        apply_epilogue(output_shape_, normalised, {.inverse_std = inverse_std, .normalised = normalised});
      }
    }

    const Rows output_gradient(pass.output_gradient, first_row_);
    const Rows gradient = pass.summed_gradient ? get_tile(kGradient) : output_gradient;
    if (pass.summed_gradient) collect_gradient(output_shape_, pass, first_row_, gradient);
    const Rows third_delta = op_.has_norm() ? get_tile(kDeltas) : gradient;
    if (op_.has_norm()) norm_backward(output_shape_, op_, gradient, normalised, inverse_std, third_delta);
    add_column_sums(output_shape_, third_delta, op_.bias[2].gradient);

    const Rows second_delta = get_tile(kDeltas + 1);
    const Rows first_delta = pass.deltas[0] ? Rows(pass.deltas[0], first_row_) : get_tile(kDeltas + 2);
    backpropagate_layer(1, op_.third, third_delta, second_delta);
    backpropagate_layer(0, op_.second, second_delta, first_delta);

    const Rows residual_gradient = op_.sum_includes_residual ? gradient : output_gradient;
    for (int index = 0; index < op_.input_count; ++index) {
      const Rows input(op_.inputs[index], first_row_);
      if (is_gradient_transposed(op_, index)) {
        multiply_sparse(make_gradient_product(first_delta, input, op_.first[index], rows()), prefetcher_);
      } else {
        multiply(make_gradient_product(input, first_delta, op_.first[index], rows()), prefetcher_);
      }
      if (!targets[index].matrix) continue;
      Product product =
          make_transposed_product(first_delta, op_.first[index], Rows(targets[index].matrix, first_row_), rows());
      Addend* addend = product.addends.data();
      if (targets[index].accumulate) *addend++ = {product.out};
      if (index == 0 && op_.residual) *addend = {residual_gradient};
      multiply_activated(product);
    }
  }

 private:
  enum Slot : uint8_t { kSums = 0, kHidden = 2, kLast = 4, kGradient = 5, kDeltas = 6 };
  static_assert(kDeltas + 3 == kScratchTileCount);

  int rows() const { return hidden_shape_.rows; }
  bool is_relu() const { return op_.activation == Activation::relu; }
  Rows get_tile(int slot) const { return get_scratch_tile(scratch_, std::max(op_.width(), op_.third.cols), slot); }

  void plan_prefetch(std::initializer_list<Matrix> row_matrices, const Matrix& segment_matrix,
                     int products_per_weight) {
    const int next_row = first_row_ + rows();
    const int end = std::min(next_row + rows(), op_.rows);
    if (next_row >= end) return;
    ptrdiff_t iteration_count = count_product_iterations(rows(), op_.width(), op_.width() + op_.third.cols);
    for (int index = 0; index < op_.input_count; ++index) {
      prefetcher_.add_rows(op_.inputs[index], next_row, end);
      iteration_count += count_product_iterations(rows(), op_.first[index].rows, op_.width());
    }
    if (const int* row_to_segment = op_.segments.row_to_segment) {
      const int first_segment = row_to_segment[next_row];
      const int end_segment = std::min(row_to_segment[end - 1] + 1, first_segment + rows());
      prefetcher_.add_rows(segment_matrix, first_segment, end_segment);
      // With nodes in space-filling curve order, most senders are in the index range of the receivers.
      for (const Matrix& gathered : op_.gathered) prefetcher_.add_rows(gathered, first_segment, end_segment);
    }
    for (const Matrix& matrix : {op_.saved.hidden[0], op_.saved.hidden[1], op_.saved.normalised}) {
      prefetcher_.add_rows(matrix, next_row, end);
    }
    for (const Matrix& matrix : row_matrices) prefetcher_.add_rows(matrix, next_row, end);
    prefetcher_.set_rate(iteration_count * products_per_weight);
  }

  /// Multiplies a left factor that is an activation or its delta, using the sparse product after ReLU if it is
  /// supported.
  void multiply_activated(const Product& product) {
    is_relu() && supports_sparse_product(product.cols) ? multiply_sparse(product, prefetcher_)
                                                       : multiply(product, prefetcher_);
  }

  /// Applies SiLU; ReLU is fused into the product. SiLU's derivatives are stored in the layer's scratch tile.
  void activate(int layer, bool needs_derivatives) {
    if (is_relu()) return;
    if (needs_derivatives) {
      apply_silu({rows(), op_.width()}, sums_[layer], hidden_[layer], get_tile(kSums + layer));
    } else {
      apply_silu({rows(), op_.width()}, sums_[layer], hidden_[layer]);
    }
  }

  void compute_hidden_layers(bool needs_derivatives) {
    for (int index = 0; index < op_.input_count; ++index) {
      Product product = make_product(Rows(op_.inputs[index], first_row_), op_.first[index], sums_[0], rows());
      if (index == 0) {
        product.bias = op_.bias[0].values;
        for (int gather = 0; gather < op_.gather_count; ++gather) {
          product.addends[gather] = {Rows(op_.gathered[gather], 0), op_.gather_index[gather] + first_row_};
        }
      } else {
        product.addends[0] = {sums_[0]};
      }
      product.applies_relu = is_relu() && index + 1 == op_.input_count;
      multiply(product, prefetcher_);
    }
    activate(0, needs_derivatives);
    Product product = make_product(hidden_[0], op_.second, sums_[1], rows());
    product.bias = op_.bias[1].values;
    product.applies_relu = is_relu();
    multiply_activated(product);
    activate(1, needs_derivatives);
  }

  /// Returns the last layer's rows, centred if the MLP has LayerNorm.
  Rows compute_last_layer() {
    Product product = make_product(hidden_[1], op_.third, get_tile(kLast), rows());
    product.bias = op_.bias[2].values;
    multiply_activated(product);
    if (op_.has_norm()) centre_rows(output_shape_, product.out, inverse_std_);
    return product.out;
  }

  /// Backpropagates `next_delta` through `weight` to the `delta` of hidden layer `layer`, and accumulates the gradients
  /// of `weight` and of that layer's bias.
  void backpropagate_layer(int layer, const Weight& weight, Rows next_delta, Rows delta) {
    multiply_activated(make_gradient_product(hidden_[layer], next_delta, weight, rows()));
    Product product = make_transposed_product(next_delta, weight, delta, rows());
    if (is_relu()) product.relu_mask = hidden_[layer];
    layer == 0 ? multiply_activated(product) : multiply(product, prefetcher_);
    if (!is_relu()) multiply_entries({rows(), op_.width()}, get_tile(kSums + layer), delta);
    add_column_sums(hidden_shape_, delta, op_.bias[layer].gradient);
  }

  const FusedMlp& op_;
  float* scratch_;
  int first_row_;
  TileShape<kCols> hidden_shape_;
  TileShape<kCols> output_shape_;
  std::array<Rows, 2> sums_;  ///< Pre-activations with SiLU; activations with ReLU.
  std::array<Rows, 2> hidden_;
  RowValues inverse_std_;
  TilePrefetcher prefetcher_;
};

/// At width 32, tiles of 96 rows all fit in the L1 cache.
template <int kCols>
inline constexpr int kMlpRows = kCols == 32 ? 96 : kTileRows;

template <int kCols>
struct ForwardPass {
  static void run(const MlpForward& pass, const WorkRange& range) {
    const FusedMlp& op = pass.op;
    const int begin = pass.summed ? op.segments.offsets[range.begin] : range.begin;
    const int end = pass.summed ? op.segments.offsets[range.end] : range.end;
    int segment = range.begin;
    int first_row = begin;
    do {  // Runs at least once, because empty segments must be zeroed.
      const int rows = std::min(kMlpRows<kCols>, end - first_row);
      MlpTile<kCols> tile(op, range.scratch, first_row, rows);
      if (pass.rematerializes) {
        tile.rematerialize_output(pass);
      } else if (const Rows values = tile.forward(pass); pass.summed) {
        segment = sum_segments<kCols>({rows, op.third.cols}, values, first_row, pass, segment, range.end);
      }
      first_row += kMlpRows<kCols>;
    } while (first_row < end);
  }
};

template <int kCols>
struct BackwardPass {
  static void run(const MlpBackward& pass, const WorkRange& range) {
    for (int first_row = range.begin; first_row < range.end; first_row += kMlpRows<kCols>) {
      MlpTile<kCols>(pass.op, range.scratch, first_row, std::min(kMlpRows<kCols>, range.end - first_row))
          .backward(pass);
    }
    for (int index = 0; index < pass.op.input_count; ++index) {
      if (!is_gradient_transposed(pass.op, index)) continue;
      const Rows gradient(pass.op.first[index].gradient, pass.op.width());
      for (int row = 0; row < pass.op.width(); ++row) {
        for (int col = 0; col < row; ++col) std::swap(gradient[row][col], gradient[col][row]);
      }
    }
  }
};

inline void project(const Projection& op, const WorkRange& range) {
  for (int first_row = range.begin; first_row < range.end; first_row += kTileRows) {
    const int rows = std::min(kTileRows, range.end - first_row);
    TilePrefetcher prefetcher;
    for (const Matrix& matrix : {op.source, op.projected[0], op.projected[1]}) {
      prefetcher.add_rows(matrix, first_row + rows, first_row + rows + kTileRows);
    }
    prefetcher.set_rate(op.count * count_product_iterations(rows, op.weights[0].rows, op.weights[0].cols));
    for (int index = 0; index < op.count; ++index) {
      multiply(make_product(Rows(op.source, first_row), op.weights[index], Rows(op.projected[index], first_row), rows),
               prefetcher);
    }
  }
}

template <int kCols>
struct ProjectionBackwardPass {
  static void run(const ProjectionBackward& pass, const WorkRange& range) {
    for (int first_row = range.begin; first_row < range.end; first_row += kTileRows) {
      run_tile(pass, get_scratch_tile(range.scratch, pass.delta.cols, 0), first_row,
               std::min(kTileRows, range.end - first_row));
    }
  }

  static void run_tile(const ProjectionBackward& pass, Rows sums, int first_row, int rows) {
    const Projection& op = pass.op;
    const int next_row = first_row + rows;
    const int end = std::min(next_row + kTileRows, op.source.rows);
    TilePrefetcher prefetcher;
    for (int index = 0; index < op.count; ++index) {
      const Segments& segments = pass.segments[index];
      if (segments.order == nullptr) prefetcher.add_rows(pass.delta, segments.offsets[next_row], segments.offsets[end]);
    }
    for (const Matrix& matrix : {op.source, pass.source_gradient.matrix}) prefetcher.add_rows(matrix, next_row, end);
    prefetcher.set_rate(count_product_iterations(rows, op.weights[0].rows, op.weights[0].cols) * 2 * op.count);

    const TileShape<kCols> shape{rows, pass.delta.cols};
    for (int index = 0; index < op.count; ++index) {
      const Segments segments = pass.segments[index];
      for (int row = 0; row < rows; ++row) {
        sum_rows<kCols>(shape.cols(), Rows(pass.delta, 0), segments.order, segments.offsets[first_row + row],
                        segments.offsets[first_row + row + 1], nullptr, 1.0F, sums[row]);
      }
      multiply(make_gradient_product(Rows(op.source, first_row), sums, op.weights[index], rows), prefetcher);
      if (!pass.source_gradient.matrix) continue;
      Product product =
          make_transposed_product(sums, op.weights[index], Rows(pass.source_gradient.matrix, first_row), rows);
      if (index > 0 || pass.source_gradient.accumulate) product.addends[0] = {product.out};
      multiply(product, prefetcher);
    }
  }
};

inline int get_uniform_cols(const ProjectionBackward& pass) { return pass.delta.stride; }

template <class Pass>
int get_uniform_cols(const Pass& pass) {
  return pad_cols(pass.op.width()) == pad_cols(pass.op.third.cols) ? pad_cols(pass.op.width()) : 0;
}

template <template <int> class Kernel, class Pass>
void dispatch_by_width(const Pass& pass, const WorkRange& range) {
  switch (get_uniform_cols(pass)) {
    case 32:
      return Kernel<32>::run(pass, range);
    case 64:
      return Kernel<64>::run(pass, range);
    case 128:
      return Kernel<128>::run(pass, range);
    default:
      return Kernel<0>::run(pass, range);
  }
}

inline SimdKernels make_kernel_table() {
  return {hwy::TargetName(HWY_TARGET),
          pack,
          project,
          dispatch_by_width<ProjectionBackwardPass, ProjectionBackward>,
          dispatch_by_width<ForwardPass, MlpForward>,
          dispatch_by_width<BackwardPass, MlpBackward>,
          multiply_batch_item,
          multiply_chunk,
          apply_softmax,
          run_peak_flops_kernel};
}

}  // namespace gnnengine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
