#pragma once

#include <span>
#include <vector>

namespace gnnengine {

struct LinearFit {
  std::vector<double> coefficients;  ///< One for each column, and then the intercept.
  double unexplained_fraction = 0;   ///< Of the variance of the targets; 0 if they are constant.

  double evaluate(std::span<const double> row) const;
};

/// Fits `targets` by a constant and `columns`, each of which has one value per target. Of dependent columns, it returns
/// the solution of least norm.
LinearFit fit_least_squares(const std::vector<std::vector<double>>& columns, std::span<const double> targets);

}  // namespace gnnengine
