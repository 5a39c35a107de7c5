#include "core/mesh/solids.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/mesh/remap.hpp"

namespace gnnengine {
namespace {

/// Returns the cells of both trees that are not contained in a cell of the other.
Cells merge_to_coarser(const Domain& domain, const Cells& first, const Cells& second) {
  Cells merged;
  std::ranges::merge(first, second, std::back_inserter(merged));
  Cells coarser;
  for (const Cell cell : merged) {
    if (coarser.empty() || domain.end_key(coarser.back()) <= cell.key) coarser.push_back(cell);
  }
  return coarser;
}

}  // namespace

bool touches_any_side(const Domain& domain, Cell cell) {
  for (int side = 0; side < 2 * domain.dimensions; ++side) {
    if (domain.touches(cell, side)) return true;
  }
  return false;
}

std::string format_point(const Domain& domain, const Point& point) {
  return fmt::format("({:g})", fmt::join(std::span(point).first(domain.dimensions), ", "));
}

std::optional<Point> find_fluid_mismatch(const Mesh& first, std::span<const float> first_fluid, const Mesh& second,
                                         std::span<const float> second_fluid, float tolerance) {
  const auto find_first_mismatch = [&](const Mesh& mesh, std::span<const float> a,
                                       std::span<const float> b) -> std::optional<Point> {
    for (size_t node = 0; node < mesh.size(); ++node) {
      if (std::abs(a[node] - b[node]) > tolerance) return mesh.centre(node);
    }
    return std::nullopt;
  };
  if (first.unstructured || first.cells == second.cells) return find_first_mismatch(first, first_fluid, second_fluid);
  const Domain& domain = first.domain;
  const Mesh common{domain, merge_to_coarser(domain, first.cells, second.cells)};
  return find_first_mismatch(common, remap(domain, first.cells, first_fluid, {}, common.cells).fluid,
                             remap(domain, second.cells, second_fluid, {}, common.cells).fluid);
}

int count_solid_bodies(const Mesh& tree, std::span<const float> fluid) {
  constexpr float kMinPureFluid = 0.99F;
  const Domain& domain = tree.domain;
  const int level = domain.dimensions == 2 ? 8 : 6;
  Cells grid =
      refine(domain, {Cell{}}, [&](Cell cell) { return cell.level < level && !domain.is_outside_domain(cell); });
  std::erase_if(grid, [&](Cell cell) { return domain.exceeds_domain(cell); });
  const std::vector<float> grid_fluid = remap(domain, tree.cells, fluid, {}, grid).fluid;
  std::vector<bool> is_unvisited(size_t{1} << level * domain.dimensions);
  const auto get_index = [&](Cell cell) { return cell.key / domain.key_span(level); };
  for (size_t index = 0; index < grid.size(); ++index)
    is_unvisited[get_index(grid[index])] = grid_fluid[index] < kMinPureFluid;

  int body_count = 0;
  Cells stack;
  const auto visit = [&](Cell cell) {
    if (is_unvisited[get_index(cell)]) stack.push_back(cell);
    is_unvisited[get_index(cell)] = false;
  };
  for (const Cell seed : grid) {
    visit(seed);
    body_count += stack.empty() ? 0 : 1;
    while (!stack.empty()) {
      const Cell cell = stack.back();
      stack.pop_back();
      for (int side = 0; side < 2 * domain.dimensions; ++side) {
        if (const std::optional<Cell> neighbour = domain.find_neighbour(cell, side)) visit(*neighbour);
      }
    }
  }
  return body_count;
}

}  // namespace gnnengine
