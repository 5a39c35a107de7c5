// Relative errors between arrays. A NaN or a shape mismatch gives infinity, which exceeds every bound.
#pragma once

#include <span>
#include <string>

#include "core/autograd/parameters.hpp"

namespace gnnengine::verify {

/// Returns ||actual - expected|| / ||expected|| in the L2 norm.
double relative_error(std::span<const float> actual, std::span<const float> expected);

struct ArrayErrors {
  double overall_error = 0;  ///< Relative error of the concatenation of all arrays.
  double max_error = 0;
  std::string max_error_name;
};

ArrayErrors compare_arrays(const NamedArrays& actual, const NamedArrays& expected);

std::vector<float> make_normal_samples(size_t count, uint64_t key);

}  // namespace gnnengine::verify
