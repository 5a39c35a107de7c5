// Reduces a 3D mesh that is one cell thick, a slab or a wedge, to the 2D mesh in its midplane.
#pragma once

#include <optional>

#include "core/mesh/patch.hpp"

namespace gnnengine {

struct Midplane {
  Elements elements;  ///< One polygon per 3D cell, in the same order. For a wedge, x is the axis and y the radius.
  FileTransform transform;
};

/// Returns nullopt unless all cells span the gap between two planes, and `patches` allow a 2D flow. Throws if `patches`
/// has faces of type `empty` or `wedge`, but the cells do not fit them. `patches` are in file coordinates.
std::optional<Midplane> find_midplane(const Elements& elements, std::span<const Patch> patches);

inline bool is_midplane(const FileTransform& transform) { return transform.thickness > 0 || transform.wedge_angle > 0; }

/// Returns whether a boundary face with `file_centre` crosses the midplane, rather than lying in the front or the back
/// or on a wedge's axis. True for every face if `transform` is not that of a Midplane.
bool is_lateral_face(const FileTransform& transform, const Point& file_centre);

}  // namespace gnnengine
