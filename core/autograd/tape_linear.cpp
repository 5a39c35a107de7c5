// The linear layer, lowered to the projection kernels of a backend's fused MLP.
#include "core/autograd/tape.hpp"

namespace gnnengine {
namespace {

/// A Projection by one weight matrix whose matrices are unresolved tensors.
struct LinearCall {
  Tensor input;
  Weight weight;
  MlpPath path;

  Projection resolve(const Program& program, Tensor projected) const {
    return {.source = program[input], .count = 1, .weights = {weight}, .projected = {program[projected]}, .path = path};
  }
};

/// Adds the step of Backend::project_backward, with each row as its own segment. `sums` receives a copy of `gradient`.
void add_projection_backward_step(Program& program, const LinearCall& call, Tensor gradient, Tensor sums,
                                  Tape::GradientTarget input_gradient) {
  static_assert(sizeof(int) == sizeof(float), "an f32 tensor stores the indices");
  const Tensor indices = program.create_temporary(program.get_fixed_extent(program.extent(gradient).capacity + 1), 1);
  program.add({{call.input, gradient}, {indices, sums, input_gradient.tensor}, [=, &p = program] {
                 int* identity = p[indices].row<int>(0);
                 p.backend().for_each(p[gradient].rows + 1, 1, kernels::Iota{identity});
                 p.backend().project_backward(
                     {call.resolve(p, sums), p[gradient], {Segments{identity, identity}}, input_gradient.resolve(p)});
               }});
}

}  // namespace

Tensor Tape::linear(Tensor x, Parameter weight, Parameter bias) {
  const ParameterSpec& spec = parameters_.spec(weight);
  require(cols(x) == spec.rows, "linear: shape mismatch: x has {} columns, but parameter '{}' has {} rows", cols(x),
          spec.name, spec.rows);
  const int bias_cols = bias ? parameters_.spec(bias).cols : spec.cols;
  require(bias_cols == spec.cols, "linear: shape mismatch: parameter '{}' has {} columns, but bias has {}", spec.name,
          spec.cols, bias_cols);
  const auto supported_traits = program_.backend().get_fused_traits(
      {.width = spec.cols, .outputs = spec.cols, .max_source_cols = spec.rows, .gather_count = 1});
  if (!options_.fuse || !supported_traits) return bias ? add_bias(matmul(x, weight), bias) : matmul(x, weight);

  const FusedTraits traits = *supported_traits;
  const LinearCall call{convert(x, traits.layout), parameters_.weight(weight), traits.path};
  const Tensor out = program_.create_temporary(program_.extent(x), spec.cols, traits.layout);
  Matrix broadcast_bias = bias ? parameters_.value(bias) : Matrix{};
  broadcast_bias.stride = 0;
  program_.add({{call.input}, {out}, [=, &p = program_] {
                  p.backend().project(call.resolve(p, out));
                  if (!broadcast_bias) return;
                  p.backend().for_each(p[out].rows, p[out].cols, kernels::Convert{broadcast_bias, {p[out], true}});
                }});
  on_backward(out, [=, this](Tensor gradient) {
    const bool needs_sums = traits.defers_weight_gradients || traits.path == MlpPath::layers;
    add_projection_backward_step(program_, call, gradient, needs_sums ? program_.create_temporary_like(out) : Tensor{},
                                 get_gradient_target(call.input));
    if (traits.defers_weight_gradients) {
      float* bias_gradient = parameters_.vector(bias).gradient;
      program_.add({{call.input, gradient}, {}, [=, &p = program_] {
                      const GradientJob job{p[call.input], p[gradient], call.weight.gradient, bias_gradient};
                      p.backend().accumulate_weight_gradients({&job, 1}, {});
                    }});
    } else if (bias) {
      add_bias_gradient_step(program_[gradient].type == Type::f32 ? gradient : dense(gradient), bias);
    }
  });
  return out;
}

}  // namespace gnnengine
