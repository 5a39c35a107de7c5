#pragma once

#include <vector>

namespace gnnengine {

/// Indices of the row sets, index tables and feature tables in a HeteroGraph; -1 for those that the model does not use.
struct GraphSchema {
  struct Level {
    int nodes = -1;
    int features = -1;
    int items = -1;
    int parents = -1;
    int senders = -1;
    int receivers = -1;
    int edge_features = -1;
    std::vector<int> side_neighbours = {};
    int node_weights = -1;
  };

  std::vector<Level> levels;
  int items = -1;
  int shape_features = -1;
  int wall_senders = -1;
  int wall_receivers = -1;
  int wall_features = -1;

  // Feature tables over the nodes of the finest level.
  int static_node_features = -1;
  int dirichlet_values = -1;
  int prescribed = -1;
  int noise_mask = -1;
  int loss_weights = -1;
  std::vector<std::vector<int>> constraint_tables = {};  ///< For each StepConstraint.
};

}  // namespace gnnengine
