#include "core/optim/muon.hpp"

#include <algorithm>

namespace gnnengine {
namespace {

// Jordan et al. (2024): five Newton-Schulz iterations X <- aX + X(bG + cGG), with G = X^T X.
constexpr int kIterationCount = 5;
constexpr std::array kCoefficients{3.4445F, -4.775F, 2.0315F};
constexpr int kGramScratch = 2;
constexpr int kPolynomialScratch = 3;

std::pair<int, int> get_padded_shape(const WeightMatrixLayout& layout) {
  const kernels::MuonMatrix matrix{layout.offset, layout.rows, layout.cols};
  return {matrix.padded_rows(), matrix.stride()};
}

/// Returns the matrices of this rank and those of the other ranks, balancing the work per rank.
std::array<std::vector<WeightMatrixLayout>, 2> assign_matrices_to_ranks(std::span<const WeightMatrixLayout> layouts,
                                                                        const ProcessGroup* process_group) {
  std::vector<double> loads(process_group != nullptr ? process_group->size() : 1);
  std::array<std::vector<WeightMatrixLayout>, 2> assignment;
  for (const WeightMatrixLayout& layout : layouts) {
    const auto min_load = std::ranges::min_element(loads);
    *min_load += static_cast<double>(layout.rows) * layout.cols * std::min(layout.rows, layout.cols);
    const bool is_local = process_group == nullptr || min_load - loads.begin() == process_group->rank();
    assignment[is_local ? 0 : 1].push_back(layout);
  }
  return assignment;
}

}  // namespace

Muon::Muon(const Parameters& parameters, const ProcessGroup* process_group) : parameters_(parameters) {
  std::vector<kernels::MuonMatrix> matrices;
  std::vector<int> row_to_matrix;
  size_t value_count = 0;
  const auto add_matrix = [&](const WeightMatrixLayout& layout) {
    const kernels::MuonMatrix matrix{layout.offset, layout.rows, layout.cols, value_count,
                                     static_cast<int>(row_to_matrix.size())};
    row_to_matrix.insert(row_to_matrix.end(), matrix.max_dimension(), static_cast<int>(matrices.size()));
    matrices.push_back(matrix);
    value_count += static_cast<size_t>(matrix.padded_rows()) * matrix.stride();
    max_stride_ = std::max(max_stride_, matrix.stride());
    max_row_count_ = std::max(max_row_count_, matrix.max_dimension());
  };
  auto [local_layouts, remote_layouts] = assign_matrices_to_ranks(parameters.matrices(), process_group);
  std::ranges::stable_sort(local_layouts, std::greater{}, get_padded_shape);
  std::ranges::for_each(local_layouts, add_matrix);
  local_row_count_ = static_cast<int>(row_to_matrix.size());
  const size_t local_value_count = value_count;
  std::ranges::for_each(remote_layouts, add_matrix);
  Backend& backend = parameters.backend();
  matrices_ = Buffer<kernels::MuonMatrix>(backend, matrices);
  row_to_matrix_ = Buffer<int>(backend, row_to_matrix);
  squares_ = Buffer<float>(backend, row_to_matrix.size());
  scales_ = Buffer<float>(backend, matrices.size());
  for (Buffer<std::byte>& scratch : scratch_) {
    scratch = Buffer<std::byte>::zeros(backend, local_value_count * get_type_size(backend.get_batched_product_type()));
  }
  for (size_t first = 0, end = 0; first < local_layouts.size(); first = end) {
    while (end < local_layouts.size() && get_padded_shape(local_layouts[end]) == get_padded_shape(local_layouts[first]))
      ++end;
    iterations_.push_back(plan_iteration(matrices[first], static_cast<int>(end - first)));
  }
  updates_ =
      Buffer<float>::zeros(backend, static_cast<size_t>(parameters.matrix_row_count()) * parameters.all_values().cols);
}

double Muon::count_operations(const Parameters& parameters) {
  double operation_count = 0;
  for (const WeightMatrixLayout& matrix : parameters.matrices()) {
    const auto [min_dimension, max_dimension] = std::minmax(matrix.rows, matrix.cols);
    operation_count += kIterationCount * 2.0 * min_dimension * min_dimension * (2.0 * max_dimension + min_dimension);
  }
  return operation_count;
}

Matrix Muon::view_scratch(int index, size_t offset, int rows, int cols) const {
  const Type type = parameters_.backend().get_batched_product_type();
  return {scratch_[index].data() + offset * get_type_size(type), rows, cols, cols, type};
}

ProductSequence Muon::plan_iteration(const kernels::MuonMatrix& first, int batch_size) const {
  const auto [a, b, c] = kCoefficients;
  const int cols = first.stride();
  const Matrix gram = view_scratch(kGramScratch, first.scratch_offset, cols, cols);
  const Matrix polynomial = view_scratch(kPolynomialScratch, first.scratch_offset, cols, cols);
  ProductSequence sequence{batch_size, {}};
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    const Matrix values = view_scratch(iteration % 2, first.scratch_offset, first.padded_rows(), cols);
    const Matrix next = view_scratch((iteration + 1) % 2, first.scratch_offset, first.padded_rows(), cols);
    // The Gram matrix is symmetric, so it is passed as transposed: the CPU backend then needs no packing.
    sequence.products.insert(sequence.products.end(), {{values, values, gram, true},
                                                       {gram, gram, polynomial, true, c, gram, b},
                                                       {values, polynomial, next, false, 1, values, a}});
  }
  return sequence;
}

void Muon::compute_updates(const kernels::AdamState* state, Matrix momenta) {
  Backend& backend = parameters_.backend();
  const kernels::MuonRows rows{matrices_.data(), row_to_matrix_.data()};
  const kernels::MuonGradients source{state, parameters_.all_gradients().row(0), momenta.row(0)};
  const auto row_count = static_cast<int>(row_to_matrix_.size());
  // Every rank updates all momenta, so that any rank can write a checkpoint.
  backend.sum_rows(row_count, max_stride_, kernels::MuonMomentum{rows, source, squares_.data()});
  if (local_row_count_ < row_count) backend.zero(updates_.data(), updates_.size() * sizeof(float));
  if (local_row_count_ == 0) return;
  backend.sum_rows(static_cast<int>(matrices_.size()), max_row_count_,
                   kernels::MuonNorm{rows.matrices, squares_.data(), scales_.data()});
  backend.for_each(local_row_count_, max_stride_,
                   kernels::MuonNormalise{rows, source, scales_.data(), view_scratch(0)});
  backend.multiply_batched(iterations_);
  backend.for_each(local_row_count_, max_stride_,
                   kernels::MuonStep{rows, view_scratch(kIterationCount % 2), updates_.data()});
}

}  // namespace gnnengine
