// The static node features that follow from the types of a frame's patches and boundary conditions.
#pragma once

#include "model/data/simulation_case.hpp"

namespace gnnengine {

/// Returns false if there are no patches, or if their files give no types.
bool has_typed_patches(std::span<const Patch> patches);

/// Returns the condition of the model's field with `role` on `patch`, or null.
const PatchCondition* find_role_condition(const ModelDefinition& model, const Patch& patch, Role role);

/// Returns the marker of the nodes next to `patch`, whose type must be known.
Marker classify_patch(const ModelDefinition& model, const Patch& patch);

/// Sets the markers of the nodes next to patches of known type.
void mark_patch_nodes(const ModelDefinition& model, std::span<const Patch> patches, std::span<Marker> markers);

/// Returns the names of the leading columns of compute_patch_features, such as "wall patches" or "slip conditions for
/// U".
std::vector<std::string> list_patch_flags(const ModelDefinition& model);

/// Returns, for each node, the fraction of its boundary area that has each flag, its mean outward normal, and its
/// distance to the nearest wall. Without walls, all patches but the periodic ones count as walls.
Features compute_patch_features(const ModelDefinition& model, const Frame& frame);

/// Throws if a condition has another type in `frame` than in `first_frame`.
void require_same_condition_types(const Frame& first_frame, const Frame& frame);

}  // namespace gnnengine
