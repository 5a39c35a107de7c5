#include "model/data/batch.hpp"

#include <algorithm>
#include "model/data/step_constraint.hpp"

namespace gnnengine {
namespace {

std::vector<std::vector<int>> collect_row_counts(std::span<const DeviceCase> cases) {
  std::vector<std::vector<int>> row_counts;
  for (const DeviceCase& simulation_case : cases) row_counts.push_back(simulation_case.graph().schema().sizes);
  return row_counts;
}

}  // namespace

std::vector<kernels::Channel> make_channels(const Model& model) {
  const FeatureStatistics& state = model.normalisation.state;
  const FeatureStatistics& change = model.normalisation.change;
  std::vector<kernels::Channel> channels;
  for (const FieldSpec& field : model.fields) {
    for (int component = 0; component < field.components; ++component) {
      const size_t index = channels.size();
      channels.push_back({state.means[index], state.stds[index], change.means[index], change.stds[index],
                          model.config.training.get_noise_std(field, state.stds[index])});
      if (model.is_output_only(field)) channels.back().residual_mask = channels.back().noise = 0;
    }
  }
  for (const auto& constraint : make_step_constraints(model)) constraint->restrict_channels(channels);
  for (const int index : model.normalisation.constant_channels) {
    kernels::Channel& channel = channels[index];
    channel.change_mean = (1 - channel.residual_mask) * channel.mean;
    channel.change_std = channel.noise = 0;
  }
  return channels;
}

DeviceCase::DeviceCase(Backend& backend, InputGraph input_graph) : graph_(backend) {
  PackedCase packed(std::move(input_graph));
  assign(packed, false);
}

void DeviceCase::assign(PackedCase& packed, bool adds_headroom) {
  graph_.assign(packed.graph, adds_headroom);
  schema_ = packed.schema;
}

kernels::BatchItem DeviceCase::make_item(const float* state, double time) const {
  return {
      .index_maps = graph_.index_maps(), .tables = graph_.tables(), .state = state, .time = static_cast<float>(time)};
}

Batch::Batch(Backend& backend, const Model& model, std::span<const DeviceCase> cases)
    : Batch(backend, model, cases[0], collect_row_counts(cases), 0) {}

Batch::Batch(Backend& backend, const Model& model, const DeviceCase& prototype,
             std::span<const std::vector<int>> row_counts, int batch_size)
    : Batch(backend, model, prototype,
            batch_size > 0 ? BatchCapacity::fit_any_samples(row_counts, batch_size)
                           : BatchCapacity::fit_all(row_counts)) {}

Batch::Batch(Backend& backend, const Model& model, const DeviceCase& prototype, const BatchCapacity& capacity)
    : backend_(backend),
      schema_(prototype.schema()),
      graph_(backend, prototype.graph().schema(), capacity),
      max_node_count_(static_cast<int>(capacity.item_rows[schema_.levels[0].nodes])),
      channels_(backend, make_channels(model)),
      items_(backend, capacity.item_count),
      state_(backend, node_extent().capacity * channels_.size()) {}

void Batch::select(std::span<const Entry> entries) {
  selected_graphs_.clear();
  host_items_.clear();
  for (const Entry& entry : entries) {
    selected_graphs_.push_back(&entry.simulation_case->graph());
    host_items_.push_back(entry.item);
  }
  graph_.select(selected_graphs_);
  host_items_.resize(items_.size());
  backend_.store<kernels::BatchItem>(items_.data(), host_items_);
}

void Batch::collate() const {
  graph_.collate(items());
  collate_state();
}

void Batch::collate_state() const {
  const auto find_table = [&](int index) { return index >= 0 ? graph_.table(index) : Matrix{}; };
  backend_.for_each(node_extent().rows, 1,
                    kernels::CollateState{items(), nodes(), channels(), graph_.table(schema_.dirichlet_values),
                                          find_table(schema_.prescribed), find_table(schema_.noise_mask), state()});
}

}  // namespace gnnengine
