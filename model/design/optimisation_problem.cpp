#include "model/design/optimisation_problem.hpp"
#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

std::vector<std::string> build_score_formulas(const Objective& objective,
                                              const std::vector<InequalityConstraint>& constraints) {
  std::vector<std::string> formulas{objective.formula};
  if (objective.goal == Objective::Goal::maximise) formulas[0] = fmt::format("-({})", objective.formula);
  if (objective.goal == Objective::Goal::reach_target)
    formulas[0] = fmt::format("({}) - ({})", objective.formula, objective.target_value);
  for (const InequalityConstraint& constraint : constraints)
    formulas.push_back(fmt::format("({}) - ({})", constraint.lesser_formula, constraint.greater_formula));
  return formulas;
}

std::vector<std::string> list_formula_variables(std::vector<std::string> parameters, const ObjectiveMetrics& metrics) {
  std::ranges::transform(parameters, parameters.begin(), make_identifier);
  std::ranges::copy(metrics.list_names(), std::back_inserter(parameters));
  return parameters;
}

}  // namespace

OptimisationProblem::OptimisationProblem(const Model& model, const ObjectiveMetrics& metrics,
                                         const Objective& objective,
                                         const std::vector<InequalityConstraint>& constraints)
    : targets_zero_(objective.goal == Objective::Goal::reach_target),
      parameters_(list_design_parameters(model.config)),
      formulas_(build_score_formulas(objective, constraints), list_formula_variables(parameters_, metrics)) {
  for (const MetricInfo& metric : metrics.get_metrics()) {
    if (!formulas_.uses_variable(metric.name)) continue;
    require(metric.unmet_requirement.empty(), "{} requires {}", metric.name, metric.unmet_requirement);
    require(std::ranges::count(parameters_, metric.name) == 0, "{} is both a metric and a parameter", metric.name);
  }
}

std::vector<double> OptimisationProblem::compute_scores(const DesignResult& result) {
  std::vector<double> values;
  values.reserve(parameters_.size() + result.metrics.size());
  for (const std::string& name : parameters_) values.push_back(result.design.values.at(name));
  values.insert(values.end(), result.metrics.begin(), result.metrics.end());
  const std::span<const double> formula_values = formulas_.evaluate(values);
  std::vector<double> scores(formula_values.begin(), formula_values.end());
  if (!result.has_metrics()) scores[0] = NAN;
  return scores;
}

}  // namespace gnnengine
