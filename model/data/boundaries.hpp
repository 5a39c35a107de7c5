// The named boundaries of an unstructured mesh.
#pragma once

#include <vector>

#include "model/spec/model.hpp"

namespace gnnengine {

/// A node in a corner also has faces on the adjacent boundary. Returns, of the faces of the nodes with `marker`, those
/// whose normals agree best with the normals at the neighbouring nodes with that marker.
std::vector<BoundaryFace> find_marked_faces(const ModelMesh& mesh, Marker marker);

/// Returns the patches of `mesh`. Unless they have types, adds "wall", "inlet" and "outlet" for the markers that it
/// has. A surface is one wall, and a tree has no boundaries.
std::vector<Patch> list_boundaries(const ModelDefinition& model, const ModelMesh& mesh);

/// How the shear stress on a wall follows from the velocity in the adjacent cell.
enum class WallTreatment : uint8_t { resolved, log_law, unknown };

WallTreatment find_wall_treatment(const ModelDefinition& model, const Patch& wall);

/// The name of the kinematic viscosity among the run values of an OpenFOAM case.
inline constexpr const char* kViscosityName = "transportProperties.nu";

/// Sets the keys of [metrics] that the config omits from one case.
void choose_metric_defaults(Model& model, const ModelMesh& mesh, const Design& design);

}  // namespace gnnengine
