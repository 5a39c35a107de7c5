// Predicts the objective metrics of many designs.
#pragma once

#include "io/dataset/designs.hpp"
#include "model/data/confidence.hpp"
#include "model/evaluation/objective_metrics.hpp"
#include "model/rollout/batch_predictor.hpp"

namespace gnnengine {

struct InvalidStep {
  int step;
  ValidityLimit limit;  ///< The limit that the state at `step` exceeds.
};

struct DesignResult {
  NamedDesign design;
  std::vector<double> metrics = {};  ///< One per ObjectiveMetrics::get_metrics(). All NaN unless has_metrics().
  std::string error_message = {};    ///< Set if the geometry is invalid or the prediction is not finite.
  std::optional<InvalidStep> first_invalid_step = {};
  std::map<std::string, std::string> extrapolated_values = {};  ///< Warning messages by parameter name.
  std::optional<Confidence> confidence = {};
  std::vector<Measurement> members = {};  ///< The metrics of each member. Empty unless has_metrics().

  bool has_metrics() const { return error_message.empty() && !first_invalid_step; }
};

/// Builds the case of a design, and adds its warnings by subject. Called on any thread.
using CaseFactory = std::function<SimulationCase(const NamedDesign&, std::map<std::string, std::string>& warnings)>;

/// With equal seeds, the differences between designs are less noisy. With distinct seeds, designs are independent
/// samples.
enum class DesignSeeds : uint8_t { equal, distinct };

/// Computes `metrics` for each design after `step_count` steps. Both callbacks run on the calling thread, in design
/// order.
void predict_metrics(BatchPredictor& predictor, const ObjectiveMetrics& metrics, const CaseFactory& make_case,
                     size_t design_count, int step_count, const std::function<NamedDesign(size_t)>& get_design,
                     const std::function<void(const DesignResult&)>& consume_result,
                     const EnsembleOptions& ensemble = {}, DesignSeeds seeds = DesignSeeds::equal);

}  // namespace gnnengine
