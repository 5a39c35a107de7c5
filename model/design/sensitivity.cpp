#include "model/design/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/data/least_squares.hpp"

namespace gnnengine {

namespace {

/// Subtracts the mean from `values`, and returns their sum of squares.
double centre_values(std::vector<double>& values) {
  const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  for (double& value : values) value -= mean;
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

}  // namespace

std::vector<Sensitivity> rank_sensitivities(std::span<const DesignResult> results,
                                            std::span<const std::string> parameters, size_t metric_index) {
  std::vector<double> targets;
  std::vector<std::vector<double>> parameter_values(parameters.size());
  for (const DesignResult& result : results) {
    if (!std::isfinite(result.metrics[metric_index])) continue;
    targets.push_back(result.metrics[metric_index]);
    for (size_t index = 0; index < parameters.size(); ++index)
      parameter_values[index].push_back(result.design.values.at(parameters[index]));
  }
  const auto is_constant = [](const std::vector<double>& values) {
    return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
  };
  std::vector<Sensitivity> sensitivities;
  std::vector<std::vector<double>> columns;
  for (size_t index = 0; index < parameters.size(); ++index) {
    std::vector<double>& values = parameter_values[index];
    if (is_constant(values)) continue;
    sensitivities.push_back({parameters[index], 0, false});
    centre_values(values);
    columns.push_back(values);
    for (double& value : columns.emplace_back(values)) value *= value;
  }
  if (targets.size() <= columns.size() + 1 || is_constant(targets)) return {};
  const double total = centre_values(targets);
  const LinearFit fit = fit_least_squares(columns, targets);
  for (size_t index = 0; index < sensitivities.size(); ++index) {
    std::vector<double> effects(targets.size());
    for (size_t row = 0; row < effects.size(); ++row) {
      for (const size_t col : {2 * index, 2 * index + 1}) effects[row] += fit.coefficients[col] * columns[col][row];
    }
    sensitivities[index].variance_fraction = centre_values(effects) / total;
    sensitivities[index].is_increasing = fit.coefficients[2 * index] > 0;
  }
  std::ranges::stable_sort(sensitivities, std::greater(), &Sensitivity::variance_fraction);
  return sensitivities;
}

}  // namespace gnnengine
