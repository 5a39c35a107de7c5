#pragma once

#include "core/graph/hetero_graph.hpp"

namespace gnnengine {

/// A plain graph in device memory: a BatchedGraph of one item with a node set and an edge set.
/// Not movable, because programs hold references to its extents.
class DeviceGraph {
 public:
  /// `graph` must be sorted by receiver.
  DeviceGraph(Backend& backend, const Graph& graph);

  const Extent& nodes() const { return batch_.extent(kNodeSet); }
  const Extent& edges() const { return batch_.extent(kEdgeSet); }
  IndexMap senders() const { return batch_.index_maps()[0]; }
  IndexMap receivers() const { return batch_.index_maps()[1]; }
  kernels::IndexArrays sender_arrays() const { return batch_.index_arrays(0); }

 private:
  static constexpr int kNodeSet = 0;
  static constexpr int kEdgeSet = 1;

  static HeteroGraph make_hetero_graph(const Graph& graph);

  BatchedGraph batch_;
};

}  // namespace gnnengine
