// Checks Muon's updates against a scalar Newton-Schulz iteration.
#include <cmath>
#include <numeric>

#include "bench/verify/checks.hpp"
#include "bench/verify/compare.hpp"
#include "core/optim/adam.hpp"

namespace gnnengine::verify {
namespace {

struct HostMatrix {
  size_t rows;
  size_t cols;
  std::vector<double> values = std::vector<double>(rows * cols);
};

HostMatrix transpose_matrix(const HostMatrix& matrix) {
  HostMatrix result{matrix.cols, matrix.rows};
  for (size_t index = 0; index < matrix.values.size(); ++index) {
    result.values[index % matrix.cols * matrix.rows + index / matrix.cols] = matrix.values[index];
  }
  return result;
}

/// Returns product_scale * a @ b + a_scale * a. The second term needs a square `b`.
HostMatrix multiply_matrices(const HostMatrix& a, const HostMatrix& b, double product_scale = 1, double a_scale = 0) {
  HostMatrix result{a.rows, b.cols};
  for (size_t row = 0; row < a.rows; ++row) {
    double* sums = &result.values[row * b.cols];
    for (size_t k = 0; k < a.cols; ++k) {
      const double factor = a.values[row * a.cols + k];
      for (size_t col = 0; col < b.cols; ++col) sums[col] += product_scale * factor * b.values[k * b.cols + col];
      if (a_scale != 0) sums[k] += a_scale * factor;
    }
  }
  return result;
}

/// Returns Muon's first update, for which the momentum is a multiple of `gradient`.
std::vector<float> compute_expected_step(const HostArray& gradient) {
  const std::vector<float>& values = gradient.values;
  HostMatrix x{static_cast<size_t>(gradient.rows), static_cast<size_t>(gradient.cols), {values.begin(), values.end()}};
  const double norm = std::sqrt(std::inner_product(x.values.begin(), x.values.end(), x.values.begin(), 0.0));
  for (double& value : x.values) value /= norm;
  for (int iteration = 0; iteration < 5; ++iteration) {
    const HostMatrix gram = multiply_matrices(transpose_matrix(x), x);
    x = multiply_matrices(x, multiply_matrices(gram, gram, 2.0315, -4.775), 1, 3.4445);
  }
  for (double& value : x.values) value *= 0.2 * std::sqrt(std::max(gradient.rows, gradient.cols));
  return {x.values.begin(), x.values.end()};
}

}  // namespace

std::vector<CheckResult> check_muon(Backend& backend) {
  // Covers batch sizes 1 and 2, tall and wide matrices, and more shapes than fit in one CUDA kernel launch.
  const std::vector<std::pair<int, int>> shapes{{32, 32}, {7, 32},   {64, 64},   {64, 33},   {32, 64},   {70, 3},
                                                {96, 96}, {40, 100}, {128, 128}, {136, 130}, {130, 160}, {12, 200}};
  ParameterList parameter_list;
  for (const auto& [rows, cols] : shapes) parameter_list.add({fmt::format("{} x {}", rows, cols), rows, cols, 0, 1});
  const NamedArrays gradients = make_initial_values(parameter_list, 1);
  Parameters parameters(backend, parameter_list, gradients);
  const Matrix values = parameters.all_values();
  backend.copy(parameters.all_gradients().data, values.data, sizeof(float) * values.rows * values.cols);
  Adam adam(parameters, {.muon = true});
  const auto loss = Buffer<kernels::Pair<double>>::zeros(backend, 1);
  adam.prepare(loss.data());

  // The published iteration in PyTorch, in bf16, has mean errors of 2.6e-2 to 6.4e-2 on these shapes.
  const double bound = backend.get_batched_product_type() == Type::bf16 ? 6e-2 : 1e-4;
  std::vector<CheckResult> check_results;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const ParameterSpec& spec = parameter_list.specs()[index];
    std::vector<float> step(spec.size());
    backend.download(step.data(), adam.muon_updates().row(0) + parameters.matrices()[index].offset,
                     step.size() * sizeof(float));
    check_results.push_back(
        {"Muon's step for " + spec.name, relative_error(step, compute_expected_step(gradients.at(spec.name))), bound});
  }
  return check_results;
}

}  // namespace gnnengine::verify
