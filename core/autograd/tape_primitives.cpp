// The tape's elementwise functions, column operations and reductions.
#include "core/autograd/tape.hpp"

// Steps outlive the tape, so they capture the program and copies of values, never `this`.

namespace gnnengine {
namespace {

/// The `count` columns of a dense tensor that start at `first`.
struct ColumnSlice {
  Tensor tensor;
  int first;
  int count;

  Matrix resolve(const Program& program) const {
    Matrix view = program[tensor];
    if (view) view.data = view.row(0) + first;
    view.cols = count;
    return view;
  }
};

void add_slice_read_step(Tape& tape, ColumnSlice source, Tape::GradientTarget destination) {
  tape.add_elementwise_step({source.tensor}, destination.tensor, [=](const Program& p) {
    return kernels::Convert{source.resolve(p), destination.resolve(p)};
  });
}

void add_slice_write_step(Program& program, Tensor source, ColumnSlice destination, bool accumulate) {
  program.add({{source}, {destination.tensor}, [=, &p = program] {
                 p.backend().for_each(p[source].rows, destination.count,
                                      kernels::Convert{p[source], {destination.resolve(p), accumulate}});
               }});
}

/// Writes the kernels::Factors product of `a` and `b` to `out`, summed over each row if `out` has fewer columns.
void add_product_step(Program& program, Tensor a, Tensor b, Tape::GradientTarget out) {
  if (!out.tensor) return;
  program.add({{a, b}, {out.tensor}, [=, &p = program] {
                 const kernels::Factors factors{p[a], p[b]};
                 const Destination destination = out.resolve(p);
                 if (destination.matrix.cols < p[a].cols) {
                   p.backend().sum_rows(p[a].rows, p[a].cols, kernels::RowSum{factors, destination});
                 } else {
                   p.backend().for_each(p[a].rows, destination.matrix.cols, kernels::Multiply{factors, destination});
                 }
               }});
}

/// Returns the map that converts a sum over `row_count` rows into the result of `reduction`.
kernels::ScalarMap make_reduction_map(Reduction reduction, int row_count) {
  return {.factor = reduction == Reduction::mean ? 1.0F / static_cast<float>(std::max(row_count, 1)) : 1.0F};
}

}  // namespace

Tensor Tape::record_scalar_map(Tensor x, const kernels::ScalarMap& map) {
  x = dense(x);
  const Tensor out = program_.create_temporary_like(x);
  add_elementwise_step({x}, out, [=](const Program& p) { return kernels::MapValues{map, p[x], {p[out]}}; });
  on_backward(out, [=, this](Tensor gradient) {
    const GradientTarget x_gradient = get_gradient_target(x);
    add_elementwise_step({x, gradient}, x_gradient.tensor, [=](const Program& p) {
      return kernels::MapGradient{map, p[x], p[gradient], x_gradient.resolve(p)};
    });
  });
  return out;
}

Tensor Tape::apply(Tensor x, UnaryFunction function) { return record_scalar_map(x, {.function = function}); }

Tensor Tape::scale(Tensor x, float factor, float offset) {
  return record_scalar_map(x, {.factor = factor, .offset = offset});
}

Tensor Tape::clamp(Tensor x, float min, float max) {
  require(min <= max, "clamp: min ({}) must not exceed max ({})", min, max);
  return record_scalar_map(x, {.min = min, .max = max});
}

Tensor Tape::subtract(Tensor a, Tensor b) {
  check_same_shape("subtract", a, b);
  return add(a, scale(b, -1));
}

Tensor Tape::multiply(Tensor a, Tensor b) {
  check_broadcastable("multiply", a, b);
  a = dense(a);
  b = dense(b);
  const Tensor out = program_.create_temporary(program_.extent(a), std::max(cols(a), cols(b)));
  add_product_step(program_, a, b, {out});
  on_backward(out, [=, this](Tensor gradient) {
    add_product_step(program_, gradient, b, get_gradient_target(a));
    add_product_step(program_, gradient, a, get_gradient_target(b));
  });
  return out;
}

Tensor Tape::divide(Tensor a, Tensor b) {
  check_broadcastable("divide", a, b);
  return multiply(a, apply(b, UnaryFunction::reciprocal));
}

void Tape::check_broadcastable(const char* operation, Tensor a, Tensor b) const {
  const bool is_broadcast = (cols(a) == 1 || cols(b) == 1) && &program_.extent(a) == &program_.extent(b);
  if (!is_broadcast) check_same_shape(operation, a, b);
}

Tensor Tape::slice_columns(Tensor x, int first, int count) {
  require(first >= 0 && count > 0 && count <= cols(x) - first,
          "slice_columns: first = {} and count = {} are not a non-empty range of the {} columns of x", first, count,
          cols(x));
  x = dense(x);
  const Tensor out = program_.create_temporary(program_.extent(x), count);
  add_slice_read_step(*this, {x, first, count}, {out});
  on_backward(out, [=, this](Tensor gradient) {
    const GradientTarget x_gradient = get_gradient_target(x);
    if (!x_gradient.tensor) return;
    if (!x_gradient.accumulate) add_zero_step(x_gradient.tensor);
    add_slice_write_step(program_, gradient, {x_gradient.tensor, first, count}, true);
  });
  return out;
}

Tensor Tape::concatenate(const std::vector<Tensor>& parts) {
  require(!parts.empty(), "concatenate: parts is empty");
  const Extent& rows = program_.extent(parts[0]);
  std::vector<int> offsets{0};
  for (const Tensor part : parts) {
    require(&program_.extent(part) == &rows, "concatenate: extent mismatch: parts[0] has {} rows, and parts[{}] has {}",
            rows.rows, offsets.size() - 1, program_[part].rows);
    offsets.push_back(offsets.back() + cols(part));
  }
  const Tensor out = program_.create_temporary(rows, offsets.back());
  for (size_t index = 0; index < parts.size(); ++index) {
    add_slice_write_step(program_, parts[index], {out, offsets[index], cols(parts[index])}, false);
  }
  on_backward(out, [=, this](Tensor gradient) {
    for (size_t index = 0; index < parts.size(); ++index) {
      add_slice_read_step(*this, {gradient, offsets[index], cols(parts[index])}, get_gradient_target(parts[index]));
    }
  });
  return out;
}

Tensor Tape::row_sum(Tensor x) {
  x = dense(x);
  const Tensor out = program_.create_temporary(program_.extent(x), 1);
  add_product_step(program_, x, {}, {out});
  on_backward(out, [=, this](Tensor gradient) { add_product_step(program_, gradient, {}, get_gradient_target(x)); });
  return out;
}

Tensor Tape::column_sum(Tensor x, Reduction reduction) {
  x = dense(x);
  const Tensor out = program_.create_temporary(program_.get_fixed_extent(1), cols(x));
  add_zero_step(out);
  program_.add({{x}, {out}, [=, &p = program_] {
                  p.backend().add_column_sums(p[x].rows, p[x].cols, kernels::BiasGradient{p[x]}, p[out].row(0));
                  p.backend().for_each(1, p[x].cols,
                                       kernels::MapValues{make_reduction_map(reduction, p[x].rows), p[out], {p[out]}});
                }});
  on_backward(out, [=, this](Tensor gradient) {
    const GradientTarget x_gradient = get_gradient_target(x);
    add_elementwise_step({gradient}, x_gradient.tensor, [=](const Program& p) {
      Matrix broadcast_gradient = p[gradient];
      broadcast_gradient.stride = 0;
      return kernels::MapValues{make_reduction_map(reduction, p[x].rows), broadcast_gradient, x_gradient.resolve(p)};
    });
  });
  return out;
}

template <class KernelFactory>
void Tape::add_segment_step(const IndexMap& index, std::vector<Tensor> reads, Tensor out, KernelFactory make_kernel) {
  if (!out) return;
  program_.add({std::move(reads), {out}, [&p = program_, segment_extent = index.targets, out, make_kernel] {
                  p.backend().for_each(segment_extent->rows, p[out].cols, make_kernel(p));
                }});
}

Tensor Tape::segment_max(Tensor x, const IndexMap& index) {
  check_index_rows("segment_max", x, index);
  x = dense(x);
  const Tensor out = program_.create_temporary(*index.targets, cols(x));
  const auto make_max_kernel = [=](const Program& p) { return kernels::SegmentMax{p[x], index.segments, p[out]}; };
  add_segment_step(index, {x}, out, make_max_kernel);
  on_backward(out, [=, this](Tensor gradient) {
    const GradientTarget x_gradient = get_gradient_target(x);
    add_segment_step(index, {x, out, gradient}, x_gradient.tensor, [=](const Program& p) {
      return kernels::SegmentMaxGradient{make_max_kernel(p), p[gradient], x_gradient.resolve(p)};
    });
  });
  return out;
}

Tensor Tape::segment_softmax(Tensor x, const IndexMap& index) {
  check_index_rows("segment_softmax", x, index);
  x = dense(x);
  const Tensor out = program_.create_temporary_like(x);
  add_segment_step(index, {x}, out,
                   [=](const Program& p) { return kernels::SegmentSoftmax{p[x], index.segments, p[out]}; });
  on_backward(out, [=, this](Tensor gradient) {
    const GradientTarget x_gradient = get_gradient_target(x);
    add_segment_step(index, {out, gradient}, x_gradient.tensor, [=](const Program& p) {
      return kernels::SegmentSoftmaxGradient{p[out], index.segments, p[gradient], x_gradient.resolve(p)};
    });
  });
  return out;
}

}  // namespace gnnengine
