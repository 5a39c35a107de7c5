// Distinguishes a design table's comment and result columns from inputs that would have no effect.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace gnnengine {

/// A column that is neither `name` nor a parameter.
struct ExtraColumn {
  std::string title;
  std::vector<std::string> cells;  ///< One cell per design.
};

/// Throws if a column's title names a flow condition or one of `fixed_inputs`, or if a numeric column differs between
/// designs with equal parameters. `first_equal_designs[i]` is the index of the first design whose values equal those of
/// design `i`.
void check_extra_columns(std::span<const ExtraColumn> columns, std::span<const size_t> first_equal_designs,
                         const std::vector<std::string>& parameters, const std::vector<std::string>& fixed_inputs);

}  // namespace gnnengine
