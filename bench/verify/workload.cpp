#include "bench/verify/workload.hpp"

#include <cmath>
#include <numeric>

#include "bench/verify/compare.hpp"
#include "core/base/random.hpp"
#include "core/mesh/tree.hpp"
#include "io/hdf5/hdf5.hpp"

namespace gnnengine::bench {
namespace {

/// Renumbers the nodes of `graph`: new node `i` is old node `order[i]`.
void renumber_nodes(Graph& graph, std::span<const int> order) {
  std::vector<int> new_indices(order.size());
  for (int node = 0; node < graph.nodes; ++node) new_indices[order[node]] = node;
  for (std::vector<int>* endpoints : {&graph.senders, &graph.receivers}) {
    for (int& node : *endpoints) node = new_indices[node];
  }
}

void reorder_by_position(Graph& graph, std::span<const float> positions, int dimensions) {
  sort_by_receiver(graph);
  require(std::ranges::all_of(positions, [](float value) { return std::isfinite(value); }), "a position is not finite");
  const auto [min_value, max_value] = std::ranges::minmax(positions);
  std::vector<Point> points(graph.nodes);
  for (size_t index = 0; index < positions.size(); ++index)
    points[index / dimensions][index % dimensions] = positions[index] - min_value;
  renumber_nodes(
      graph, sort_in_z_order({.dimensions = dimensions, .root_size = max_value > min_value ? max_value - min_value : 1},
                             points));
  sort_by_receiver(graph);
}

}  // namespace

Graph make_synthetic_graph(MeshKind kind, int node_count, bool is_shuffled) {
  constexpr int kHubSpacing = 32;
  const int side_length = std::max(2, static_cast<int>(std::lround(std::sqrt(node_count))));
  Graph graph{side_length * side_length, {}, {}};
  std::vector<float> positions;
  const auto add_undirected_edge = [&](int a, int b) {
    graph.senders.insert(graph.senders.end(), {a, b});
    graph.receivers.insert(graph.receivers.end(), {b, a});
  };
  for (int node = 0; node < graph.nodes; ++node) {
    const int x = node % side_length;
    const int y = node / side_length;
    positions.insert(positions.end(), {static_cast<float>(x), static_cast<float>(y)});
    if (x > 0) add_undirected_edge(node, node - 1);
    if (y > 0) add_undirected_edge(node, node - side_length);
    if (kind == MeshKind::triangles && x > 0 && y > 0) add_undirected_edge(node, node - side_length - 1);
    if (kind == MeshKind::hubs) add_undirected_edge(node, node - x % kHubSpacing - y % kHubSpacing * side_length);
  }
  if (is_shuffled) {
    std::vector<int> order(graph.nodes);
    std::iota(order.begin(), order.end(), 0);
    shuffle(std::span(order), 0);
    renumber_nodes(graph, order);
    positions = permute_rows(positions, 2, order);
  }
  reorder_by_position(graph, positions, 2);
  return graph;
}

Graph read_graph(const std::filesystem::path& path) {
  return with_error_context(path.string(), [&] {
    const hdf5::Object root = hdf5::Object::open(path);
    Graph graph{root.read_integer("nodes", 1, 1 << 30), root["senders"].read<int>(), root["receivers"].read<int>()};
    sort_by_receiver(graph);
    if (!root.has("positions")) return graph;
    const auto [rows, cols] = root["positions"].shape();
    require(rows == static_cast<size_t>(graph.nodes) && (cols == 2 || cols == 3),
            "positions must have {} rows and 2 or 3 columns", graph.nodes);
    reorder_by_position(graph, root["positions"].read<float>(), static_cast<int>(cols));
    return graph;
  });
}

Graph make_disjoint_copies(const Graph& graph, int copy_count) {
  require(int64_t{std::max(graph.nodes, graph.edges())} * copy_count < 1 << 30,
          "{} copies of this graph reach the limit of 2^30 nodes or edges", copy_count);
  Graph combined;
  for (; copy_count > 0; --copy_count, combined.nodes += graph.nodes) {
    for (const int node : graph.senders) combined.senders.push_back(combined.nodes + node);
    for (const int node : graph.receivers) combined.receivers.push_back(combined.nodes + node);
  }
  return combined;
}

void fill_with_normal_samples(Buffer<float>& buffer, uint64_t key) {
  // A prime, so that the pattern's period does not align with the rows.
  constexpr size_t kPatternLength = 262'147;
  const std::vector<float> pattern = verify::make_normal_samples(std::min(kPatternLength, buffer.size()), key);
  for (size_t offset = 0; offset < buffer.size(); offset += kPatternLength)
    buffer.upload(std::span(pattern).first(std::min(kPatternLength, buffer.size() - offset)), offset);
}

ModelWorkload::ModelWorkload(Backend& backend, const Graph& host_graph, int width, int block_count)
    : network({.node_input_count = 12,
               .edge_input_count = 3,
               .output_count = 4,
               .width = width,
               .block_count = block_count}),
      parameters(backend, network.parameters(), make_initial_values(network.parameters(), 0)),
      graph(backend, host_graph),
      data(backend, network.config(), graph) {
  fill_with_normal_samples(data.node_inputs, 1);
  fill_with_normal_samples(data.edge_inputs, 2);
  fill_with_normal_samples(data.outputs, 3);
  data.loss_weights.upload(std::vector<float>(data.loss_weights.size(), 1.0F));
}

TrainingStep ModelWorkload::make_training_step(const PassOptions& options) {
  Adam& optimiser = adam.emplace(parameters, kernels::AdamSettings{});
  optimiser.set_learning_rate(1e-4);
  return {network, parameters, &optimiser, data, options};
}

double ModelWorkload::count_forward_flops() const {
  const NetworkConfig& network_config = network.config();
  const double width = network_config.width;
  const double per_node =
      network_config.node_input_count + network_config.output_count + width * (4 + 6 * network_config.block_count);
  const double per_edge = network_config.edge_input_count + width * (2 + 3 * network_config.block_count);
  return 2 * width * (per_node * graph.nodes().rows + per_edge * graph.edges().rows);
}

}  // namespace gnnengine::bench
