// Mesh helpers that several test files use.
#pragma once

#include "core/mesh/coarsen.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {

inline double integrate_field(const Domain& domain, const Cells& cells, std::span<const float> fluid,
                              std::span<const float> values) {
  double sum = 0;
  for (size_t index = 0; index < cells.size(); ++index)
    sum += fluid[index] > 0 ? domain.volume(cells[index]) * fluid[index] * values[index] : 0;
  return sum;
}

inline Cells make_uniform_cells(const Domain& domain, int level) {
  return refine(domain, {Cell{}}, [&](Cell cell) { return cell.level < level; });
}

inline MeshLevel make_mesh_level(const Domain& domain, const Cells& cells) {
  std::vector<Point> centres;
  std::vector<double> volumes;
  for (const Cell cell : cells) {
    centres.push_back(domain.centre(cell));
    volumes.push_back(domain.volume(cell));
  }
  return {cells, centres, volumes, build_face_graph(domain, cells)};
}

inline Design make_asymmetric_design() {
  return {{"p1", 0.19}, {"p2", -0.06}, {"w", 0.7}, {"weight_upper", 1}, {"weight_lower", 2}};
}

}  // namespace gnnengine::test
