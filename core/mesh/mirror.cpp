#include "core/mesh/mirror.hpp"

#include <algorithm>
#include <cmath>

namespace gnnengine {

Mirror::Mirror(const Domain& domain, int axis) : domain_(domain), axis_(axis) {
  require(axis < domain.dimensions, "training.mirror selects the {} axis, but the runs are {}D", "xyz"[axis],
          domain.dimensions);
  require(!domain.axisymmetric || axis == 0,
          "training.mirror selects the y axis, which is the radius of axisymmetric runs");
  constexpr double kTolerance = 1e-5;
  const double relative_extent = (domain.upper[axis] - domain.lower[axis]) / domain.root_size;
  while (std::abs(std::remainder(relative_extent, std::ldexp(1.0, -coarsest_level_))) > kTolerance) ++coarsest_level_;
  coarsest_cell_count_ = static_cast<int>(std::lround(std::ldexp(relative_extent, coarsest_level_)));
}

Cell Mirror::reflect_cell(Cell cell) const {
  require(cell.level >= coarsest_level_, "training.mirror: a cell of level {} has no mirror image in this domain",
          cell.level);
  CellIndex index = domain_.index(cell);
  index[axis_] = (coarsest_cell_count_ << (cell.level - coarsest_level_)) - 1 - index[axis_];
  return domain_.cell(cell.level, index);
}

std::vector<int> Mirror::reflect(Cells& cells) const {
  for (Cell& cell : cells) cell = reflect_cell(cell);
  return sort_cells(domain_, cells);
}

std::vector<int> Mirror::reflect(ModelMesh& mesh) const {
  std::vector<int> order = reflect(mesh.cells);
  mesh.fluid = permute_rows(mesh.fluid, 1, order);
  const std::vector<Marker> markers = mesh.markers;
  std::ranges::transform(order, mesh.markers.begin(), [&](int index) { return markers[index]; });
  mesh.graph = build_face_graph(domain_, mesh.cells);
  return order;
}

Cells Mirror::symmetrise_cells(const Cells& cells) const {
  const Cells refined = refine(domain_, cells, [&](Cell cell) { return cell.level < coarsest_level_; });
  Cells reflected = refined;
  reflect(reflected);
  return refine(domain_, refined, [&](Cell cell) {
    const auto overlapping = find_overlapping_cells(domain_, reflected, cell);
    return !overlapping.empty() && overlapping[0].level > cell.level;
  });
}

}  // namespace gnnengine
