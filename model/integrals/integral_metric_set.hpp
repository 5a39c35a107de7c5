#pragma once

#include "model/evaluation/metric_set.hpp"

namespace gnnengine {

/// Returns the forces, moments, flow rates, probes and formulas that [metrics] defines, or null if there are none.
/// Throws if a probe or a formula is invalid. `model` must outlive the set's measurers.
std::shared_ptr<const MetricSet> make_integral_metric_set(const Model& model);

}  // namespace gnnengine
