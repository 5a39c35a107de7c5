// Predicts the metrics of a list, a Latin hypercube or a grid of designs.
#pragma once

#include "model/design/design_space.hpp"
#include "model/design/result_subsample.hpp"
#include "model/design/study.hpp"

namespace gnnengine {

/// Designs that are generated on demand, because a grid may have millions.
struct DesignSequence {
  size_t design_count = 0;
  std::function<NamedDesign(size_t index)> get_design;
};

DesignSequence make_design_sequence(std::vector<NamedDesign> designs);
/// Throws NoFreeDimensionError if the designs would be duplicates.
DesignSequence make_latin_hypercube(const DesignSpace& space, size_t sample_count, uint64_t seed);
/// Returns all combinations of `grid_size` values per free dimension. Throws NoFreeDimensionError if there is none.
DesignSequence make_design_grid(const DesignSpace& space, size_t grid_size);

/// The designs with the lowest and the highest value of a metric.
struct MetricExtremes {
  DesignResult lowest;
  DesignResult highest;
};

struct SweepResult {
  ResultSubsample designs;
  std::vector<std::optional<MetricExtremes>> extremes;  ///< By metric. Empty if the metric is NaN for all designs.
  /// Whether a design exceeded a validity limit. It has no metrics, and may be the true extreme.
  bool has_invalid_design = false;
};

SweepResult run_sweep(Study& study, const DesignSequence& designs);

}  // namespace gnnengine
