// Kernels that transfer values between a host solver's arrays and a model's state.
#pragma once

#include "core/kernels/basic.hpp"

namespace gnnengine::kernels {

/// A view of consecutive columns of a row-major float or double array.
struct ColumnView {
  void* data;
  int stride;
  int first_col;
  bool is_double;
  const double* offsets = nullptr;  ///< Per column, the array's value minus the state's value. Null means zero.

  GNN_PORTABLE ptrdiff_t get_index(int row, int col) const {
    return static_cast<ptrdiff_t>(row) * stride + first_col + col;
  }
  GNN_PORTABLE double get_offset(int col) const { return offsets != nullptr ? offsets[col] : 0; }
  /// Returns the value minus its column offset, rounded like Frame::state.
  GNN_PORTABLE float get(int row, int col) const {
    const double value =
        is_double ? static_cast<double*>(data)[get_index(row, col)] : static_cast<float*>(data)[get_index(row, col)];
    return static_cast<float>(value - get_offset(col));
  }
  GNN_PORTABLE void set(int row, int col, double value) const {
    if (is_double) {
      static_cast<double*>(data)[get_index(row, col)] = value;
    } else {
      static_cast<float*>(data)[get_index(row, col)] = static_cast<float>(value);
    }
  }
};

/// Interpolation weights in CSR format: each target row is a weighted mean of source rows.
struct InterpolationRows {
  const int* offsets;
  const int* sources;
  const double* weights;
};

/// Interpolates `source` to `target`. A target row without source rows is set to zero.
struct Interpolate {
  InterpolationRows interpolation;
  ColumnView source;
  ColumnView target;

  GNN_PORTABLE void operator()(int row, int col) const {
    double sum = 0;
    double weight_sum = 0;
    for (int entry = interpolation.offsets[row]; entry < interpolation.offsets[row + 1]; ++entry) {
      sum += interpolation.weights[entry] * source.get(interpolation.sources[entry], col);
      weight_sum += interpolation.weights[entry];
    }
    target.set(row, col, weight_sum > 0 ? static_cast<float>(sum / weight_sum) + target.get_offset(col) : 0);
  }
};

/// Counts the source values of an interpolation that are NaN or outside [`min_value`, `max_value`], and sums their row
/// indices.
struct CountOutOfRange {
  InterpolationRows interpolation;
  ColumnView source;
  float min_value;
  float max_value;

  GNN_PORTABLE Pair<double> term(int row, int col) const {
    Pair<double> totals{};
    for (int entry = interpolation.offsets[row]; entry < interpolation.offsets[row + 1]; ++entry) {
      const float value = source.get(interpolation.sources[entry], col);
      const bool is_in_range = value >= min_value && value <= max_value;
      if (!is_in_range) totals = totals + Pair<double>{1, static_cast<double>(interpolation.sources[entry])};
    }
    return totals;
  }
};

}  // namespace gnnengine::kernels
