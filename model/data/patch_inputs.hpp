// Computes the input fields that are derived from the values of boundary conditions.
#pragma once

#include "model/spec/patch_input.hpp"

namespace gnnengine {

/// Returns the area-weighted mean of each component of `condition`, which must have values.
std::vector<double> compute_patch_mean(const Patch& patch, const PatchCondition& condition);

/// Returns `input` on the nodes of `frame`, as [node, component]. `fields` are all fields of the model.
std::vector<double> compute_patch_input(const Frame& frame, const PatchInput& input, int component_count,
                                        std::span<const FieldSpec> fields);

}  // namespace gnnengine
