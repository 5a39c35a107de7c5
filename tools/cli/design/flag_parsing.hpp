// Converts the text of gnnengine-design's flags to the library's types. Errors name the flag.
#pragma once

#include "model/design/design_space.hpp"
#include "model/design/optimisation_problem.hpp"
#include "tools/cli/design/commands.hpp"

namespace gnnengine {

/// Parses --range NAME=MIN[:MAX].
DesignSpace parse_design_space(const StudyInputs& inputs, const std::vector<std::string>& ranges);
/// Parses --scatter NAME=VALUE[%] into an absolute standard deviation per parameter.
Design parse_standard_deviations(const StudyInputs& inputs, const std::vector<std::string>& scatters,
                                 const Design& nominal);
/// Parses --minimise, --maximise or --target.
Objective parse_objective(const OptimiseArguments& arguments);
/// Parses --subject-to.
std::vector<InequalityConstraint> parse_constraints(const std::vector<std::string>& constraints);

}  // namespace gnnengine
