#pragma once

#include <span>
#include <vector>

#include "core/base/error.hpp"
#include "core/base/matrix.hpp"

namespace gnnengine {

/// A directed graph as an edge list in host memory.
struct Graph {
  int nodes = 0;
  std::vector<int> senders;
  std::vector<int> receivers;

  int edges() const { return static_cast<int>(senders.size()); }
};

/// Throws unless each edge has a sender and a receiver in [0, `graph.nodes`).
void check_edge_endpoints(const Graph& graph);
/// Stable-sorts the edges by receiver. Returns the original index of each sorted edge.
std::vector<int> sort_by_receiver(Graph& graph);

/// Sorts the edges by receiver, then by sender. `graph` must contain the reverse of every edge.
void sort_symmetric(Graph& graph);

/// Returns a matrix whose row `i` is row `order[i]` of `values`.
std::vector<float> permute_rows(std::span<const float> values, int cols, std::span<const int> order);
std::vector<double> permute_rows(std::span<const double> values, int cols, std::span<const int> order);

/// Equivalent of Backend::build_csr for arrays in host memory.
void build_csr_on_host(const int* row_to_segment, int row_count, int segment_count, int* offsets, int* order);

}  // namespace gnnengine
