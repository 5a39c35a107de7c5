// Evaluates OpenFOAM's Function1 entries: values that are functions of time.
#pragma once

#include "io/openfoam/dictionary.hpp"

namespace gnnengine::openfoam {

/// The input is valid, but only the solver can evaluate it.
struct RequiresSolver : Error {
  using Error::Error;
};

/// Returns the components of the entry `key` at `time`. Throws RequiresSolver for a type such as `coded`.
std::vector<double> evaluate_time_function(const Dictionary& dictionary, const std::string& key, double time);

/// Returns whether `dictionary` or a subdictionary has a function that evaluate_time_function varies with time.
bool has_time_function(const Dictionary& dictionary);

}  // namespace gnnengine::openfoam
