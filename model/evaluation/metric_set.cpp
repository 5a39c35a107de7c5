#include "model/evaluation/metric_set.hpp"

namespace gnnengine {

std::vector<std::unique_ptr<Measurer>> make_measurers(const MetricSets& metric_sets, const Model& model,
                                                      const Design& design, const ModelMesh& mesh) {
  std::vector<std::unique_ptr<Measurer>> measurers;
  measurers.reserve(metric_sets.size());
  for (const auto& set : metric_sets) measurers.push_back(set->make_measurer(model, design, mesh));
  return measurers;
}

}  // namespace gnnengine
