#pragma once

#include <span>
#include <vector>

#include "core/mesh/tree.hpp"

namespace gnnengine {

/// Returns the interface area per volume (in 2D: length per area) of each cell, as the mean of |grad f| over its
/// corners, where f is `volume_fraction`. Walls and domain boundaries do not count as interface.
std::vector<float> compute_interface_density(const Domain& domain, const Cells& cells, std::span<const float> fluid,
                                             std::span<const float> volume_fraction);

}  // namespace gnnengine
