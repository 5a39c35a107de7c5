// The mesh hierarchy of a multiscale network: each level clusters the nodes of the previous one.
#pragma once

#include <vector>

#include "core/mesh/periodic.hpp"

namespace gnnengine {

/// One level of the hierarchy of a tree or an unstructured mesh, with its nodes in Morton order.
struct MeshLevel {
  Cells cells;  ///< Same meaning as Mesh::cells.
  std::vector<Point> centres;
  std::vector<double> volumes;
  Graph graph;
  /// On a surface, the side that each node faces. The nodes of each side are consecutive and in Morton order.
  std::vector<uint8_t> facing_sides = {};
};

struct Coarsening {
  MeshLevel coarse_level;
  std::vector<int> parents;  ///< `parents[i]` is the coarse node index of fine node `i`. Non-decreasing.
};

/// Clusters the nodes of each tree cell that is twice the size of its smallest node; in a tree, these are sibling
/// leaves. Two clusters share an edge if any of their nodes do. Nodes that face different sides stay apart, so the two
/// sides of a thin body are never joined.
Coarsening coarsen(const Domain& domain, const MeshLevel& fine);

/// Returns, indexed [side][node], the neighbour whose direction is best aligned with that side, or the node itself if
/// it has none there. Side 2 * axis is the lower side, and 2 * axis + 1 the upper.
std::vector<std::vector<int>> find_side_neighbours(int dimensions, const MeshLevel& level,
                                                   const Periodicity& periodicity = {});

}  // namespace gnnengine
