#include "model/data/graph_builder.hpp"

#include <algorithm>
#include <cmath>

#include <numeric>
#include "core/mesh/coarsen.hpp"
#include "core/mesh/surface.hpp"
#include "model/data/mesh_features.hpp"
#include "model/data/step_constraint.hpp"
#include "model/data/wall_encoding.hpp"
#include "model/network/processor_block.hpp"

namespace gnnengine {
namespace {

Features normalise_features(Features features, const FeatureStatistics& statistics) {
  const size_t cols = features.cols;
  require(statistics.means.size() == cols, "the model's normalisation has {} features, but the mesh has {}",
          statistics.means.size(), cols);
  for (size_t row_offset = 0; row_offset < features.values.size(); row_offset += cols) {
    for (size_t col = 0; col < cols; ++col) {
      features.values[row_offset + col] =
          (features.values[row_offset + col] - statistics.means[col]) / statistics.stds[col];
    }
  }
  return features;
}

Features concatenate_columns(const Features& left, const Features& right) {
  Features result{left.cols + right.cols, std::vector<float>(left.values.size() + right.values.size())};
  float* out = result.values.data();
  for (size_t row = 0; row < left.values.size() / left.cols; ++row) {
    for (const Features* part : {&left, &right}) {
      for (int col = 0; col < part->cols; ++col) *out++ = part->values[row * part->cols + col];
    }
  }
  return result;
}

class GraphBuilder {
 public:
  GraphBuilder(const Model& model, const SimulationCase& simulation_case)
      : model_(model),
        config_(model.get_network_config()),
        simulation_case_(simulation_case),
        domain_(simulation_case.mesh.domain) {}

  InputGraph build_input_graph(LossTables loss_tables) && {
    const bool has_loss = loss_tables == LossTables::included;
    const ModelMesh& mesh = simulation_case_.mesh;
    schema_.items = graph_.add_row_set(1);
    MeshLevel mesh_level = make_finest_level(mesh);
    schema_.levels.resize(config_.level_count());
    const int node_set = schema_.levels[0].nodes = graph_.add_row_set(mesh.cells.size());
    for (int level_index = 0; level_index < config_.level_count(); ++level_index) {
      const bool is_coarsest = level_index + 1 == config_.level_count();
      Coarsening coarsening = is_coarsest ? Coarsening{} : coarsen(domain_, mesh_level);
      add_level(level_index, mesh_level, coarsening, has_loss);
      if (!is_coarsest) mesh_level = std::move(coarsening.coarse_level);
    }

    if (config_.wall_edges) add_wall_edges(mesh_level);
    if (config_.shape_embedding)
      schema_.shape_features = add_feature_table(schema_.items, compute_shape_features(model_.wall_encoding, mesh));
    schema_.dirichlet_values =
        graph_.add_feature_table(node_set, config_.channel_count(), simulation_case_.dirichlet_values);
    if (has_loss) {
      schema_.prescribed = add_feature_table(
          node_set,
          {config_.channel_count(), {simulation_case_.prescribed.begin(), simulation_case_.prescribed.end()}});
      schema_.loss_weights =
          add_feature_table(node_set, {config_.channel_count(), compute_loss_weights(model_, simulation_case_)});
    }
    if (has_loss && !model_.config.training.has_boundary_noise) {
      Features mask{1, {}};
      for (const Marker marker : mesh.markers) mask.values.push_back(marker == Marker::fluid ? 1 : 0);
      schema_.noise_mask = add_feature_table(node_set, std::move(mask));
    }
    for (const auto& constraint : make_step_constraints(model_)) {
      std::vector<int>& table_indices = schema_.constraint_tables.emplace_back();
      for (Features& table : constraint->make_node_tables(simulation_case_, has_loss))
        table_indices.push_back(add_feature_table(node_set, std::move(table)));
    }
    return {std::move(graph_), std::move(schema_)};
  }

 private:
  int add_feature_table(int row_set, Features features) {
    return graph_.add_feature_table(row_set, features.cols, std::move(features.values));
  }

  void add_level(int level_index, const MeshLevel& mesh_level, const Coarsening& coarsening, bool has_loss) {
    GraphSchema::Level& level_schema = schema_.levels[level_index];
    const Features offsets = compute_parent_offsets(mesh_level, coarsening);
    if (!coarsening.parents.empty()) {
      const int coarser_node_set = schema_.levels[level_index + 1].nodes =
          graph_.add_row_set(coarsening.coarse_level.cells.size());
      level_schema.parents = graph_.add_index_map(level_schema.nodes, coarser_node_set, true, coarsening.parents);
    }
    if (level_index == 0) {
      Features features =
          normalise_features(compute_node_features(model_, simulation_case_), model_.normalisation.nodes);
      if (!coarsening.parents.empty()) features = concatenate_columns(features, offsets);
      if (config_.fourier_octave_count > 0)
        features = concatenate_columns(features, compute_fourier_features(model_, simulation_case_.mesh));
      schema_.static_node_features = add_feature_table(level_schema.nodes, std::move(features));
    }
    if (config_.level_count() > 1 || config_.global_feature_count > 0) {
      level_schema.features = add_feature_table(
          level_schema.nodes, concatenate_columns(compute_position_features(level_index, mesh_level), offsets));
    }
    const bool has_attention = config_.has_attention(level_index);
    if (has_attention)
      level_schema.node_weights = add_feature_table(level_schema.nodes, compute_node_weights(mesh_level));
    if (config_.global_feature_count > 0 || has_attention ||
        (level_index == 0 && model_.config.training.loss == LossKind::relative_l2)) {
      level_schema.items =
          graph_.add_index_map(level_schema.nodes, schema_.items, true, std::vector<int>(mesh_level.cells.size()));
    }
    const BlockTopology topology = config_.get_level_block_count(level_index) > 0
                                       ? find_processor_block_type(config_.block).topology
                                       : BlockTopology{};
    if (topology.has_side_neighbours || (has_loss && config_.is_stochastic())) {
      for (std::vector<int>& neighbours :
           find_side_neighbours(domain_.dimensions, mesh_level, simulation_case_.periodicity)) {
        level_schema.side_neighbours.push_back(
            graph_.add_index_map(level_schema.nodes, level_schema.nodes, false, std::move(neighbours)));
      }
    }
    if (!topology.has_edges) return;
    const int edge_set = graph_.add_row_set(mesh_level.graph.senders.size());
    level_schema.senders = graph_.add_index_map(edge_set, level_schema.nodes, false, mesh_level.graph.senders);
    level_schema.receivers = graph_.add_index_map(edge_set, level_schema.nodes, true, mesh_level.graph.receivers);
    level_schema.edge_features = add_feature_table(
        edge_set, level_index == 0
                      ? normalise_features(compute_edge_features(simulation_case_), model_.normalisation.edges)
                      : compute_coarse_edge_features(mesh_level));
  }

  Features compute_node_weights(const MeshLevel& mesh_level) const {
    const double total = std::accumulate(mesh_level.volumes.begin(), mesh_level.volumes.end(), 0.0);
    Features weights{1, {}};
    for (const double volume : mesh_level.volumes)
      weights.values.push_back(config_.is_surface ? static_cast<float>(volume / total) : 1);
    return weights;
  }

  /// Returns position, fluid fraction and refinement level, normalised like the node features of the finest level.
  Features compute_position_features(int level_index, const MeshLevel& mesh_level) const {
    const int dimensions = domain_.dimensions;
    const FeatureStatistics& statistics = model_.normalisation.nodes;
    Features features{dimensions + 2, {}};
    features.values.reserve(mesh_level.cells.size() * features.cols);
    for (size_t node = 0; node < mesh_level.cells.size(); ++node) {
      const Cell cell = mesh_level.cells[node];
      for (int axis = 0; axis < dimensions; ++axis) {
        const auto position = static_cast<float>(
            model_.config.features.position_inputs ? mesh_level.centres[node][axis] - model_.position_origin[axis] : 0);
        features.values.push_back((position - statistics.means[axis]) / statistics.stds[axis]);
      }
      features.values.push_back(
          config_.is_surface ? 0 : static_cast<float>(2 * (1 - mesh_level.volumes[node] / domain_.volume(cell))));
      features.values.push_back(model_.is_mesh_independent()
                                    ? 0
                                    : static_cast<float>(cell.level + level_index) - statistics.means[dimensions + 1]);
    }
    return features;
  }

  /// Returns each node's offset from its parent's centre, in [-1, 1], and a flag for a node that covers its entire
  /// parent.
  Features compute_parent_offsets(const MeshLevel& mesh_level, const Coarsening& coarsening) const {
    Features features{domain_.dimensions + 1, {}};
    features.values.reserve(mesh_level.cells.size() * features.cols);
    for (size_t node = 0; node < coarsening.parents.size(); ++node) {
      const Cell parent = coarsening.coarse_level.cells[coarsening.parents[node]];
      const Point centre = domain_.centre(parent);
      for (int axis = 0; axis < domain_.dimensions; ++axis) {
        features.values.push_back(
            static_cast<float>(4 * (mesh_level.centres[node][axis] - centre[axis]) / domain_.size(parent)));
      }
      features.values.push_back(mesh_level.cells[node].level <= parent.level ? 1.0F : 0.0F);
    }
    features.values.resize(mesh_level.cells.size() * features.cols);
    return features;
  }

  /// Returns the same edge features as on the finest level, in units of the receiver's cell size.
  Features compute_coarse_edge_features(const MeshLevel& mesh_level) const {
    Features features{domain_.dimensions + 1, {}};
    for (int edge = 0; edge < mesh_level.graph.edges(); ++edge) {
      const int receiver = mesh_level.graph.receivers[edge];
      const Point& centre = mesh_level.centres[receiver];
      const Point sender =
          simulation_case_.periodicity.find_nearest_image(mesh_level.centres[mesh_level.graph.senders[edge]], centre);
      append_offset(features.values, domain_.dimensions, sender, centre, domain_.size(mesh_level.cells[receiver]));
    }
    return features;
  }

  void add_wall_edges(const MeshLevel& coarsest_level) {
    WallEdges wall_edges = build_wall_edges(model_, simulation_case_, coarsest_level);
    const int edge_set = graph_.add_row_set(wall_edges.senders.size());
    schema_.wall_senders =
        graph_.add_index_map(edge_set, schema_.levels.front().nodes, false, std::move(wall_edges.senders));
    schema_.wall_receivers =
        graph_.add_index_map(edge_set, schema_.levels.back().nodes, true, std::move(wall_edges.receivers));
    schema_.wall_features = add_feature_table(edge_set, std::move(wall_edges.features));
  }

  const Model& model_;
  NetworkConfig config_;
  const SimulationCase& simulation_case_;
  const Domain& domain_;
  HeteroGraph graph_;
  GraphSchema schema_;
};

}  // namespace

MeshLevel make_finest_level(const ModelMesh& mesh) {
  MeshLevel level{mesh.cells, mesh.compute_centres(), {}, mesh.graph};
  for (size_t node = 0; node < mesh.size(); ++node) level.volumes.push_back(mesh.fluid_volume(node));
  for (size_t node = 0; node < mesh.size() && mesh.is_surface(); ++node)
    level.facing_sides.push_back(
        static_cast<uint8_t>(find_facing_side(mesh.unstructured->boundary_faces[node].area_normal)));
  return level;
}

InputGraph build_input_graph(const Model& model, const SimulationCase& simulation_case, LossTables loss_tables) {
  return GraphBuilder(model, simulation_case).build_input_graph(loss_tables);
}

std::vector<float> compute_loss_weights(const Model& model, const SimulationCase& simulation_case) {
  const TrainingSettings& training = model.config.training;
  const ModelMesh& mesh = simulation_case.mesh;
  const std::vector<size_t> field_indices = map_channels_to_fields(model.fields);
  const double reference_volume =
      mesh.is_surface() ? std::reduce(mesh.unstructured->volumes.begin(), mesh.unstructured->volumes.end())
                        : mesh.domain.volume({});
  std::vector<float> weights;
  weights.reserve(simulation_case.dirichlet_values.size());
  for (size_t cell = 0; cell < mesh.cells.size(); ++cell) {
    const double relative_volume = mesh.fluid_volume(cell) / reference_volume;
    const double volume_weight =
        std::pow(relative_volume * static_cast<double>(mesh.cells.size()), training.area_weight);
    for (const size_t field_index : field_indices) {
      const double weight = volume_weight * training.get_loss_weight(model.fields[field_index]);
      weights.push_back(kernels::is_unconstrained(simulation_case.dirichlet_values[weights.size()])
                            ? static_cast<float>(weight)
                            : 0.0F);
    }
  }
  return weights;
}

}  // namespace gnnengine
