#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/design/design_job.hpp"

namespace gnnengine {

struct Sensitivity {
  std::string parameter;
  double variance_fraction;  ///< Of the metric, that the parameter explains on its own.
  bool is_increasing;        ///< Whether the metric rises with the parameter on average.
};

/// Fits the metric with `metric_index` by a sum of quadratics, one for each of `parameters` that varies. Returns those
/// in descending order of their variance, or nothing if the metric is constant or has too few values.
std::vector<Sensitivity> rank_sensitivities(std::span<const DesignResult> results,
                                            std::span<const std::string> parameters, size_t metric_index);

}  // namespace gnnengine
