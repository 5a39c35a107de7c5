// The error measures that validation and evaluation share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/mesh/field_view.hpp"
#include "model/spec/model.hpp"

namespace gnnengine {

/// Returns the sums of each field of `model`, over its components.
std::vector<FieldDifference> compute_field_differences(const ModelDefinition& model, const FieldView& prediction,
                                                       const FieldView& target);

/// Returns the sums that define a relative error. Only trees are weighted by volume.
const DifferenceSums& select_relative_error_sums(const ModelDefinition& model, const FieldDifference& difference);

/// Returns ||prediction - target|| / ||target||. If the target is zero, returns 0 for a zero prediction and otherwise
/// nullopt.
std::optional<double> compute_relative_l2_error(const DifferenceSums& sums);

/// Formats a relative error as a percentage with three significant digits.
std::string format_percentage(double fraction);

}  // namespace gnnengine
