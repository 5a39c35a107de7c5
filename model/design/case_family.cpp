#include "model/design/case_family.hpp"

#include <algorithm>
#include <cmath>

#include "io/util/strings.hpp"
#include "model/data/case_descriptors.hpp"
#include "model/data/input_ranges.hpp"
#include "model/data/least_squares.hpp"
#include "model/geometry/parametric_geometry.hpp"
#include "model/spec/patch_input.hpp"

namespace gnnengine {

namespace {

using Series = std::vector<double>;
using DesignFunction = std::function<double(const Design&)>;

/// The values of each parameter in the training cases.
using ParameterSeries = std::map<std::string, Series>;

Series get_descriptor_series(const TrainingCases& cases, int col) {
  Series values(cases.get_case_count());
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = cases.descriptors[index * cases.descriptor_count + col];
  return values;
}

bool is_varying(const Series& values) {
  const auto [min_value, max_value] = std::ranges::minmax(values);
  return max_value - min_value > 1e-5 * std::max(-min_value, max_value);
}

/// A term of a fit: a parameter to a power or, for the power 0, the logarithm of its magnitude.
struct Term {
  std::string name;
  int power;

  double evaluate(double value) const { return power == 0 ? std::log(std::abs(value)) : std::pow(value, power); }
};

bool has_one_sign(const Series& values) { return std::ranges::min(values) > 0 || std::ranges::max(values) < 0; }

/// Returns the fit of `targets` by `terms`, or an empty function if the training cases do not confirm it. With
/// logarithmic terms, it is a power law.
DesignFunction fit_terms(const ParameterSeries& parameters, const std::vector<Term>& terms, Series targets) {
  if (terms.empty() || targets.size() < terms.size() + 2) return {};
  const bool is_power_law = terms[0].power == 0;
  const double sign = targets[0] < 0 ? -1 : 1;
  if (is_power_law && !has_one_sign(targets)) return {};
  for (double& target : targets) target = is_power_law ? terms[0].evaluate(target) : target;
  std::vector<Series> columns;
  for (const Term& term : terms) {
    for (double& value : columns.emplace_back(parameters.at(term.name))) value = term.evaluate(value);
  }
  const LinearFit fit = fit_least_squares(columns, targets);
  // A polynomial only approximates a function such as the cosine of an angle.
  const double tolerance = terms.back().power > 1 ? 1e-4 : 1e-8;
  if (!(fit.unexplained_fraction < tolerance)) return {};
  return [=](const Design& design) {
    Series row;
    for (const Term& term : terms) row.push_back(term.evaluate(design.at(term.name)));
    return is_power_law ? sign * std::exp(fit.evaluate(row)) : fit.evaluate(row);
  };
}

/// Returns the simplest function of `parameters` that gives `targets`, or an empty function.
DesignFunction find_dependence(const ParameterSeries& parameters, const Series& targets) {
  std::vector<std::vector<Term>> candidates;
  std::vector<Term> logarithms;
  std::vector<Term> linear_terms;
  for (const auto& [name, values] : parameters) {
    candidates.push_back({linear_terms.emplace_back(Term{name, 1})});
    if (has_one_sign(values)) candidates.push_back({logarithms.emplace_back(Term{name, 0})});
  }
  candidates.insert(candidates.end(), {linear_terms, logarithms});
  constexpr size_t kMinCubicCaseCount = 7;
  for (const auto& [name, values] : parameters) {
    if (values.size() >= kMinCubicCaseCount) candidates.push_back({{name, 1}, {name, 2}, {name, 3}});
  }
  for (const std::vector<Term>& terms : candidates) {
    if (DesignFunction function = fit_terms(parameters, terms, targets)) return function;
  }
  return {};
}

/// Returns whether the run value `name` explains a shape descriptor that the other run values do not. Too few cases to
/// tell count as a yes.
bool changes_mesh(const Model& model, const ParameterSeries& run_values, const std::string& name) {
  std::vector<Series> columns;
  for (const auto& [other_name, values] : run_values) {
    if (other_name != name) columns.push_back(values);
  }
  std::vector<Series> all_columns = columns;
  all_columns.push_back(run_values.at(name));
  const auto [begin, end] = get_descriptor_range(model, DescriptorGroup::shape);
  for (int col = begin; col < end; ++col) {
    const Series targets = get_descriptor_series(model.cases, col);
    const auto [min_value, max_value] = std::ranges::minmax(targets);
    if (max_value - min_value < 1e-6 || (max_value - min_value) * model.cases.weights[col] < 0.1) continue;
    const double degrees_of_freedom = static_cast<double>(targets.size()) - static_cast<double>(all_columns.size()) - 1;
    const double residual = fit_least_squares(all_columns, targets).unexplained_fraction;
    const double gain = fit_least_squares(columns, targets).unexplained_fraction - residual;
    constexpr double kMinGain = 0.02;
    constexpr double kMinFStatistic = 16;
    if (degrees_of_freedom < 1 || (gain > kMinGain && gain * degrees_of_freedom > kMinFStatistic * residual))
      return true;
  }
  return false;
}

}  // namespace

CaseFamily::CaseFamily(Model& model, Frame frame, const Design& design) : model_(model), frame_(std::move(frame)) {
  const SimulationCase base_case = make_case_from_frame(model, frame_, design);
  const std::vector<std::string>& run_values = model.config.features.run_values;
  for (const std::string& name : list_design_parameters(model.config)) {
    require(design.contains(name), "its design lacks {}", name);
    nominal_[name] = design.at(name);
  }
  if (model.cases.get_case_count() == 0) return;
  ParameterSeries parameters;
  int col = 0;
  for (const std::string& name : run_values) parameters[name] = get_descriptor_series(model.cases, col++);
  for (const std::string& name : run_values) {
    if (model.config.geometry || !changes_mesh(model, parameters, name)) continue;
    shape_values_.push_back(name);
    notes_.push_back(fmt::format("{} stays at {:g}, because it changed the mesh in training", name, design.at(name)));
  }
  const Series descriptors = compute_case_descriptors(model, base_case);
  for (const FieldSpec& spec : model.get_patch_means()) {
    const PatchInput input = PatchInput::parse(spec).value_or(PatchInput{});
    for (int component = 0; component < spec.components; ++component, ++col) {
      const Series values = get_descriptor_series(model.cases, col);
      if (!is_varying(values)) continue;
      const std::string name = make_identifier(
          fmt::format("{}_{}{}", input.patch, input.field, get_component_suffix(spec.components, component)));
      DesignFunction evaluate = find_dependence(parameters, values);
      if (evaluate) {
        notes_.push_back(fmt::format("{} follows the parameters, as it did in training", name));
      } else {
        evaluate = [name](const Design& values_by_name) { return values_by_name.at(name); };
        parameters[name] = values;
        nominal_[name] = descriptors[col];
        model.config.boundary_parameters.push_back(name);
        set_run_value_range(model, name, {std::ranges::min(values), std::ranges::max(values)});
      }
      boundary_values_.push_back({input.patch, input.field, component, descriptors[col], std::move(evaluate)});
    }
  }
}

SimulationCase CaseFamily::make_case(const Design& design) const {
  for (const auto& entry : nominal_) require(design.contains(entry.first), "the design lacks {}", entry.first);
  for (const std::string& name : shape_values_) {
    require(design.at(name) == nominal_.at(name),
            "{} cannot change from {:g} to {:g} on one mesh, because it changed the mesh in training", name,
            nominal_.at(name), design.at(name));
  }
  Frame frame = frame_;
  for (const BoundaryValue& value : boundary_values_) {
    Patch& patch = *std::ranges::find(frame.patches, value.patch, &Patch::name);
    std::vector<double>& values = std::ranges::find(patch.conditions, value.field, &PatchCondition::field)->values;
    require(!values.empty(), "the base case has no values of '{}' on patch '{}'", value.field, value.patch);
    const double mean = value.evaluate(design);
    // Scaling keeps the shape of a profile.
    for (size_t entry = value.component; entry < values.size(); entry += values.size() / patch.faces.size())
      values[entry] = value.nominal_value != 0 ? values[entry] * mean / value.nominal_value : values[entry] + mean;
  }
  Design case_design = design;
  for (const std::string& name : model_.config.boundary_parameters) case_design.erase(name);
  return make_case_from_frame(model_, frame, case_design);
}

}  // namespace gnnengine
