#include "core/mesh/wall_probes.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace gnnengine {
namespace {

/// The tolerance for pure fluid and pure solid cells. Solver output has rounded fluid fractions.
constexpr double kPurityTolerance = 1e-3;

double compute_cell_fluid_fraction(const ModelMesh& mesh, Cell cell) {
  double fluid = 0;
  for (const Cell& overlapping : find_overlapping_cells(mesh.domain, mesh.cells, cell)) {
    fluid += mesh.fluid[&overlapping - mesh.cells.data()] *
             std::min(1.0, mesh.domain.box_volume(overlapping) / mesh.domain.box_volume(cell));
  }
  return fluid;
}

struct WallCrossing {
  Point point;
  bool is_sharp;  ///< Whether the line goes from pure fluid to pure solid within a few cells.
};

/// Height function method: the sum of the fluid fractions along the line gives the wall's position on it.
WallCrossing find_wall_crossing(const ModelMesh& mesh, const Probe& probe) {
  constexpr int kMaxCutCellCount = 3;
  const Domain& domain = mesh.domain;
  Cell start = probe.cell;
  while (compute_cell_fluid_fraction(mesh, start) < 1 - kPurityTolerance) {
    const auto previous = domain.find_neighbour(start, probe.side ^ 1);
    if (!previous) return {domain.centre(probe.cell), false};
    start = *previous;
  }
  double length = -0.5;
  int cut_cell_count = 0;
  std::optional<Cell> cell = start;
  for (; cell; cell = domain.find_neighbour(*cell, probe.side)) {
    const double fluid = compute_cell_fluid_fraction(mesh, *cell);
    length += fluid;
    if (fluid < kPurityTolerance) break;
    if (fluid < 1 - kPurityTolerance) ++cut_cell_count;
  }
  Point point = domain.centre(start);
  point[probe.side / 2] += (probe.side % 2 == 0 ? -length : length) * domain.size(start);
  return {point, cell && cut_cell_count <= kMaxCutCellCount};
}

/// Returns a probe for each face between a fluid cell and a solid, subsampled to at most kMaxCandidateCount.
std::vector<Probe> find_candidate_probes(const ModelMesh& mesh) {
  std::vector<Probe> probes;
  for (const Cell cell : mesh.cells) {
    for (int side = 0; side < 2 * mesh.domain.dimensions; ++side) {
      const auto neighbour = mesh.domain.find_neighbour(cell, side);
      if (neighbour && find_overlapping_cells(mesh.domain, mesh.cells, *neighbour).empty())
        probes.push_back({cell, side});
    }
  }
  constexpr size_t kMaxCandidateCount = 2000;
  std::erase_if(probes, [index = size_t{0}, stride = 1 + probes.size() / kMaxCandidateCount](const Probe&) mutable {
    return index++ % stride != 0;
  });
  return probes;
}

/// Selects up to `max_count` probes by farthest point sampling.
std::vector<Probe> sample_farthest_probes(const Domain& domain, const std::vector<Probe>& probes, int max_count) {
  std::vector<Probe> selected;
  std::vector<double> distances(probes.size(), INFINITY);
  while (std::ssize(selected) < max_count && !probes.empty()) {
    const auto farthest = std::ranges::max_element(distances);
    if (*farthest == 0) break;
    selected.push_back(probes[farthest - distances.begin()]);
    const auto [x, y, z] = domain.centre(selected.back().cell);
    for (size_t index = 0; index < probes.size(); ++index) {
      const Point centre = domain.centre(probes[index].cell);
      distances[index] = std::min(distances[index], std::hypot(centre[0] - x, centre[1] - y, centre[2] - z));
    }
  }
  return selected;
}

}  // namespace

Point find_wall_point(const ModelMesh& mesh, const Probe& probe) { return find_wall_crossing(mesh, probe).point; }

std::vector<Probe> choose_probes(const MeshSequence& meshes, int max_count) {
  struct Candidate {
    Probe probe;
    double first_coordinate;
    double max_displacement = 0;
  };
  const std::shared_ptr<const ModelMesh> first_mesh = meshes.load_mesh(0);
  const Domain& domain = first_mesh->domain;
  std::vector<Candidate> candidates;
  for (const Probe& probe : find_candidate_probes(*first_mesh))
    candidates.push_back({probe, find_wall_point(*first_mesh, probe)[probe.side / 2]});
  for (size_t mesh_index = 0; mesh_index < meshes.count; ++mesh_index) {
    const std::shared_ptr<const ModelMesh> mesh = meshes.load_mesh(mesh_index);
    for (Candidate candidate : std::exchange(candidates, {})) {
      const auto [point, is_sharp] = find_wall_crossing(*mesh, candidate.probe);
      candidate.max_displacement =
          std::max(candidate.max_displacement, std::abs(point[candidate.probe.side / 2] - candidate.first_coordinate));
      if (is_sharp) candidates.push_back(candidate);
    }
  }
  std::vector<Probe> sharp_probes;
  std::vector<Probe> varying_probes;
  for (const Candidate& candidate : candidates) {
    constexpr double kToleranceInCells = 0.05;
    sharp_probes.push_back(candidate.probe);
    if (candidate.max_displacement > kToleranceInCells * domain.size(candidate.probe.cell))
      varying_probes.push_back(candidate.probe);
  }
  return sample_farthest_probes(domain, varying_probes.empty() ? sharp_probes : varying_probes, max_count);
}

}  // namespace gnnengine
