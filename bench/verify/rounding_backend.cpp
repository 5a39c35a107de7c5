#include "bench/verify/rounding_backend.hpp"

#include <numeric>

#include "core/cpu/cpu_backend.hpp"

namespace gnnengine::verify {
namespace {

using Row = std::vector<double>;

double round_to_bf16(double value) { return bf16_to_float(float_to_bf16(static_cast<float>(value))); }

Row round_row(Row row) {
  std::ranges::transform(row, row.begin(), round_to_bf16);
  return row;
}

Row load_row(const Matrix& matrix, int row) {
  Row values(matrix.cols);
  for (int col = 0; col < matrix.cols; ++col) values[col] = matrix.get(row, col);
  return values;
}

void store_row(const Matrix& matrix, int row, const Row& values) {
  for (int col = 0; matrix && col < matrix.stride; ++col)
    matrix.set(row, col, col < matrix.cols ? static_cast<float>(values[col]) : 0.0F);
}

void add_scaled(Row& sums, const Row& row, double scale = 1) {
  for (size_t col = 0; col < row.size(); ++col) sums[col] += scale * row[col];
}

double compute_mean(const Row& row) {
  return std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(row.size());
}

Row multiply_elementwise(Row a, const Row& b) {
  std::ranges::transform(a, b, a.begin(), std::multiplies{});
  return a;
}

Row load_vector(const WeightVector& vector, int size) { return {vector.values, vector.values + size}; }

/// Returns `input` times `weight` (or its transpose) rounded to bf16. Here `weight.packed` is the fp32 matrix itself.
Row multiply_by_weight(const Row& input, const Weight& weight, bool is_transposed = false) {
  Row output(is_transposed ? weight.rows : weight.cols);
  const auto* values = static_cast<const float*>(weight.packed);
  for (int row = 0; row < weight.rows; ++row) {
    for (int col = 0; col < weight.cols; ++col)
      output[is_transposed ? row : col] += input[is_transposed ? col : row] * round_to_bf16(*values++);
  }
  return output;
}

/// Adds `product` to `sums`. MlpPath::layers stores each product, which rounds it to bf16 before further additions.
void add_product(MlpPath path, Row& sums, const Row& product) {
  add_scaled(sums, product);
  if (path == MlpPath::layers) sums = round_row(sums);
}

/// Returns the pre-activations of the second (`layer` = 1) or third (`layer` = 2) layer.
Row compute_layer_sums(const FusedMlp& op, int layer, const Row& input) {
  Row sums = multiply_by_weight(input, layer == 1 ? op.second : op.third);
  Row bias = load_vector(op.bias[layer], static_cast<int>(sums.size()));
  if (op.path == MlpPath::layers) {
    // cuBLASLt's ReLU epilogue adds a bf16 bias to the unrounded product.
    Row& rounded_operand = layer == 1 && op.activation == Activation::relu ? bias : sums;
    rounded_operand = round_row(rounded_operand);
  }
  add_scaled(sums, bias);
  return sums;
}

/// The intermediate values of one row's forward pass through an MLP.
struct ForwardTrace {
  ForwardTrace(const FusedMlp& op, int row) {
    const bool is_layered = op.path == MlpPath::layers;
    Row sums(op.width());
    for (int index = 0; index < op.input_count; ++index)
      add_product(op.path, sums, multiply_by_weight(load_row(op.inputs[index], row), op.first[index]));
    add_scaled(sums, load_vector(op.bias[0], op.width()));
    for (int index = 0; index < op.gather_count; ++index)
      add_scaled(sums, load_row(op.gathered[index], op.gather_index[index][row]));
    for (int layer = 0; layer < 2; ++layer) {
      for (const double sum : is_layered ? round_row(sums) : sums) {
        const double derivative = kernels::activation_derivative(op.activation, static_cast<float>(sum));
        hidden[layer].push_back(round_to_bf16(kernels::activate(op.activation, static_cast<float>(sum))));
        activation_derivatives[layer].push_back(is_layered ? derivative : round_to_bf16(derivative));
      }
      sums = compute_layer_sums(op, layer + 1, hidden[layer]);
    }
    update = sums;
    if (!op.has_norm()) return;
    add_scaled(sums, Row(sums.size(), compute_mean(sums)), -1);
    inverse_std = 1 / std::sqrt(compute_mean(multiply_elementwise(sums, sums)) + kNormEpsilon);
    normalised = multiply_elementwise(sums, Row(sums.size(), inverse_std));
    update = multiply_elementwise(normalised, load_vector(op.gain, op.third.cols));
    add_scaled(update, load_vector(op.shift, op.third.cols));
  }

  std::array<Row, 2> hidden;
  std::array<Row, 2> activation_derivatives;
  Row normalised;
  double inverse_std = 0;
  Row update;
};

class UnpackedWeights final : public PackedWeights {
 public:
  UnpackedWeights(Matrix values, std::span<const WeightMatrixLayout> matrices)
      : values_(values), matrices_(matrices.begin(), matrices.end()) {}

  const void* packed_data(size_t matrix) const override { return values_.row(0) + matrices_[matrix].offset; }
  void refresh() override {}
  void update(const kernels::AdamUpdate& step) override {
    for (int index = 0; !step.is_skipped() && index < values_.rows * values_.cols; ++index)
      step.apply(index / values_.cols, index % values_.cols);
  }

 private:
  Matrix values_;
  std::vector<WeightMatrixLayout> matrices_;
};

class RoundingBackend final : public CpuBackend {
 public:
  explicit RoundingBackend(const Backend& device) : CpuBackend(1), device_(device) {}

  std::optional<FusedTraits> get_fused_traits(const MlpShape& shape) const override {
    std::optional<FusedTraits> traits = device_.get_fused_traits(shape);
    if (!traits) return traits;
    traits->defers_weight_gradients = true;
    traits->partial_gradients = {2 * shape.outputs, 1};
    // Both tile paths round identically.
    if (traits->path == MlpPath::pipelined_tiles) traits->path = MlpPath::tiles;
    traits->projects_output = false;
    return traits;
  }

  std::unique_ptr<PackedWeights> pack(Matrix values, std::span<const WeightMatrixLayout> matrices) override {
    return std::make_unique<UnpackedWeights>(values, matrices);
  }

  void project(const Projection& op) override {
    for (int row = 0; row < op.source.rows; ++row) {
      for (int index = 0; index < op.count; ++index)
        store_row(op.projected[index], row, multiply_by_weight(load_row(op.source, row), op.weights[index]));
    }
  }

  void project_backward(const ProjectionBackward& pass) override {
    const auto& [target, accumulate] = pass.source_gradient;
    for (int row = 0; row < pass.op.source.rows; ++row) {
      Row gradient = accumulate ? load_row(target, row) : Row(pass.op.source.cols);
      for (int index = 0; index < pass.op.count; ++index) {
        const Segments& segments = pass.segments[index];
        Row sum(pass.delta.cols);
        for (int edge = segments.offsets[row]; edge < segments.offsets[row + 1]; ++edge)
          add_scaled(sum, load_row(pass.delta, segments.get_row_index(edge)));
        store_row(pass.op.projected[index], row, sum);
        add_product(pass.op.path, gradient, multiply_by_weight(round_row(sum), pass.op.weights[index], true));
      }
      store_row(target, row, gradient);
    }
  }

  void mlp_forward(const MlpForward& pass) override {
    const FusedMlp& op = pass.op;
    std::vector<Row> sums(pass.summed.rows, Row(op.third.cols));
    for (int row = 0; row < op.rows; ++row) {
      const Row update = ForwardTrace(op, row).update;
      Row output = update;
      if (op.residual) add_scaled(output, load_row(op.inputs[0], row));
      store_row(pass.output, row, output);
      if (!pass.summed) continue;
      const int segment = op.segments.row_to_segment[row];
      add_scaled(sums[segment], round_row(op.sum_includes_residual ? output : update),
                 compute_reduction_scale(op.reduction, op.segments, segment));
    }
    for (int segment = 0; segment < pass.summed.rows; ++segment) store_row(pass.summed, segment, sums[segment]);
  }

  void mlp_backward(const MlpBackward& pass) override {
    std::array<Row, 2> norm_sums{Row(pass.op.third.cols), Row(pass.op.third.cols)};
    for (int row = 0; row < pass.op.rows; ++row) backpropagate_row(pass, row, norm_sums);
    Row partials = norm_sums[0];
    partials.insert(partials.end(), norm_sums[1].begin(), norm_sums[1].end());
    store_row(pass.partial_gradients, 0, partials);
  }

  void accumulate_weight_gradients(std::span<const GradientJob> jobs,
                                   std::span<const PartialGradients> partials) override {
    for (const auto& [op, values] : partials) {
      for (int col = 0; op.has_norm() && col < op.third.cols; ++col) {
        op.gain.gradient[col] += values(0, col);
        op.shift.gradient[col] += values(0, op.third.cols + col);
      }
    }
    for (const GradientJob& job : jobs) {
      for (int col = 0; col < job.delta.cols; ++col) {
        Row sums(job.input.cols);
        double bias = 0;
        for (int row = 0; row < job.delta.rows; ++row) {
          const double delta = job.delta.get(row, col);
          for (int input_col = 0; input_col < job.input.cols; ++input_col)
            sums[input_col] += job.input.get(row, input_col) * delta;
          bias += delta;
        }
        for (int input_col = 0; input_col < job.input.cols; ++input_col)
          job.weight_gradient[input_col * job.delta.cols + col] += static_cast<float>(sums[input_col]);
        if (job.bias_gradient != nullptr) job.bias_gradient[col] += static_cast<float>(bias);
      }
    }
  }

 private:
  static void backpropagate_row(const MlpBackward& pass, int row, std::array<Row, 2>& norm_sums) {
    const FusedMlp& op = pass.op;
    const ForwardTrace trace(op, row);
    const Row output_gradient = pass.output_gradient ? load_row(pass.output_gradient, row) : Row(op.third.cols);
    Row gradient = output_gradient;
    if (pass.summed_gradient) {
      const int segment = op.segments.row_to_segment[row];
      add_scaled(gradient, load_row(pass.summed_gradient, segment),
                 compute_reduction_scale(op.reduction, op.segments, segment));
    }
    Row delta = gradient = round_row(gradient);
    if (op.has_norm()) {
      add_scaled(norm_sums[0], multiply_elementwise(gradient, trace.normalised));
      add_scaled(norm_sums[1], gradient);
      delta = multiply_elementwise(gradient, load_vector(op.gain, op.third.cols));
      const double normalised_projection = compute_mean(multiply_elementwise(delta, trace.normalised));
      add_scaled(delta, Row(delta.size(), compute_mean(delta)), -1);
      add_scaled(delta, trace.normalised, -normalised_projection);
      delta = round_row(multiply_elementwise(delta, Row(delta.size(), trace.inverse_std)));
    }
    store_row(pass.deltas[2], row, delta);
    for (int layer = 1; layer >= 0; --layer) {
      Row hidden_gradient(op.width());
      add_product(op.path, hidden_gradient, multiply_by_weight(delta, layer == 0 ? op.second : op.third, true));
      delta = round_row(multiply_elementwise(hidden_gradient, trace.activation_derivatives[layer]));
      store_row(pass.deltas[layer], row, delta);
      store_row(pass.hidden[layer], row, trace.hidden[layer]);
    }
    for (int index = 0; index < op.input_count; ++index) {
      const auto& [target, accumulate] = pass.input_gradients[index];
      Row sums = accumulate ? load_row(target, row) : Row(op.first[index].rows);
      if (index == 0 && op.residual) add_product(op.path, sums, op.sum_includes_residual ? gradient : output_gradient);
      add_scaled(sums, multiply_by_weight(delta, op.first[index], true));
      store_row(target, row, sums);
    }
  }

  const Backend& device_;
};

}  // namespace

std::unique_ptr<Backend> make_rounding_backend(const Backend& device) {
  return std::make_unique<RoundingBackend>(device);
}

}  // namespace gnnengine::verify
