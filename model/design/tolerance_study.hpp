// Monte Carlo tolerance analysis: the distribution of each metric under normally distributed design parameters.
#pragma once

#include "model/design/result_subsample.hpp"
#include "model/design/study.hpp"

namespace gnnengine {

struct ToleranceOptions {
  Design nominal;
  Design standard_deviations;  ///< Absolute, by parameter name. Other parameters keep their nominal values.
  size_t sample_count = 200;
  uint64_t seed = 0;
};

struct MetricDistribution {
  size_t metric_index;
  std::vector<double> sorted_values;  ///< Of the samples' members for which the metric is defined. Not empty.

  /// Interpolates linearly between the order statistics. `percent` is in [0, 100].
  double compute_percentile(double percent) const;
};

struct ToleranceResult {
  DesignResult nominal;
  ResultSubsample samples;
  std::vector<MetricDistribution> distributions = {};  ///< Omits the metrics that are NaN for all samples.
};

/// Throws unless `standard_deviation >= 0`.
void check_standard_deviation(double standard_deviation);

ToleranceResult run_tolerance_study(Study& study, const ToleranceOptions& options);

}  // namespace gnnengine
