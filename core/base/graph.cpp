#include "core/base/graph.hpp"

#include "core/base/counting_sort.hpp"

namespace gnnengine {

void check_edge_endpoints(const Graph& graph) {
  require(graph.senders.size() == graph.receivers.size(), "the graph has {} senders but {} receivers",
          graph.senders.size(), graph.receivers.size());
  for (const auto* endpoints : {&graph.senders, &graph.receivers}) {
    for (const int node : *endpoints) {
      require(node >= 0 && node < graph.nodes, "edge endpoint is out of range: node {} in a graph of {} nodes", node,
              graph.nodes);
    }
  }
}

std::vector<int> sort_by_receiver(Graph& graph) {
  check_edge_endpoints(graph);
  std::vector<int> offsets(graph.nodes + 1);
  std::vector<int> order(graph.edges());
  Graph sorted = graph;
  const auto get_receiver = [&](int edge) { return graph.receivers[edge]; };
  counting_sort(graph.edges(), offsets, get_receiver, [&](int edge, int sorted_index) {
    order[sorted_index] = edge;
    sorted.senders[sorted_index] = graph.senders[edge];
    sorted.receivers[sorted_index] = graph.receivers[edge];
  });
  graph = std::move(sorted);
  return order;
}

void sort_symmetric(Graph& graph) {
  sort_by_receiver(graph);
  std::swap(graph.senders, graph.receivers);
  sort_by_receiver(graph);
}

template <class Value>
static std::vector<Value> gather_rows(std::span<const Value> values, int cols, std::span<const int> order) {
  std::vector<Value> result;
  result.reserve(order.size() * cols);
  for (const size_t row : order) {
    const auto source = values.subspan(row * cols, cols);
    result.insert(result.end(), source.begin(), source.end());
  }
  return result;
}

std::vector<float> permute_rows(std::span<const float> values, int cols, std::span<const int> order) {
  return gather_rows(values, cols, order);
}

std::vector<double> permute_rows(std::span<const double> values, int cols, std::span<const int> order) {
  return gather_rows(values, cols, order);
}

void build_csr_on_host(const int* row_to_segment, int row_count, int segment_count, int* offsets, int* order) {
  const auto get_segment = [&](int row) { return row_to_segment[row]; };
  counting_sort(row_count, {offsets, offsets + segment_count + 1}, get_segment, [&](int row, int sorted_index) {
    if (order != nullptr) order[sorted_index] = row;
  });
}

}  // namespace gnnengine
