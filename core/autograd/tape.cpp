#include "core/autograd/tape.hpp"

#include <ranges>

// Steps outlive the tape, so they capture the program and copies of values, never `this`.

namespace gnnengine {

template <class KernelFactory>
void Tape::add_column_sum_step(std::vector<Tensor> reads, Tensor shape_source, Parameter parameter,
                               KernelFactory make_kernel) {
  float* sums = parameters_.gradient(parameter).row(0);
  program_.add({std::move(reads), {}, [&p = program_, shape_source, sums, make_kernel] {
                  p.backend().add_column_sums(p[shape_source].rows, p[shape_source].cols, make_kernel(p), sums);
                }});
}

void Tape::add_bias_gradient_step(Tensor gradient, Parameter bias) {
  add_column_sum_step({gradient}, gradient, bias, [=](const Program& p) { return kernels::BiasGradient{p[gradient]}; });
}

void Tape::add_zero_step(Tensor x) {
  program_.add({{}, {x}, [x, &p = program_] {
                  if (p[x].rows > 0) p.backend().zero(p[x].data, sizeof(float) * p[x].rows * p[x].cols);
                }});
}

void Tape::on_backward(Tensor out, std::function<void(Tensor)> propagate, Derivative derivative) {
  mark_differentiable(out);
  backward_steps_.emplace_back([this, out, derivative, propagate = std::move(propagate)] {
    const Tensor gradient = find_gradient(out);
    if (!gradient) return;
    require(derivative == Derivative::exact || !is_vector_jacobian_product_,
            "backward: an output depends on an operation whose backward rule is a surrogate, not its true derivative");
    propagate(gradient);
  });
}

Tape::GradientTarget Tape::get_gradient_target(Tensor x) {
  if (!is_differentiable(x)) return {};
  Tensor& gradient = gradients_[x.id];
  if (gradient) return {gradient, true};
  gradient = program_.create_temporary_like(x);
  return {gradient, false};
}

void Tape::copy(Tensor source, GradientTarget destination) {
  add_elementwise_step({source}, destination.tensor,
                       [=](const Program& p) { return kernels::Convert{p[source], destination.resolve(p)}; });
}

void Tape::differentiate(Tensor input, float* gradient) {
  mark_differentiable(input);
  backward_steps_.emplace_back([=, this] {
    if (const Tensor input_gradient = find_gradient(input)) return copy_out(input_gradient, gradient);
    add_zero_step(program_.wrap_external(gradient, program_.extent(input), cols(input)));
  });
}

void Tape::copy_out(Tensor x, float* destination) {
  copy(x, {program_.wrap_external(destination, program_.extent(x), cols(x))});
}

void Tape::check_same_shape(const char* operation, Tensor a, Tensor b) const {
  require(cols(a) == cols(b) && &program_.extent(a) == &program_.extent(b),
          "{}: extent or shape mismatch: the operands are {} x {} and {} x {}", operation, program_[a].rows, cols(a),
          program_[b].rows, cols(b));
}

void Tape::check_index_rows(const char* operation, Tensor x, const IndexMap& index) const {
  require(&program_.extent(x) == index.rows, "{}: index.rows is not the extent of x ({} rows)", operation,
          program_[x].rows);
}

Tensor Tape::convert(Tensor x, Layout layout) {
  const Matrix matrix = program_[x];
  if (matrix.type == layout.type && matrix.stride == round_up(matrix.cols, layout.column_multiple)) return x;
  Tensor& out = conversions_[{x.id, layout.type, layout.column_multiple}];
  if (out) return out;
  out = program_.create_temporary(program_.extent(x), matrix.cols, layout);
  copy(x, {out});
  if (is_differentiable(x)) on_backward(out, [this, x](Tensor gradient) { copy(gradient, get_gradient_target(x)); });
  return out;
}

Layout Tape::get_input_layout(int width) const {
  const auto traits = program_.backend().get_fused_traits({width, width});
  return traits && options_.fuse ? traits->layout : Layout{};
}

Tensor Tape::matmul(Tensor x, Parameter weight) {
  const Matrix w = parameters_.value(weight);
  require(cols(x) == w.rows, "matmul: shape mismatch: x has {} columns, but parameter '{}' has {} rows", cols(x),
          parameters_.spec(weight).name, w.rows);
  x = dense(x);
  const Tensor out = program_.create_temporary(program_.extent(x), w.cols);
  program_.add({{x}, {out}, [=, &p = program_] { p.backend().multiply({p[x], w, {p[out]}}); }});
  on_backward(out, [=, this](Tensor gradient) {
    const Destination w_gradient{parameters_.gradient(weight), true};
    const GradientTarget x_gradient = get_gradient_target(x);
    program_.add({{x, gradient}, {x_gradient.tensor}, [=, &p = program_] {
                    p.backend().multiply({p[x], p[gradient], w_gradient, true, false});
                    if (x_gradient.tensor) p.backend().multiply({p[gradient], w, x_gradient.resolve(p), false, true});
                  }});
  });
  return out;
}

Tensor Tape::add(Tensor a, Tensor b) {
  check_same_shape("add", a, b);
  a = dense(a);
  b = dense(b);
  const Tensor out = program_.create_temporary_like(a);
  add_elementwise_step({a, b}, out, [=](const Program& p) { return kernels::Add{p[a], p[b], p[out]}; });
  on_backward(out, [=, this](Tensor gradient) {
    for (const Tensor term : {a, b}) copy(gradient, get_gradient_target(term));
  });
  return out;
}

Tensor Tape::add_bias(Tensor x, Parameter bias) {
  Matrix broadcast_bias = parameters_.value(bias);
  require(cols(x) == broadcast_bias.cols, "add_bias: shape mismatch: x has {} columns, but bias has {}", cols(x),
          broadcast_bias.cols);
  broadcast_bias.stride = 0;
  x = dense(x);
  const Tensor out = program_.create_temporary_like(x);
  add_elementwise_step({x}, out, [=](const Program& p) { return kernels::Add{p[x], broadcast_bias, p[out]}; });
  on_backward(out, [=, this](Tensor gradient) {
    add_bias_gradient_step(gradient, bias);
    copy(gradient, get_gradient_target(x));
  });
  return out;
}

Tensor Tape::activate(Tensor x, Activation activation) {
  x = dense(x);
  const Tensor out = program_.create_temporary_like(x);
  add_elementwise_step({x}, out, [=](const Program& p) { return kernels::Activate{activation, p[x], p[out]}; });
  on_backward(out, [=, this](Tensor gradient) {
    const GradientTarget x_gradient = get_gradient_target(x);
    add_elementwise_step({x, gradient}, x_gradient.tensor, [=](const Program& p) {
      return kernels::ActivateGradient{activation, p[x], p[gradient], x_gradient.resolve(p)};
    });
  });
  return out;
}

Tensor Tape::layer_norm(Tensor x, Parameter gain, Parameter shift) {
  require(cols(x) == parameters_.spec(gain).cols && cols(x) == parameters_.spec(shift).cols,
          "layer_norm: shape mismatch: x has {} columns, gain has {} and shift has {}", cols(x),
          parameters_.spec(gain).cols, parameters_.spec(shift).cols);
  x = dense(x);
  const float* gains = parameters_.vector(gain).values;
  const float* shifts = parameters_.vector(shift).values;
  const Tensor moments = program_.create_temporary(program_.extent(x), 2);
  const Tensor out = program_.create_temporary_like(x);
  const auto make_norm_input = [=](const Program& p) { return kernels::NormInput{p[x], p[moments]}; };
  program_.add({{x}, {moments}, [=, &p = program_] {
                  p.backend().sum_rows(p[x].rows, p[x].cols, kernels::NormMoments{make_norm_input(p)});
                }});
  add_elementwise_step({x, moments}, out,
                       [=](const Program& p) { return kernels::Normalise{make_norm_input(p), gains, shifts, p[out]}; });

  on_backward(out, [=, this](Tensor gradient) {
    add_bias_gradient_step(gradient, shift);
    add_column_sum_step({x, moments, gradient}, x, gain,
                        [=](const Program& p) { return kernels::GainGradient{make_norm_input(p), p[gradient]}; });
    const Tensor means = program_.create_temporary_like(moments);
    const auto make_means_kernel = [=](const Program& p) {
      return kernels::NormGradientMeans{make_norm_input(p), gains, p[gradient], p[means]};
    };
    program_.add({{x, moments, gradient}, {means}, [=, &p = program_] {
                    p.backend().sum_rows(p[x].rows, p[x].cols, make_means_kernel(p));
                  }});
    const GradientTarget x_gradient = get_gradient_target(x);
    add_elementwise_step({x, moments, gradient, means}, x_gradient.tensor, [=](const Program& p) {
      return kernels::NormGradient{make_means_kernel(p), x_gradient.resolve(p)};
    });
  });
  return out;
}

Tensor Tape::gather(Tensor x, const IndexMap& index) {
  require(&program_.extent(x) == index.targets, "gather: index.targets is not the extent of x ({} rows)",
          program_[x].rows);
  x = dense(x);
  const Segments segments = index.segments;
  const Tensor out = program_.create_temporary(*index.rows, cols(x));
  add_elementwise_step({x}, out,
                       [=](const Program& p) { return kernels::Gather{p[x], segments, Reduction::sum, {p[out]}}; });
  on_backward(out, [=, this](Tensor gradient) {
    const GradientTarget x_gradient = get_gradient_target(x);
    add_elementwise_step({gradient}, x_gradient.tensor, [=](const Program& p) {
      return kernels::SegmentSum{p[gradient], segments, Reduction::sum, x_gradient.resolve(p)};
    });
  });
  return out;
}

Tensor Tape::segment_sum(Tensor x, const IndexMap& index, Reduction reduction) {
  check_index_rows("segment_sum", x, index);
  x = dense(x);
  const Segments segments = index.segments;
  const Tensor out = program_.create_temporary(*index.targets, cols(x));
  add_elementwise_step({x}, out,
                       [=](const Program& p) { return kernels::SegmentSum{p[x], segments, reduction, {p[out]}}; });
  on_backward(out, [=, this](Tensor gradient) {
    const GradientTarget x_gradient = get_gradient_target(x);
    add_elementwise_step({gradient}, x_gradient.tensor, [=](const Program& p) {
      return kernels::Gather{p[gradient], segments, reduction, x_gradient.resolve(p)};
    });
  });
  return out;
}

void Tape::mean_squared_error(Tensor prediction, Tensor target, Tensor weights, kernels::Pair<double>* totals,
                              float loss_weight) {
  for (const Tensor other : {target ? target : weights, weights}) {
    require(cols(other) == cols(prediction) && &program_.extent(other) == &program_.extent(prediction),
            "mean_squared_error: extent or shape mismatch: prediction is {} x {}, but target or weights is {} x {}",
            program_[prediction].rows, cols(prediction), program_[other].rows, cols(other));
  }
  const Tensor x = dense(prediction);
  const auto make_error_kernel = [=](const Program& p) { return kernels::SquaredError{p[x], p[target], p[weights]}; };
  program_.add({{x, target, weights}, {}, [=, &p = program_] {
                  p.backend().reduce_sum(p[x].rows, p[x].cols, make_error_kernel(p), totals);
                }});
  backward_steps_.emplace_back([=, this] {
    if (is_vector_jacobian_product_) return;
    const GradientTarget x_gradient = get_gradient_target(x);
    add_elementwise_step({x, target, weights}, x_gradient.tensor, [=](const Program& p) {
      return kernels::SquaredErrorGradient{make_error_kernel(p), totals, loss_weight, x_gradient.resolve(p)};
    });
  });
}

void Tape::weighted_mean(Tensor values, Tensor weights, kernels::Pair<double>* totals, float loss_weight) {
  check_same_shape("weighted_mean", values, weights);
  const Tensor x = dense(values);
  program_.add({{x, weights}, {}, [=, &p = program_] {
                  p.backend().reduce_sum(p[x].rows, p[x].cols, kernels::WeightedValues{p[x], p[weights]}, totals);
                }});
  backward_steps_.emplace_back([=, this] {
    if (is_vector_jacobian_product_) return;
    const GradientTarget x_gradient = get_gradient_target(x);
    add_elementwise_step({weights}, x_gradient.tensor, [=](const Program& p) {
      return kernels::WeightedMeanGradient{p[weights], totals, loss_weight, x_gradient.resolve(p)};
    });
  });
}

void Tape::backward(std::span<const Tensor> outputs, std::span<const Tensor> cotangents) {
  require(outputs.size() == cotangents.size(), "backward: {} outputs do not match {} cotangents", outputs.size(),
          cotangents.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    require(is_differentiable(outputs[index]), "backward: outputs[{}] is not differentiable", index);
    require(static_cast<bool>(cotangents[index]), "backward: cotangents[{}] is absent", index);
    check_same_shape("backward", outputs[index], cotangents[index]);
    copy(cotangents[index], get_gradient_target(outputs[index]));
  }
  is_vector_jacobian_product_ = true;
  backward();
}

void Tape::backward() {
  program_.add({{}, {}, [&parameters = parameters_] { parameters.zero_gradients(); }});
  for (const auto& step : std::views::reverse(backward_steps_)) step();
  rematerializers_.clear();
  projection_producers_.clear();
  backward_steps_.clear();
  flush_weight_gradients();
}

}  // namespace gnnengine
