// The boundary faces of an unstructured mesh through which liquid enters and leaves.
#pragma once

#include "model/data/simulation_case.hpp"

namespace gnnengine {

struct Openings {
  /// The faces whose inflow follows from their nodes' state. Excludes those on which patches prescribe it.
  std::vector<InletFace> inlet_faces;
  std::vector<BoundaryFace> outlet_faces;
};

/// Classifies the faces by the conditions on the case's patches, or without those by its markers.
Openings find_openings(const ModelDefinition& model, const SimulationCase& simulation_case);

/// The position of a node relative to its nearest outlet.
struct OutletOffset {
  double distance;
  Point normal;      ///< Outward, of unit length.
  double cell_size;  ///< Along `normal`.
};

/// Returns one entry per node, or none if there are no `outlet_faces`.
std::vector<OutletOffset> measure_outlet_offsets(const ModelMesh& mesh, std::span<const BoundaryFace> outlet_faces);

}  // namespace gnnengine
