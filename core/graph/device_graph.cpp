#include "core/graph/device_graph.hpp"

#include <algorithm>

namespace gnnengine {

HeteroGraph DeviceGraph::make_hetero_graph(const Graph& graph) {
  check_edge_endpoints(graph);
  require(std::ranges::is_sorted(graph.receivers), "the graph's edges are not sorted by receiver");
  HeteroGraph result;
  result.add_row_set(graph.nodes);
  result.add_row_set(graph.senders.size());
  result.add_index_map(kEdgeSet, kNodeSet, false, graph.senders);
  result.add_index_map(kEdgeSet, kNodeSet, true, graph.receivers);
  return result;
}

DeviceGraph::DeviceGraph(Backend& backend, const Graph& graph) : batch_(backend, make_hetero_graph(graph)) {}

}  // namespace gnnengine
