// Builds the network's input graph for a simulation case, and the schema that indexes its row sets and tables.
#pragma once

#include <vector>

#include "core/graph/hetero_graph.hpp"
#include "model/network/graph_schema.hpp"

namespace gnnengine {

struct MeshLevel;
struct Model;
struct ModelMesh;
struct SimulationCase;

struct InputGraph {
  HeteroGraph graph;
  GraphSchema schema;
};

/// Whether a graph includes the tables that only the training loss reads.
enum class LossTables : uint8_t { included, omitted };

MeshLevel make_finest_level(const ModelMesh& mesh);

InputGraph build_input_graph(const Model& model, const SimulationCase& simulation_case,
                             LossTables loss_tables = LossTables::included);

/// Returns the loss weight of each state entry, as [cell, channel].
std::vector<float> compute_loss_weights(const Model& model, const SimulationCase& simulation_case);

}  // namespace gnnengine
