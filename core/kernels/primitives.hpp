// The kernels of the tape's elementwise functions and reductions. All matrices are f32.
#pragma once

#include "core/kernels/basic.hpp"

namespace gnnengine {

enum class UnaryFunction : uint8_t { identity, exp, log, sqrt, reciprocal, tanh, sigmoid, square, abs };

}  // namespace gnnengine

namespace gnnengine::kernels {

/// Returns {f(x), f'(x)}. The derivative of abs at 0 is 0.
GNN_PORTABLE Pair<float> evaluate_with_derivative(UnaryFunction function, float x) {
  switch (function) {
    case UnaryFunction::identity:
      break;
    case UnaryFunction::exp: {
      const float y = expf(x);
      return {y, y};
    }
    case UnaryFunction::log:
      return {logf(x), 1.0F / x};
    case UnaryFunction::sqrt: {
      const float y = sqrtf(x);
      return {y, 0.5F / y};
    }
    case UnaryFunction::reciprocal: {
      const float y = 1.0F / x;
      return {y, -y * y};
    }
    case UnaryFunction::tanh: {
      const float y = tanhf(x);
      return {y, 1.0F - y * y};
    }
    case UnaryFunction::sigmoid: {
      const float y = sigmoid(x);
      return {y, y * (1.0F - y)};
    }
    case UnaryFunction::square:
      return {x * x, 2.0F * x};
    case UnaryFunction::abs:
      return {fabsf(x), x == 0.0F ? 0.0F : copysignf(1.0F, x)};
  }
  return {x, 1.0F};
}

/// clamp(factor * function(x) + offset, min, max). Propagates NaN.
struct ScalarMap {
  UnaryFunction function = UnaryFunction::identity;
  float factor = 1;
  float offset = 0;
  float min = -INFINITY;
  float max = INFINITY;

  /// Returns the value and the derivative.
  GNN_PORTABLE Pair<float> evaluate(float x) const {
    const Pair<float> inner = evaluate_with_derivative(function, x);
    const float value = factor * inner.first + offset;
    if (value < min) return {min, 0.0F};
    if (value > max) return {max, 0.0F};
    return {value, factor * inner.second};
  }
};

struct MapValues {
  ScalarMap map;
  Matrix in;  ///< A stride of 0 broadcasts one row.
  Destination out;

  GNN_PORTABLE void operator()(int row, int col) const { out.store_f32(row, col, map.evaluate(in(row, col)).first); }
};

/// A zero in `out_gradient` gives zero even if the derivative is not finite, as for sqrt on a padding row.
struct MapGradient {
  ScalarMap map;
  Matrix in;
  Matrix out_gradient;
  Destination in_gradient;

  GNN_PORTABLE void operator()(int row, int col) const {
    const float gradient = out_gradient(row, col);
    in_gradient.store_f32(row, col, gradient == 0.0F ? 0.0F : gradient * map.evaluate(in(row, col)).second);
  }
};

/// The elementwise product of two matrices, as an expression that other kernels evaluate.
struct Factors {
  Matrix a;  ///< Broadcast if it has one column.
  Matrix b;  ///< Broadcast if it has one column. Treated as 1 if absent.

  GNN_PORTABLE float compute_product(int row, int col) const {
    return a(row, a.cols == 1 ? 0 : col) * (b ? b(row, b.cols == 1 ? 0 : col) : 1.0F);
  }
};

struct Multiply {
  Factors factors;
  Destination out;

  GNN_PORTABLE void operator()(int row, int col) const { out.store_f32(row, col, factors.compute_product(row, col)); }
};

struct RowSum {
  Factors factors;
  Destination out;  ///< One column.

  GNN_PORTABLE Pair<float> term(int row, int col) const { return {factors.compute_product(row, col), 0.0F}; }
  GNN_PORTABLE void finish(int row, Pair<float> sums) const { out.store_f32(row, 0, sums.first); }
};

/// Calls `visit(row)` for each row of `segment`, in order.
template <class Visit>
GNN_PORTABLE void visit_segment_rows(const Segments& segments, int segment, Visit visit) {
  for (int position = segments.offsets[segment]; position < segments.offsets[segment + 1]; ++position) {
    visit(segments.get_row_index(position));
  }
}

/// Returns 0 for an empty segment. Propagates NaN.
GNN_PORTABLE float compute_segment_max(const Matrix& in, const Segments& segments, int segment, int col) {
  float max = segments.size(segment) > 0 ? -INFINITY : 0.0F;
  visit_segment_rows(segments, segment, [&](int row) {
    const float value = in(row, col);
    if (value > max || std::isnan(value)) max = value;
  });
  return max;
}

// The segment kernels are launched over segments. Each row belongs to one segment, so it is written once.

struct SegmentMax {
  Matrix in;
  Segments segments;
  Matrix out;

  GNN_PORTABLE void operator()(int segment, int col) const {
    out(segment, col) = compute_segment_max(in, segments, segment, col);
  }
};

struct SegmentMaxGradient {
  SegmentMax forward;
  Matrix out_gradient;
  Destination in_gradient;

  GNN_PORTABLE void operator()(int segment, int col) const {
    const auto get_indicator = [&](int row) { return forward.in(row, col) == forward.out(segment, col) ? 1.0F : 0.0F; };
    float tie_count = 0.0F;
    visit_segment_rows(forward.segments, segment, [&](int row) { tie_count += get_indicator(row); });
    visit_segment_rows(forward.segments, segment, [&](int row) {
      in_gradient.store_f32(row, col, get_indicator(row) * out_gradient(segment, col) / tie_count);
    });
  }
};

/// Subtracts the segment's maximum, so that no exponential overflows and their sum is at least 1.
struct SegmentSoftmax {
  Matrix in;
  Segments segments;
  Matrix out;

  GNN_PORTABLE void operator()(int segment, int col) const {
    const float max = compute_segment_max(in, segments, segment, col);
    float sum = 0.0F;
    visit_segment_rows(segments, segment, [&](int row) {
      out(row, col) = expf(in(row, col) - max);
      sum += out(row, col);
    });
    visit_segment_rows(segments, segment, [&](int row) { out(row, col) /= sum; });
  }
};

/// dx[i] = y[i] * (dy[i] - sum over the segment of y[j] * dy[j])
struct SegmentSoftmaxGradient {
  Matrix out;
  Segments segments;
  Matrix out_gradient;
  Destination in_gradient;

  GNN_PORTABLE void operator()(int segment, int col) const {
    float mean = 0.0F;
    visit_segment_rows(segments, segment, [&](int row) { mean += out(row, col) * out_gradient(row, col); });
    visit_segment_rows(segments, segment, [&](int row) {
      in_gradient.store_f32(row, col, out(row, col) * (out_gradient(row, col) - mean));
    });
  }
};

struct Iota {
  int* out;

  GNN_PORTABLE void operator()(int row, int /*col*/) const { out[row] = row; }
};

}  // namespace gnnengine::kernels
