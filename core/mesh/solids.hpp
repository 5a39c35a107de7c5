// Compares and counts the solid regions of meshes.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/mesh/mesh.hpp"

namespace gnnengine {

bool touches_any_side(const Domain& domain, Cell cell);
/// Formats `point` for messages, such as "(0.5, 1)".
std::string format_point(const Domain& domain, const Point& point);

/// Returns the centre of a cell whose fluid fraction differs by more than `tolerance` between two meshes of one
/// domain. Trees are compared on the coarser of their cells, and unstructured meshes must have the same nodes.
std::optional<Point> find_fluid_mismatch(const Mesh& first, std::span<const float> first_fluid, const Mesh& second,
                                         std::span<const float> second_fluid, float tolerance);

/// Counts the connected solid regions of `tree`, sampled on a uniform grid of at most 2^18 cells.
int count_solid_bodies(const Mesh& tree, std::span<const float> fluid);

}  // namespace gnnengine
