// Converts a frame's fields to a model's state channels.
#pragma once

#include "core/mesh/frame.hpp"

namespace gnnengine {

/// A scalar state field that solvers do not write. It is computed on a tree from another scalar field.
struct DerivedField {
  Role source_role;
  std::vector<float> (*compute)(const Domain& domain, const Cells& cells, std::span<const float> fluid,
                                std::span<const float> source);
};

/// Returns null unless fields with `role` are derived. Defined in model/registry/derived_fields.cpp.
const DerivedField* find_derived_field(Role role);

/// Concatenates `required_fields`, minus their offsets, into a [node, channel] array. `frame` must have all of them,
/// except for derived fields, the swirl, which defaults to zero, and output fields, which default to their offsets.
std::vector<float> pack_state(const Frame& frame, std::span<const FieldSpec> required_fields);

}  // namespace gnnengine
