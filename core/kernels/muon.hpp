// Muon kernels. The update of a weight matrix is its momentum, orthogonalised so that all singular values are near 1.
#pragma once

#include "core/kernels/adam.hpp"
#include "core/kernels/batched_product.hpp"

namespace gnnengine::kernels {

/// A weight matrix and its location in the scratch arrays, where it is transposed if necessary to have at least as many
/// rows as columns.
struct MuonMatrix {
  size_t offset;
  int rows;
  int cols;
  size_t scratch_offset;
  int first_row;  ///< Index among the rows of all matrices in the scratch arrays.

  GNN_PORTABLE int min_dimension() const { return rows < cols ? rows : cols; }
  GNN_PORTABLE int max_dimension() const { return rows < cols ? cols : rows; }
  GNN_PORTABLE int stride() const { return round_up(min_dimension(), int{kBatchedDimensionMultiple}); }
  GNN_PORTABLE int padded_rows() const { return round_up(max_dimension(), int{kBatchedDimensionMultiple}); }
  GNN_PORTABLE size_t get_parameter_index(int row, int col) const {
    return offset + (rows < cols ? static_cast<size_t>(col) * cols + row : static_cast<size_t>(row) * cols + col);
  }
};

/// One row of one matrix.
struct MuonRow : MuonMatrix {
  int row;

  /// Returns this row of the scratch array `values` as a single-row matrix.
  GNN_PORTABLE Matrix select_row(Matrix values) const {
    values.data = static_cast<std::byte*>(values.data) +
                  (scratch_offset + static_cast<size_t>(row) * stride()) * get_type_size(values.type);
    return values;
  }
};

struct MuonRows {
  const MuonMatrix* matrices;
  const int* row_to_matrix;

  GNN_PORTABLE MuonRow operator[](int global_row) const {
    const MuonMatrix& matrix = matrices[row_to_matrix[global_row]];
    return {matrix, global_row - matrix.first_row};
  }
};

struct MuonGradients {
  static constexpr float kMomentum = 0.95F;

  const AdamState* state;
  const float* gradients;
  float* momenta;

  /// Returns the decayed momentum plus the clipped gradient. The gradient of a skipped step is zero.
  GNN_PORTABLE float apply_momentum(size_t entry) const {
    const float scale = state->gradient_scale;
    return kMomentum * momenta[entry] + (scale > 0 ? scale * gradients[entry] : 0.0F);
  }
};

/// Updates the momentum, and sums the squares of the Nesterov direction over each row.
struct MuonMomentum {
  MuonRows rows;
  MuonGradients source;
  float* squares;

  GNN_PORTABLE Pair<float> term(int global_row, int col) const {
    const MuonRow matrix_row = rows[global_row];
    if (col >= matrix_row.min_dimension()) return {};
    const size_t entry = matrix_row.get_parameter_index(matrix_row.row, col);
    if (source.state->gradient_scale > 0) source.momenta[entry] = source.apply_momentum(entry);
    const float direction = source.apply_momentum(entry);
    return {direction * direction, 0};
  }
  GNN_PORTABLE void finish(int global_row, Pair<float> sums) const { squares[global_row] = sums.first; }
};

/// Computes the inverse Frobenius norm of each matrix. After scaling by it, no singular value exceeds 1.
struct MuonNorm {
  const MuonMatrix* matrices;
  const float* squares;
  float* scales;

  GNN_PORTABLE Pair<float> term(int matrix_index, int row) const {
    const MuonMatrix& matrix = matrices[matrix_index];
    return {row < matrix.max_dimension() ? squares[matrix.first_row + row] : 0.0F, 0};
  }
  GNN_PORTABLE void finish(int matrix_index, Pair<float> sums) const {
    scales[matrix_index] = 1 / sqrtf(sums.first + 1e-30F);
  }
};

/// Writes the normalised Nesterov direction as the first Newton-Schulz iterate.
struct MuonNormalise {
  MuonRows rows;
  MuonGradients source;
  const float* scales;
  Matrix values;

  GNN_PORTABLE void operator()(int global_row, int col) const {
    const MuonRow matrix_row = rows[global_row];
    if (col >= matrix_row.min_dimension()) return;
    const float direction = source.apply_momentum(matrix_row.get_parameter_index(matrix_row.row, col));
    matrix_row.select_row(values).set(0, col, direction * scales[rows.row_to_matrix[global_row]]);
  }
};

/// Writes the updates in the parameters' layout, scaled to the typical magnitude of an Adam update.
struct MuonStep {
  MuonRows rows;
  Matrix values;
  float* updates;

  GNN_PORTABLE void operator()(int global_row, int col) const {
    const MuonRow matrix_row = rows[global_row];
    if (col >= matrix_row.min_dimension()) return;
    updates[matrix_row.get_parameter_index(matrix_row.row, col)] =
        0.2F * sqrtf(static_cast<float>(matrix_row.max_dimension())) * matrix_row.select_row(values).get(0, col);
  }
};

}  // namespace gnnengine::kernels
