#include "model/data/least_squares.hpp"

#include <Eigen/Cholesky>
#include <numeric>

namespace gnnengine {

double LinearFit::evaluate(std::span<const double> row) const {
  return std::inner_product(row.begin(), row.end(), coefficients.begin(), coefficients.back());
}

LinearFit fit_least_squares(const std::vector<std::vector<double>>& columns, std::span<const double> targets) {
  using Column = Eigen::Map<const Eigen::VectorXd>;
  const Eigen::Index row_count = std::ssize(targets);
  const Eigen::Index col_count = std::ssize(columns);
  Eigen::MatrixXd matrix(row_count, col_count);
  Eigen::VectorXd means(col_count);
  Eigen::VectorXd scales(col_count);
  for (Eigen::Index col = 0; col < col_count; ++col) {
    const Column values(columns[col].data(), row_count);
    means[col] = values.mean();
    matrix.col(col) = values.array() - means[col];
    const double norm = matrix.col(col).norm();
    scales[col] = norm > 1e-12 * values.norm() ? 1 / norm : 0;
    matrix.col(col) *= scales[col];
  }
  const double mean = Column(targets.data(), row_count).mean();
  const Eigen::VectorXd centred = Column(targets.data(), row_count).array() - mean;
  constexpr double kRidge = 1e-12;
  const Eigen::MatrixXd gram = matrix.transpose() * matrix + kRidge * Eigen::MatrixXd::Identity(col_count, col_count);
  const Eigen::VectorXd solution = gram.llt().solve(matrix.transpose() * centred);
  const Eigen::VectorXd slopes = solution.cwiseProduct(scales);
  LinearFit fit{{slopes.begin(), slopes.end()}};
  fit.coefficients.push_back(mean - slopes.dot(means));
  if (centred.squaredNorm() > 0)
    fit.unexplained_fraction = (centred - matrix * solution).squaredNorm() / centred.squaredNorm();
  return fit;
}

}  // namespace gnnengine
