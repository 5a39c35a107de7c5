#include "cuda/kernels/layered_mlp.cuh"

#include "cuda/kernels/row_kernels.cuh"

namespace gnnengine::gpu {
namespace {

/// Extends `cols` to the stride, so that a product writes the zero padding and all dimensions are tensor-core aligned.
Matrix include_padding(Matrix matrix) {
  matrix.cols = matrix.stride;
  return matrix;
}

/// Returns a view of a workspace matrix as contiguous rows of `cols` columns.
Matrix reshape_columns(Matrix matrix, int cols) {
  matrix.cols = cols;
  matrix.stride = round_up(cols, kColumnMultiple);
  return matrix;
}

}  // namespace

bool LayeredMlp::supports(const MlpShape& shape) { return shape.outputs <= kMaxOutputColumns; }

void LayeredMlp::multiply_by_weight(const Matrix& input, const Weight& weight, Destination out, bool transpose) const {
  out.matrix = include_padding(out.matrix);
  blas_.multiply({include_padding(input), get_row_major_weight(weight), out, false, transpose});
}

void LayeredMlp::add_weight_gradient(const Matrix& input, const Matrix& delta, const Weight& weight) const {
  blas_.multiply({input, delta, {dense(weight.gradient, weight.rows, weight.cols), true}, true, false});
}

void LayeredMlp::project(const Projection& op) const {
  for (int index = 0; index < op.count; ++index)
    multiply_by_weight(op.source, op.weights[index], {op.projected[index]});
}

void LayeredMlp::project_backward(const ProjectionBackward& pass) const {
  const Projection& op = pass.op;
  const Destination& target = pass.source_gradient;
  sum_segments(context_, pass);
  for (int index = 0; index < op.count; ++index) {
    add_weight_gradient(op.source, op.projected[index], op.weights[index]);
    multiply_by_weight(op.projected[index], op.weights[index], {target.matrix, target.accumulate || index > 0}, true);
  }
}

/// The backward pass needs ReLU's output, but SiLU's input. So SiLU's output is written to `temporary`.
LayeredMlp::HiddenLayers LayeredMlp::plan_saved_layers(const FusedMlp& op, const std::array<Matrix, 2>& saved,
                                                       const Matrix& temporary) {
  const bool is_relu = op.activation == Activation::relu;
  return {{{saved[0], is_relu ? saved[0] : temporary}, {saved[1], is_relu ? saved[1] : temporary}}};
}

void LayeredMlp::compute_hidden_layers(const FusedMlp& op, const HiddenLayers& layers, float* nan_markers) const {
  const auto& [first, second] = layers;
  const bool is_relu = op.activation == Activation::relu;
  auto* second_bias = reinterpret_cast<uint16_t*>(context_.scratch().data());
  for (int index = 0; index < op.input_count; ++index) {
    multiply_by_weight(op.inputs[index], op.first[index], {first.sums, index > 0});
  }
  activate_rows(context_, {first.sums, first.activated, op.bias[0].values, op.activation, op.gather_count, op.gathered,
                           op.gather_index, nan_markers, is_relu ? op.bias[1].values : nullptr, second_bias});
  if (is_relu && blas_.try_multiply_bias_relu(include_padding(first.activated), get_row_major_weight(op.second),
                                              second_bias, include_padding(second.activated))) {
    return;
  }
  multiply_by_weight(first.activated, op.second, {second.sums});
  activate_rows(context_, {second.sums, second.activated, op.bias[1].values, op.activation});
}

void LayeredMlp::mlp_forward(const MlpForward& pass) const {
  const FusedMlp& op = pass.op;
  if (pass.rematerializes) return finish_output(context_, pass, op.saved.normalised, nullptr);
  const auto& workspace = pass.workspace.matrices;
  const Matrix first = reshape_columns(workspace[0], op.width());
  const Matrix second = reshape_columns(workspace[1], op.width());
  const HiddenLayers layers = op.saved.hidden[0] ? plan_saved_layers(op, op.saved.hidden, second)
                                                 : HiddenLayers{{{first, first}, {second, second}}};
  // cuBLASLt's ReLU is not guaranteed to propagate NaN, so `nan_markers` records it for each row.
  float* nan_markers = op.activation == Activation::relu ? pass.workspace.column.row(0) : nullptr;
  compute_hidden_layers(op, layers, nan_markers);
  const Matrix product = op.saved.normalised ? op.saved.normalised : reshape_columns(workspace[0], op.third.cols);
  multiply_by_weight(layers[1].activated, op.third, {product});
  finish_output(context_, pass, product, nan_markers);
}

void LayeredMlp::mlp_backward(const MlpBackward& pass) const {
  const FusedMlp& op = pass.op;
  if (op.rows == 0) return;
  const auto& workspace = pass.workspace.matrices;
  const Matrix second_delta = reshape_columns(workspace[0], op.width());
  const Matrix third_delta = op.saved.normalised ? op.saved.normalised : reshape_columns(workspace[1], op.third.cols);
  std::array<Matrix, 2> saved = op.saved.hidden;
  if (!saved[0]) {
    saved = {reshape_columns(workspace[2], op.width()), reshape_columns(workspace[3], op.width())};
    const HiddenLayers layers = plan_saved_layers(op, saved, second_delta);
    compute_hidden_layers(op, layers, nullptr);
    if (op.has_norm()) multiply_by_weight(layers[1].activated, op.third, {third_delta});
  }

  ColumnSumList column_sums(context_);
  compute_output_delta(context_, pass, third_delta, column_sums);
  const auto propagate_delta = [&](int layer, const Weight& weight, const Matrix& output_delta,
                                   const Matrix& input_delta) {
    multiply_by_weight(output_delta, weight, {input_delta}, true);
    apply_activation_derivative(context_, op.activation, saved[layer], input_delta, op.bias[layer].gradient,
                                column_sums);
    add_weight_gradient(saved[layer], output_delta, weight);
  };
  propagate_delta(1, op.third, third_delta, second_delta);
  const Matrix first_delta = pass.deltas[0] ? pass.deltas[0] : saved[1];
  propagate_delta(0, op.second, second_delta, first_delta);
  for (int index = 0; index < op.input_count; ++index) {
    const auto& [target, accumulate] = pass.input_gradients[index];
    add_weight_gradient(op.inputs[index], first_delta, op.first[index]);
    multiply_by_weight(first_delta, op.first[index], {target, accumulate || (index == 0 && op.residual)}, true);
  }
  column_sums.reduce();
}

}  // namespace gnnengine::gpu
