#pragma once

#include <span>
#include <vector>

#include "core/mesh/tree.hpp"

namespace gnnengine {

/// Returns, for each of `queries`, the index of the nearest of `points`, which must not be empty.
std::vector<int> find_nearest_points(std::span<const Point> points, std::span<const Point> queries);

}  // namespace gnnengine
