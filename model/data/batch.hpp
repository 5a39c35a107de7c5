// Simulation cases on the device, and their collation into one batched graph with a physical state.
#pragma once

#include <span>
#include <vector>

#include "model/data/graph_builder.hpp"
#include "model/data/simulation_case.hpp"

namespace gnnengine {

/// A simulation case in its upload layout. Construction needs no device, so it can run on any thread.
struct PackedCase {
  explicit PackedCase(InputGraph input_graph)
      : graph(std::move(input_graph.graph)), schema(std::move(input_graph.schema)) {}

  PackedHeteroGraph graph;
  GraphSchema schema;
};

class DeviceCase {
 public:
  /// Empty until assigned.
  explicit DeviceCase(Backend& backend) : graph_(backend) {}
  DeviceCase(Backend& backend, const Model& model, const SimulationCase& simulation_case)
      : DeviceCase(backend, build_input_graph(model, simulation_case)) {}
  DeviceCase(Backend& backend, InputGraph input_graph);

  /// Uploads `packed`; see DeviceHeteroGraph::assign.
  void assign(PackedCase& packed, bool adds_headroom);

  const DeviceHeteroGraph& graph() const { return graph_; }
  const GraphSchema& schema() const { return schema_; }
  /// `state` is a device pointer, and `time` is relative to Model::clock_start.
  kernels::BatchItem make_item(const float* state, double time) const;

 private:
  DeviceHeteroGraph graph_;
  GraphSchema schema_;
};

/// Returns the normalisation, the training noise and the bounds of each state channel.
std::vector<kernels::Channel> make_channels(const Model& model);

class Batch {
 public:
  struct Entry {
    const DeviceCase* simulation_case;
    kernels::BatchItem item;
  };

  /// Allocates capacity for all `cases` together.
  Batch(Backend& backend, const Model& model, std::span<const DeviceCase> cases);
  /// Allocates capacity for any `batch_size` cases, sampled with replacement, or for all cases if `batch_size` is 0.
  /// `prototype` supplies the schema, and `row_counts` is [case, row set].
  Batch(Backend& backend, const Model& model, const DeviceCase& prototype, std::span<const std::vector<int>> row_counts,
        int batch_size);
  Batch(Backend& backend, const Model& model, const DeviceCase& prototype, const BatchCapacity& capacity);

  /// Sets the items that collate() reads. Does not synchronise with the device.
  void select(std::span<const Entry> entries);
  /// Collates the selected items' graphs and states. Only enqueues kernels, so it can be captured in a CUDA graph.
  /// Items with target states receive the training noise.
  void collate() const;
  /// Collates only the states, for when the selected graphs are unchanged.
  void collate_state() const;

  const GraphSchema& schema() const { return schema_; }
  const BatchedGraph& graph() const { return graph_; }
  const kernels::BatchItem* items() const { return items_.data(); }
  const kernels::Channel* channels() const { return channels_.data(); }
  const Extent& node_extent() const { return graph_.extent(schema_.levels[0].nodes); }
  kernels::RowSet nodes() const { return graph_.rows(schema_.levels[0].nodes); }
  /// Node count of the largest case.
  int max_node_count() const { return max_node_count_; }
  /// [node, channel]: the concatenated items, followed by padding.
  Matrix state() const { return dense(state_.data(), node_extent().rows, static_cast<int>(channels_.size())); }

 private:
  Backend& backend_;
  GraphSchema schema_;
  BatchedGraph graph_;
  int max_node_count_;
  Buffer<kernels::Channel> channels_;
  Buffer<kernels::BatchItem> items_;
  std::vector<kernels::BatchItem> host_items_;
  std::vector<const DeviceHeteroGraph*> selected_graphs_;
  Buffer<float> state_;
};

}  // namespace gnnengine
