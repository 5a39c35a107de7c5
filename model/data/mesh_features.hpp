// The static node and edge features of a case's finest level, before normalisation.
#pragma once

#include "model/data/simulation_case.hpp"

namespace gnnengine {

/// Appends `point - origin` and its length, in units of `unit`.
void append_offset(std::vector<float>& values, int dimensions, const Point& point, const Point& origin, double unit);

/// Returns position, fluid fraction, refinement level, one-hot boundary marker, patch features and run values for each
/// node.
Features compute_node_features(const Model& model, const SimulationCase& simulation_case);
/// Returns the sender's position relative to the receiver, and their distance, for each edge.
Features compute_edge_features(const SimulationCase& simulation_case);

/// Returns the outward unit normal of each node of `surface`.
Features compute_surface_normals(const Mesh& surface);

/// Returns the sine and cosine of each coordinate at model.fourier_octaves wavelengths, which halve from twice the size
/// of the model's domain. In a volume mesh, a wave fades where the cells cannot resolve it.
Features compute_fourier_features(const ModelDefinition& model, const Mesh& mesh);

}  // namespace gnnengine
