// Graphs and random data for benchmarks.
#pragma once

#include <filesystem>

#include "model/network/passes.hpp"

namespace gnnengine::bench {

enum class MeshKind : uint8_t { squares, triangles, hubs };

// Graphs are ordered as after an import: nodes in Z-order (Morton order), and edges sorted by receiver.
/// Returns a graph of about `node_count` nodes. If `is_shuffled`, they are permuted randomly before sorting.
Graph make_synthetic_graph(MeshKind kind, int node_count, bool is_shuffled);
/// Reads an HDF5 file with the datasets `senders`, `receivers` and optionally `positions`, and the attribute `nodes`.
Graph read_graph(const std::filesystem::path& path);
Graph make_disjoint_copies(const Graph& graph, int copy_count);

void fill_with_normal_samples(Buffer<float>& buffer, uint64_t key);

/// The same workload as mgn_peer.py: 12 node inputs, 3 edge inputs and 4 outputs.
struct ModelWorkload {
  ModelWorkload(Backend& backend, const Graph& host_graph, int width, int block_count);

  ForwardPass make_forward_pass() { return {network, parameters, data}; }
  TrainingStep make_training_step(const PassOptions& options);
  /// Returns the matmul FLOPs of one forward pass, with node latents projected before they are gathered.
  double count_forward_flops() const;

  Network network;
  Parameters parameters;
  DeviceGraph graph;
  NetworkData data;
  std::optional<Adam> adam;
};

}  // namespace gnnengine::bench
