// Measures wall coordinates from fluid fractions, so that NURBS geometries and solver frames give the same values.
#pragma once

#include <span>
#include <vector>

#include "core/mesh/mesh_template.hpp"

namespace gnnengine {

/// An axis-aligned line of cells through `cell`, which meets a wall in the direction of `side`.
struct Probe {
  Cell cell;
  int side = 0;

  friend bool operator==(const Probe&, const Probe&) = default;
};

/// Returns the probe's intersection with the wall nearest to `probe.cell`. The wall coordinate is on axis `side` / 2.
Point find_wall_point(const ModelMesh& mesh, const Probe& probe);

/// Meshes that are loaded on demand, because they may not all fit in memory.
struct MeshSequence {
  size_t count;
  std::function<std::shared_ptr<const ModelMesh>(size_t)> load_mesh;
};

/// Returns up to `max_count` probes that cross a wall at a steep angle in every mesh, distributed over the walls that
/// differ between the meshes.
std::vector<Probe> choose_probes(const MeshSequence& meshes, int max_count);

}  // namespace gnnengine
