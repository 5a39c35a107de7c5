#include "tools/cli/design/flag_parsing.hpp"

#include "io/util/strings.hpp"
#include "model/design/tolerance_study.hpp"

namespace gnnengine {
namespace {

/// Splits NAME=TEXT, where NAME is a design parameter.
std::pair<std::string, std::string> split_assignment(const std::string& text, const StudyInputs& inputs,
                                                     std::string_view flag) {
  const std::vector<std::string> names = list_design_parameters(inputs.get_model().config);
  const size_t equals_position = text.find('=');
  require(equals_position != std::string::npos && std::ranges::count(names, text.substr(0, equals_position)) > 0,
          "{} {}: expected NAME=..., where NAME is one of: {}", flag, text, fmt::join(names, ", "));
  inputs.require_variable(text.substr(0, equals_position), flag);
  return {text.substr(0, equals_position), text.substr(equals_position + 1)};
}

double parse_flag_number(std::string_view text, std::string_view flag) {
  const std::optional<double> number = text.find(',') == text.npos ? parse_decimal(text) : std::nullopt;
  if (!number) throw Error("{}: '{}' is not a number; expected a decimal such as -0.25", flag, text);
  return *number;
}

}  // namespace

DesignSpace parse_design_space(const StudyInputs& inputs, const std::vector<std::string>& ranges) {
  ParameterRanges parsed_ranges;
  for (const std::string& range : ranges) {
    const auto [name, text] = split_assignment(range, inputs, "--range");
    require(!parsed_ranges.contains(name), "--range {}: duplicate range for {}", range, name);
    const size_t colon_position = text.find(':');
    Interval& bounds = parsed_ranges[name];
    bounds.min_value = parse_flag_number(text.substr(0, colon_position), "--range");
    bounds.max_value =
        colon_position == text.npos ? bounds.min_value : parse_flag_number(text.substr(colon_position + 1), "--range");
    with_error_context("--range " + range, [&] { check_parameter_range(bounds); });
  }
  parsed_ranges.merge(inputs.get_default_ranges());
  try {
    return DesignSpace(inputs.get_model().config, parsed_ranges);
  } catch (const MissingRangeError& error) {
    throw Error("{}; specify it with --range", error.what());
  }
}

Design parse_standard_deviations(const StudyInputs& inputs, const std::vector<std::string>& scatters,
                                 const Design& nominal) {
  Design standard_deviations;
  for (const std::string& scatter : scatters) {
    const auto [name, text] = split_assignment(scatter, inputs, "--scatter");
    const bool is_relative = text.ends_with('%');
    const double value = parse_flag_number(text.substr(0, text.size() - (is_relative ? 1 : 0)), "--scatter");
    with_error_context("--scatter " + scatter, [&] { check_standard_deviation(value); });
    require(!standard_deviations.contains(name), "--scatter {}: duplicate standard deviation for {}", scatter, name);
    require(!is_relative || nominal.at(name) != 0,
            "--scatter {}: the nominal {} is 0; specify an absolute standard deviation", scatter, name);
    standard_deviations[name] = is_relative ? value / 100 * std::abs(nominal.at(name)) : value;
  }
  return standard_deviations;
}

Objective parse_objective(const OptimiseArguments& arguments) {
  if (!arguments.minimise.empty()) return {Objective::Goal::minimise, arguments.minimise};
  if (!arguments.maximise.empty()) return {Objective::Goal::maximise, arguments.maximise};
  const size_t equals_position = arguments.target.rfind('=');
  require(equals_position != std::string::npos, "--target {}: expected METRIC=VALUE", arguments.target);
  const double target_value = parse_flag_number(arguments.target.substr(equals_position + 1), "--target");
  return {Objective::Goal::reach_target, arguments.target.substr(0, equals_position), target_value};
}

std::vector<InequalityConstraint> parse_constraints(const std::vector<std::string>& constraints) {
  std::vector<InequalityConstraint> inequalities;
  for (const std::string& constraint : constraints) {
    const size_t operator_position = constraint.find_first_of("<>");
    require(operator_position != constraint.npos && operator_position == constraint.find_last_of("<>"),
            "--subject-to {}: expected exactly one < or >", constraint);
    const size_t operator_length = constraint[operator_position + 1] == '=' ? 2 : 1;
    InequalityConstraint inequality{constraint.substr(0, operator_position),
                                    constraint.substr(operator_position + operator_length)};
    if (constraint[operator_position] == '>') std::swap(inequality.lesser_formula, inequality.greater_formula);
    inequalities.push_back(std::move(inequality));
  }
  return inequalities;
}

}  // namespace gnnengine
