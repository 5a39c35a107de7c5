// Wall inputs of the network: the wall coordinates, and edges from wall points to downstream nodes.
#pragma once

#include "core/mesh/coarsen.hpp"
#include "model/data/simulation_case.hpp"

namespace gnnengine {

WallEncoding fit_wall_encoding(const MeshSequence& meshes, int point_count);

/// Returns an error message if the wall of `mesh` is far from the model's probes, and otherwise an empty string.
std::string describe_wall_mismatch(const WallEncoding& wall, const ModelMesh& mesh);

/// Returns one row: the whitened wall coordinates.
Features compute_shape_features(const WallEncoding& wall, const ModelMesh& mesh);

struct WallEdges {
  std::vector<int> senders;    ///< Cell indices in the case's mesh.
  std::vector<int> receivers;  ///< Node indices in the mesh level. Non-decreasing.
  /// The wall point's position relative to the receiver, their distance, the point's standardised displacement from its
  /// training mean, and its normal.
  Features features;
};

/// Builds edges from each wall point to a subsample of the nodes of `mesh_level` that are downstream of it.
WallEdges build_wall_edges(const Model& model, const SimulationCase& simulation_case, const MeshLevel& mesh_level);

}  // namespace gnnengine
