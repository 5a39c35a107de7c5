// The tape's primitive operations, shared by all backends. kernels.hpp defines their calling conventions.
#pragma once

#include <array>
#include <cmath>

#include "core/base/matrix.hpp"

namespace gnnengine::kernels {

template <class T>
struct Pair {
  T first;
  T second;

  GNN_PORTABLE friend Pair operator+(Pair a, Pair b) { return {a.first + b.first, a.second + b.second}; }
};

GNN_PORTABLE float sigmoid(float x) { return 1.0F / (1.0F + expf(-x)); }

GNN_PORTABLE float activate(Activation activation, float x) {
  if (activation == Activation::silu) return x * sigmoid(x);
  return x < 0.0F ? 0.0F : x;
}

GNN_PORTABLE float activation_derivative(Activation activation, float x) {
  if (activation == Activation::relu) return x > 0.0F ? 1.0F : 0.0F;
  const float gate = sigmoid(x);
  return gate * (1.0F + x * (1.0F - gate));
}

/// Copies a few values to the device as kernel arguments, which needs neither pinned memory nor synchronisation.
struct StoreWords {
  static constexpr int kCapacity = 128;
  uint32_t* destination;
  std::array<uint32_t, kCapacity> words;

  GNN_PORTABLE void operator()(int /*row*/, int col) const { destination[col] = words[col]; }
};

/// Copies or accumulates `in` into `out`, converting the layout. Launched over the stride of `out` to zero its padding.
struct Convert {
  Matrix in;
  Destination out;

  GNN_PORTABLE void operator()(int row, int col) const { out.store(row, col, col < in.cols ? in.get(row, col) : 0.0F); }
};

struct Add {
  Matrix a;
  Matrix b;  ///< A stride of 0 broadcasts one row.
  Matrix out;

  GNN_PORTABLE void operator()(int row, int col) const { out(row, col) = a(row, col) + b(row, col); }
};

/// Copies to each row of `out` the row of `in` for its segment. With Reduction::mean, it is the transpose of a segment
/// mean.
struct Gather {
  Matrix in;
  Segments segments;
  Reduction reduction;
  Destination out;

  GNN_PORTABLE void operator()(int row, int col) const {
    const int segment = segments.row_to_segment[row];
    out.store_f32(row, col, in(segment, col) * compute_reduction_scale(reduction, segments, segment));
  }
};

struct SegmentSum {
  Matrix in;
  Segments segments;
  Reduction reduction;
  Destination out;

  GNN_PORTABLE void operator()(int segment, int col) const {
    float sum = 0.0F;
    for (int position = segments.offsets[segment]; position < segments.offsets[segment + 1]; ++position) {
      sum += in(segments.get_row_index(position), col);
    }
    out.store_f32(segment, col, sum * compute_reduction_scale(reduction, segments, segment));
  }
};

struct Activate {
  Activation activation;
  Matrix in;
  Matrix out;

  GNN_PORTABLE void operator()(int row, int col) const { out(row, col) = activate(activation, in(row, col)); }
};

struct ActivateGradient {
  Activation activation;
  Matrix in;
  Matrix out_gradient;
  Destination in_gradient;

  GNN_PORTABLE void operator()(int row, int col) const {
    in_gradient.store_f32(row, col, out_gradient(row, col) * activation_derivative(activation, in(row, col)));
  }
};

/// The input of LayerNorm. `moments` holds each row's mean and inverse standard deviation.
struct NormInput {
  Matrix rows;
  Matrix moments;

  GNN_PORTABLE float get_normalised(int row, int col) const {
    return (rows(row, col) - moments(row, 0)) * moments(row, 1);
  }
};

/// Computes `in.moments`. Values are shifted by the row's first entry to avoid cancellation in the variance when the
/// mean is large.
struct NormMoments {
  NormInput in;

  GNN_PORTABLE Pair<float> term(int row, int col) const {
    const float offset = in.rows(row, col) - in.rows(row, 0);
    return {offset, offset * offset};
  }
  GNN_PORTABLE void finish(int row, Pair<float> sums) const {
    const auto col_count = static_cast<float>(in.rows.cols);
    const float mean = sums.first / col_count;
    in.moments(row, 0) = in.rows(row, 0) + mean;
    in.moments(row, 1) = 1.0F / sqrtf(fabsf(sums.second / col_count - mean * mean) + kNormEpsilon);
  }
};

struct Normalise {
  NormInput in;
  const float* gain;
  const float* shift;
  Matrix out;

  GNN_PORTABLE void operator()(int row, int col) const {
    out(row, col) = in.get_normalised(row, col) * gain[col] + shift[col];
  }
};

struct NormGradientMeans {
  NormInput in;
  const float* gain;
  Matrix out_gradient;
  Matrix means;

  GNN_PORTABLE Pair<float> term(int row, int col) const {
    const float gradient = out_gradient(row, col) * gain[col];
    return {gradient, gradient * in.get_normalised(row, col)};
  }
  GNN_PORTABLE void finish(int row, Pair<float> sums) const {
    means(row, 0) = sums.first / static_cast<float>(in.rows.cols);
    means(row, 1) = sums.second / static_cast<float>(in.rows.cols);
  }
};

struct NormGradient {
  NormGradientMeans row_means;
  Destination in_gradient;

  GNN_PORTABLE void operator()(int row, int col) const {
    const float centred = row_means.term(row, col).first - row_means.means(row, 0) -
                          row_means.in.get_normalised(row, col) * row_means.means(row, 1);
    in_gradient.store_f32(row, col, centred * row_means.in.moments(row, 1));
  }
};

struct BiasGradient {
  Matrix out_gradient;

  GNN_PORTABLE float term(int row, int col) const { return out_gradient(row, col); }
};

struct GainGradient {
  NormInput in;
  Matrix out_gradient;

  GNN_PORTABLE float term(int row, int col) const { return out_gradient(row, col) * in.get_normalised(row, col); }
};

/// Sums the weighted squared error and the weights. Entries with zero weight are ignored, even if non-finite.
struct SquaredError {
  Matrix prediction;
  Matrix target;  ///< Treated as zero if absent.
  Matrix weights;

  GNN_PORTABLE float compute_difference(int row, int col) const {
    return weights(row, col) != 0.0F ? prediction(row, col) - (target ? target(row, col) : 0.0F) : 0.0F;
  }
  GNN_PORTABLE Pair<double> term(int row, int col) const {
    const float error = compute_difference(row, col);
    return {weights(row, col) * error * error, weights(row, col)};
  }
};

GNN_PORTABLE double compute_weighted_mean(const Pair<double>& totals) {
  return totals.second > 0 ? totals.first / totals.second : 0;
}

struct SquaredErrorGradient {
  SquaredError error;
  const Pair<double>* totals;
  float loss_weight;
  Destination gradient;

  GNN_PORTABLE void operator()(int row, int col) const {
    const auto weight_sum = static_cast<float>(totals->second);
    gradient.store_f32(row, col,
                       weight_sum > 0.0F ? 2.0F * loss_weight * error.weights(row, col) *
                                               error.compute_difference(row, col) / weight_sum
                                         : 0.0F);
  }
};

/// The numerator and the denominator of a weighted mean.
struct WeightedValues {
  Matrix values;
  Matrix weights;

  GNN_PORTABLE Pair<double> term(int row, int col) const {
    return {weights(row, col) != 0.0F ? weights(row, col) * values(row, col) : 0.0F, weights(row, col)};
  }
};

struct WeightedMeanGradient {
  Matrix weights;
  const Pair<double>* totals;
  float loss_weight;
  Destination gradient;

  GNN_PORTABLE void operator()(int row, int col) const {
    const auto weight_sum = static_cast<float>(totals->second);
    gradient.store_f32(row, col, weight_sum > 0.0F ? loss_weight * weights(row, col) / weight_sum : 0.0F);
  }
};

}  // namespace gnnengine::kernels
