#include "io/openfoam/boundary_condition.hpp"

#include "io/openfoam/time_function.hpp"

namespace gnnengine::openfoam {
namespace {

/// Each member function returns the prescribed values: one for the patch, one for each face, or none.
struct ConditionEvaluator {
  using Values = std::vector<double>;

  const Dictionary& dictionary;
  const ConditionContext& context;
  std::string key;  ///< ConditionRule::key

  bool has_entry(const std::string& name) const { return dictionary.find_entry(name) != nullptr; }

  Values evaluate_function(const std::string& name) const {
    return evaluate_time_function(dictionary, name, context.time);
  }

  double evaluate_scalar(const std::string& name) const { return broadcast_values(evaluate_function(name), 1, 1)[0]; }

  Point evaluate_vector(const std::string& name) const {
    const Values values = broadcast_values(evaluate_function(name), 1, 3);
    return {values[0], values[1], values[2]};
  }

  /// Returns get_vector(face_index, unit_normal) for each face.
  template <class GetVector>
  Values map_faces(const GetVector& get_vector) const {
    Values values;
    for (size_t index = 0; index < context.patch.faces.size(); ++index) {
      const Point& area_normal = context.patch.faces[index].area_normal;
      const double area = compute_length(area_normal);
      std::ranges::copy(get_vector(index, (area > 0 ? 1 / area : 0) * area_normal), std::back_inserter(values));
    }
    return values;
  }

  /// Returns the Dirichlet values of another field on the patch, or none.
  Values get_dirichlet_values(const std::string& field) const {
    const PatchCondition* condition = context.patch.find_condition(field);
    return condition != nullptr && condition->type == ConditionType::dirichlet ? condition->values : Values{};
  }

  Values evaluate_entry() const { return key.empty() ? Values{} : evaluate_function(key); }
  Values evaluate_optional_entry() const { return has_entry(key) ? evaluate_function(key) : Values{}; }
  Values evaluate_zero() const { return Values(context.field.components); }
  Values defer_to_solver() const { throw RequiresSolver("the type {}", dictionary.get_word("type")); }

  Values evaluate_normal_velocity() const {
    const Values speeds = broadcast_values(evaluate_function(key), context.patch.faces.size(), 1);
    const double ramp = has_entry("ramp") ? evaluate_scalar("ramp") : 1;
    return map_faces([&](size_t face, const Point& normal) { return ramp * speeds[face] * normal; });
  }

  /// A mass flow rate gives the mass flux, because the density depends on the solution.
  Values evaluate_flow_rate() const {
    if (has_entry("profile")) throw RequiresSolver("a flow rate with a profile");
    const double outward_sign = dictionary.get_word("type") == "flowRateOutletVelocity" ? 1 : -1;
    const double flux = has_entry("meanVelocity")
                            ? evaluate_scalar("meanVelocity")
                            : evaluate_scalar(has_entry(key) ? key : "massFlowRate") / context.patch_area;
    return map_faces([&](size_t /*face*/, const Point& normal) { return outward_sign * flux * normal; });
  }

  Values evaluate_rotating_wall() const {
    const Point origin = evaluate_vector("origin");
    const Point axis = evaluate_vector("axis");
    const Point angular_velocity = evaluate_scalar("omega") / compute_length(axis) * axis;
    return map_faces([&](size_t face, const Point& normal) {
      const Point velocity = cross(angular_velocity, context.patch.faces[face].centre - origin);
      return velocity - dot(velocity, normal) * normal;
    });
  }

  Values evaluate_translating_wall() const {
    const Point velocity = evaluate_vector(key);
    return map_faces([&](size_t /*face*/, const Point& normal) { return velocity - dot(velocity, normal) * normal; });
  }

  /// k = 1.5 (intensity |U|)^2
  Values evaluate_turbulent_energy() const {
    const double intensity = dictionary.get_number(key);
    const Values velocities = get_dirichlet_values(dictionary.get_word("U", "U"));
    Values energies(velocities.size() / 3);
    for (size_t index = 0; index < 3 * energies.size(); ++index)
      energies[index / 3] += 1.5 * std::pow(intensity * velocities[index], 2);
    return energies;
  }

  /// epsilon = Cmu^0.75 k^1.5 / length, and omega = k^0.5 / (Cmu^0.25 length), with the standard Cmu.
  Values evaluate_mixing_length() const {
    constexpr double kCmu = 0.09;
    const double length = dictionary.get_number(key);
    const bool is_frequency = dictionary.get_word("type") == "turbulentMixingLengthFrequencyInlet";
    Values values = get_dirichlet_values(dictionary.get_word("k", "k"));
    for (double& value : values)
      value = std::pow(kCmu, -0.25) * std::sqrt(value) / length * (is_frequency ? 1 : kCmu * value);
    return values;
  }
};

struct ConditionRule {
  ConditionType type;
  const char* key = "";  ///< The entry with the prescribed quantity.
  std::vector<double> (ConditionEvaluator::*evaluate)() const = &ConditionEvaluator::evaluate_entry;
};

ConditionRule get_condition_rule(const std::string& solver_type) {
  using enum ConditionType;
  using Evaluator = ConditionEvaluator;
  constexpr ConditionRule kSolverValues{dirichlet, "", &Evaluator::defer_to_solver};
  static const std::map<std::string, ConditionRule> kRules{
      {"fixedValue", {dirichlet, "value"}},
      {"movingWallVelocity", {dirichlet, "value"}},
      {"uniformFixedValue", {dirichlet, "uniformValue"}},
      {"turbulentInlet", {dirichlet, "referenceField"}},
      {"noSlip", {dirichlet, "", &Evaluator::evaluate_zero}},
      {"surfaceNormalFixedValue", {dirichlet, "refValue", &Evaluator::evaluate_normal_velocity}},
      {"surfaceNormalUniformFixedValue", {dirichlet, "uniformValue", &Evaluator::evaluate_normal_velocity}},
      {"uniformNormalFixedValue", {dirichlet, "uniformValue", &Evaluator::evaluate_normal_velocity}},
      {"flowRateInletVelocity", {dirichlet, "volumetricFlowRate", &Evaluator::evaluate_flow_rate}},
      {"flowRateOutletVelocity", {open, "volumetricFlowRate", &Evaluator::evaluate_flow_rate}},
      {"rotatingWallVelocity", {dirichlet, "", &Evaluator::evaluate_rotating_wall}},
      {"translatingWallVelocity", {dirichlet, "U", &Evaluator::evaluate_translating_wall}},
      {"turbulentIntensityKineticEnergyInlet", {dirichlet, "intensity", &Evaluator::evaluate_turbulent_energy}},
      {"turbulentMixingLengthDissipationRateInlet", {dirichlet, "mixingLength", &Evaluator::evaluate_mixing_length}},
      {"turbulentMixingLengthFrequencyInlet", {dirichlet, "mixingLength", &Evaluator::evaluate_mixing_length}},
      {"codedFixedValue", kSolverValues},
      {"exprFixedValue", kSolverValues},
      {"timeVaryingMappedFixedValue", kSolverValues},
      {"fixedProfile", kSolverValues},
      {"cylindricalInletVelocity", kSolverValues},
      {"swirlInletVelocity", kSolverValues},
      {"swirlFlowRateInletVelocity", kSolverValues},
      {"atmBoundaryLayerInletVelocity", kSolverValues},
      {"atmBoundaryLayerInletK", kSolverValues},
      {"atmBoundaryLayerInletEpsilon", kSolverValues},
      {"atmBoundaryLayerInletOmega", kSolverValues},
      {"zeroGradient", {neumann}},
      {"fixedGradient", {neumann, "gradient"}},
      {"uniformFixedGradient", {neumann, "uniformGradient"}},
      {"slip", {slip}},
      {"symmetry", {slip}},
      {"symmetryPlane", {slip}},
      {"inletOutlet", {open, "inletValue"}},
      {"uniformInletOutlet", {open, "uniformInletValue"}},
      {"outletInlet", {open, "outletValue"}},
      {"freestream", {open, "freestreamValue"}},
      {"freestreamVelocity", {open, "freestreamValue"}},
      {"freestreamPressure", {open, "freestreamValue", &Evaluator::evaluate_optional_entry}},
      {"supersonicFreestream", {open, "UInf"}},
      {"SRFVelocity", {open, "inletValue"}},
      {"variableHeightFlowRateInletVelocity", {open, "flowRate", &Evaluator::evaluate_flow_rate}},
      {"totalPressure", {open, "p0"}},
      {"uniformTotalPressure", {open, "p0"}},
      {"prghTotalPressure", {open, "p0"}},
      {"prghPressure", {open, "p"}},
      {"totalTemperature", {open, "T0"}},
      {"inletOutletTotalTemperature", {open, "T0"}},
      {"fixedMean", {open, "meanValue"}},
      {"advective", {open, "fieldInf", &Evaluator::evaluate_optional_entry}},
      {"waveTransmissive", {open, "fieldInf", &Evaluator::evaluate_optional_entry}},
      {"pressureInletVelocity", {open}},
      {"pressureInletOutletVelocity", {open}},
      {"pressureInletOutletParSlipVelocity", {open}},
      {"pressureDirectedInletVelocity", {open}},
      {"pressureDirectedInletOutletVelocity", {open}},
      {"pressureNormalInletOutletVelocity", {open}}};
  const auto rule = kRules.find(solver_type);
  return rule != kRules.end() ? rule->second : ConditionRule{computed};
}

/// Returns whether a flow rate determines only the mean of the velocity, or only the mass flux.
bool has_solution_dependent_velocity(const Dictionary& dictionary) {
  const std::string extrapolation = dictionary.get_word("extrapolateProfile");
  return dictionary.find_entry("massFlowRate") != nullptr || extrapolation == "true" || extrapolation == "yes" ||
         extrapolation == "on" || (extrapolation.empty() && dictionary.get_number("extrapolateProfile", 0) != 0);
}

}  // namespace

PatchCondition evaluate_condition(const Dictionary& dictionary, const ConditionContext& context) {
  const std::string solver_type = dictionary.get_word("type");
  require(!solver_type.empty(), "the entry 'type' is missing");
  const ConditionRule rule = get_condition_rule(solver_type);
  PatchCondition condition{context.field.name, rule.type, solver_type};
  if (solver_type == "flowRateInletVelocity" && has_solution_dependent_velocity(dictionary))
    condition.type = ConditionType::open;
  try {
    condition.values = (ConditionEvaluator{dictionary, context, rule.key}.*rule.evaluate)();
  } catch (const RequiresSolver& cause) {
    // The `value` of any other type depends on the solution.
    require(condition.type == ConditionType::dirichlet, "{} is not supported in {}", cause.what(), solver_type);
    std::optional<std::vector<double>> values = context.read_solver_values();
    if (!values) {
      throw Error(
          "only the solver can evaluate {}, and it has written no value for time {:g}; use fixedValue or "
          "uniformFixedValue with a table, or run the solver until it has written a time directory",
          cause.what(), context.time);
    }
    condition.values = std::move(*values);
  }
  if (condition.values.empty()) {
    if (condition.type == ConditionType::dirichlet) condition.type = ConditionType::computed;
    return condition;
  }
  require(std::ranges::all_of(condition.values, [](double value) { return std::isfinite(value); }),
          "the values of {} are not finite", solver_type);
  condition.values =
      broadcast_values(std::move(condition.values), context.patch.faces.size(), context.field.components);
  return condition;
}

}  // namespace gnnengine::openfoam
