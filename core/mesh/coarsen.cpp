#include "core/mesh/coarsen.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gnnengine {
namespace {

/// Appends to `result` the coarse nodes inside `box`. `cells` are the fine nodes inside it.
void cluster_nodes(const Domain& domain, Cell box, std::span<const Cell> cells, Coarsening& result) {
  if (cells.empty()) return;
  const int max_level = std::ranges::max(cells, {}, &Cell::level).level;
  if (max_level <= box.level + 1) {
    result.parents.insert(result.parents.end(), cells.size(), static_cast<int>(result.coarse_level.cells.size()));
    result.coarse_level.cells.push_back(box);
    return;
  }
  for (int child_index = 0; child_index < domain.child_count(); ++child_index) {
    const Cell child = domain.child(box, child_index);
    const auto inside_count = std::ranges::lower_bound(cells, domain.end_key(child), {}, &Cell::key) - cells.begin();
    cluster_nodes(domain, child, cells.first(inside_count), result);
    cells = cells.subspan(inside_count);
  }
}

Graph build_cluster_graph(const Graph& fine, std::span<const int> parents, int cluster_count) {
  Graph graph{cluster_count, {}, {}};
  std::vector<int> last_receiver(cluster_count, -1);
  for (int edge = 0; edge < fine.edges(); ++edge) {
    const int sender = parents[fine.senders[edge]];
    const int receiver = parents[fine.receivers[edge]];
    if (sender == receiver || std::exchange(last_receiver[sender], receiver) == receiver) continue;
    graph.senders.push_back(sender);
    graph.receivers.push_back(receiver);
  }
  return graph;
}

}  // namespace

Coarsening coarsen(const Domain& domain, const MeshLevel& fine) {
  Coarsening result;
  MeshLevel& coarse = result.coarse_level;
  const std::vector<uint8_t>& sides = fine.facing_sides;
  for (size_t begin = 0; begin < fine.cells.size(); begin = result.parents.size()) {
    const size_t end =
        sides.empty() ? fine.cells.size() : std::ranges::upper_bound(sides, sides[begin]) - sides.begin();
    cluster_nodes(domain, {}, std::span(fine.cells).subspan(begin, end - begin), result);
    if (!sides.empty()) coarse.facing_sides.resize(coarse.cells.size(), sides[begin]);
  }
  coarse.centres.resize(coarse.cells.size());
  coarse.volumes.resize(coarse.cells.size());
  for (size_t node = 0; node < result.parents.size(); ++node) {
    const int parent = result.parents[node];
    coarse.volumes[parent] += fine.volumes[node];
    for (int axis = 0; axis < domain.dimensions; ++axis) {
      double& mean = coarse.centres[parent][axis];
      const double offset = fine.centres[node][axis] - mean;
      mean += coarse.volumes[parent] > 0 ? offset * fine.volumes[node] / coarse.volumes[parent] : offset;
    }
  }
  coarse.graph = build_cluster_graph(fine.graph, result.parents, static_cast<int>(coarse.cells.size()));
  return result;
}

std::vector<std::vector<int>> find_side_neighbours(int dimensions, const MeshLevel& level,
                                                   const Periodicity& periodicity) {
  const Graph& graph = level.graph;
  std::vector<int> identity(graph.nodes);
  std::iota(identity.begin(), identity.end(), 0);
  std::vector neighbours(2 * dimensions, identity);
  std::vector alignments(2 * dimensions, std::vector<double>(graph.nodes));
  for (int edge = 0; edge < graph.edges(); ++edge) {
    const int node = graph.receivers[edge];
    const Point& centre = level.centres[node];
    const Point offset = periodicity.find_nearest_image(level.centres[graph.senders[edge]], centre) - centre;
    const auto axis =
        std::ranges::max_element(offset, {}, [](double component) { return std::abs(component); }) - offset.begin();
    const double alignment =
        offset[axis] * offset[axis] / std::inner_product(offset.begin(), offset.end(), offset.begin(), 0.0);
    const auto side = 2 * axis + (offset[axis] > 0 ? 1 : 0);
    // The margin prevents rounding errors from breaking the tie between two finer neighbours.
    constexpr double kMargin = 1e-6;
    if (!(alignment > alignments[side][node] + kMargin)) continue;
    alignments[side][node] = alignment;
    neighbours[side][node] = graph.senders[edge];
  }
  return neighbours;
}

}  // namespace gnnengine
