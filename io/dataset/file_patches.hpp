// Converts the patches of a solver's file to those of a frame.
#pragma once

#include "core/mesh/frame.hpp"

namespace gnnengine {

/// Adds `piece_patches` to `patches`, merging those with one name and omitting those without faces. Throws if two parts
/// of a patch differ in their types or conditions.
void merge_patches(std::vector<Patch>& patches, std::span<const Patch> piece_patches);

/// Returns `patches` merged and sorted by name, with their conditions sorted by field and all names sanitised.
std::vector<Patch> normalise_patches(std::vector<Patch> patches);

/// Converts `patches` to the coordinates of a mesh with `dimensions`, and removes the front and back of a slab or
/// wedge. Any other face of an `empty` or `wedge` patch becomes a symmetry face.
void convert_to_mesh_coordinates(std::vector<Patch>& patches, const FileTransform& transform, int dimensions);

/// On a 2D mesh, moves the third component of the velocity's conditions into conditions for the swirl field. Adds that
/// field as zeros if only the conditions have swirl, and drops the component if nothing has.
void extract_swirl_conditions(Frame& frame);

}  // namespace gnnengine
