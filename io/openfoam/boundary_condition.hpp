// Translates OpenFOAM's boundary conditions to the values that they prescribe, which never depend on the solution.
#pragma once

#include <functional>

#include "core/mesh/frame.hpp"
#include "io/openfoam/dictionary.hpp"

namespace gnnengine::openfoam {

struct ConditionContext {
  const FieldSpec& field;
  /// The faces on which to evaluate, which may be one processor's part, with the conditions of U and k if known.
  const Patch& patch;
  double patch_area;  ///< Of the whole patch.
  double time;
  /// Returns the `value` that the solver computed, or nullopt if there is only a placeholder.
  std::function<std::optional<std::vector<double>>()> read_solver_values;
};

/// Evaluates an entry of boundaryField. Throws if only the solver can evaluate it and has not done so.
PatchCondition evaluate_condition(const Dictionary& dictionary, const ConditionContext& context);

}  // namespace gnnengine::openfoam
