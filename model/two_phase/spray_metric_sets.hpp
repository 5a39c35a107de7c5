// The metric sets of a model with a volume fraction.
#pragma once

#include "model/evaluation/metric_set.hpp"

namespace gnnengine {

/// Returns whether the liquid of `model` may be a spray: the mesh is a tree, with a shape family or an inlet.
bool has_spray(const Model& model);

/// The liquid volume in the entire domain.
std::shared_ptr<const MetricSet> make_liquid_volume_metric_set();
/// The Sauter diameter downstream of the nozzle exit. It is 0 where it is undefined, so that a prediction without an
/// interface has a relative error of 1.
std::shared_ptr<const MetricSet> make_sauter_diameter_metric_set();
/// The values of measure_spray, which are valid until the spray reaches an open side of the domain.
std::shared_ptr<const MetricSet> make_spray_metric_set(const Model& model);
/// The breakup length and the droplet diameters of find_breakup. Undefined without a nozzle exit.
std::shared_ptr<const MetricSet> make_breakup_metric_set();
/// The drops of predictions and solver frames alike, at the model's finest level.
std::shared_ptr<const MetricSet> make_drop_metric_set();

}  // namespace gnnengine
