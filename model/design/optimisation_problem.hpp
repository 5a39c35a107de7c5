// The objective and the constraints of a design optimisation, as formulas of the metrics and the design parameters.
#pragma once

#include "io/util/formula.hpp"
#include "model/design/design_job.hpp"

namespace gnnengine {

struct Objective {
  enum class Goal : uint8_t { minimise, maximise, reach_target };

  Goal goal;
  std::string formula;
  double target_value = 0;  ///< For `reach_target`.
};

/// The constraint `lesser_formula <= greater_formula`.
struct InequalityConstraint {
  std::string lesser_formula;
  std::string greater_formula;
};

class OptimisationProblem {
 public:
  /// Throws if a formula is invalid, or uses a metric that `model` cannot compute or a name that is both a metric and a
  /// parameter.
  OptimisationProblem(const Model& model, const ObjectiveMetrics& metrics, const Objective& objective,
                      const std::vector<InequalityConstraint>& constraints = {});

  /// Whether the objective's score is to be driven to zero instead of minimised.
  bool targets_zero() const { return targets_zero_; }
  /// Returns the objective's score, followed by one score per constraint, which is <= 0 if the constraint holds. The
  /// objective's score is NaN if `result` has no metrics.
  std::vector<double> compute_scores(const DesignResult& result);

 private:
  bool targets_zero_;
  std::vector<std::string> parameters_;
  FormulaSet formulas_;
};

}  // namespace gnnengine
