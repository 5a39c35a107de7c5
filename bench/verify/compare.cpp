#include "bench/verify/compare.hpp"

#include <cmath>

#include "core/base/random.hpp"

namespace gnnengine::verify {

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double squared_difference = 0;
  double squared_norm = 0;
  for (size_t index = 0; index < actual.size(); ++index) {
    squared_difference += std::pow(static_cast<double>(actual[index]) - expected[index], 2);
    squared_norm += std::pow(static_cast<double>(expected[index]), 2);
  }
  const double error = squared_difference == 0 ? 0 : std::sqrt(squared_difference / squared_norm);
  return std::isnan(error) ? INFINITY : error;
}

ArrayErrors compare_arrays(const NamedArrays& actual, const NamedArrays& expected) {
  ArrayErrors errors;
  std::vector<float> all_actual;
  std::vector<float> all_expected;
  for (const auto& [name, expected_array] : expected) {
    if (actual.size() != expected.size() || !actual.contains(name)) return {INFINITY, INFINITY, name};
    const std::vector<float>& actual_values = actual.at(name).values;
    all_actual.insert(all_actual.end(), actual_values.begin(), actual_values.end());
    all_expected.insert(all_expected.end(), expected_array.values.begin(), expected_array.values.end());
    if (const double error = relative_error(actual_values, expected_array.values); error >= errors.max_error) {
      errors.max_error = error;
      errors.max_error_name = name;
    }
  }
  errors.overall_error = relative_error(all_actual, all_expected);
  return errors;
}

std::vector<float> make_normal_samples(size_t count, uint64_t key) {
  std::vector<float> values(count);
  for (size_t index = 0; index < count; ++index) values[index] = sample_normal(derive_key(key, index));
  return values;
}

}  // namespace gnnengine::verify
