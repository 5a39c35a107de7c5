// Registers the metric sets. Their order here is their order in tables, JSON and CSV columns.
#include "model/evaluation/metric_set.hpp"
#include "model/integrals/integral_metric_set.hpp"
#include "model/two_phase/spray_metric_sets.hpp"

namespace gnnengine {

MetricSets make_metric_sets(const Model& model) {
  MetricSets sets;
  if (auto integrals = make_integral_metric_set(model)) sets.push_back(std::move(integrals));
  if (find_first_channel(model.fields, Role::volume_fraction) < 0) return sets;
  sets.push_back(make_liquid_volume_metric_set());
  const bool has_interface_density = find_first_channel(model.fields, Role::interface_density) >= 0;
  if (has_interface_density) sets.push_back(make_sauter_diameter_metric_set());
  if (!has_spray(model)) return sets;
  sets.push_back(make_spray_metric_set(model));
  // A deterministic model predicts the mean spray, which has no drops.
  sets.push_back(model.config.network.is_stochastic() ? make_drop_metric_set() : make_breakup_metric_set());
  return sets;
}

}  // namespace gnnengine
