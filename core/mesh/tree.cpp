#include "core/mesh/tree.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/mesh/locator.hpp"
#include "core/mesh/morton.hpp"

namespace gnnengine {
namespace {

constexpr double kRelativeTolerance = 1e-5;
static_assert(kMaxLevel <= morton::kCoordinateBits);

/// Returns the cell's lower corner plus `offset` along each axis.
Point compute_cell_point(const Domain& domain, Cell cell, double offset) {
  const double size = domain.size(cell);
  const auto compute_coordinate = [&](int axis) {
    return domain.lower[axis] + domain.decode_index(cell, axis) * size + offset;
  };
  return {compute_coordinate(0), compute_coordinate(1),
          domain.dimensions == 3 ? compute_coordinate(2) : domain.lower[2]};
}

/// Calls visit(a, b) once for each pair of cells that share part of a face. Cell b is not finer than cell a.
template <class Visit>
void for_each_face(const Domain& domain, const Cells& cells, const Visit& visit) {
  const Locator locator(domain, cells);
  for (int cell_index = 0; cell_index < std::ssize(cells); ++cell_index) {
    const Cell cell = cells[cell_index];
    const CellIndex corner = domain.index({cell.key, kMaxLevel});
    const int size = 1 << (kMaxLevel - cell.level);
    for (int side = 0; side < 2 * domain.dimensions; ++side) {
      CellIndex point = corner;
      const int coordinate = point[side / 2] += side % 2 == 0 ? -size : size;
      if (coordinate < 0 || coordinate >= 1 << kMaxLevel) continue;
      const int neighbour = locator.find_cell(point);
      if (neighbour == Locator::kNoCell) continue;
      const int level = cells[neighbour].level;
      if (level < cell.level || (level == cell.level && side % 2 == 1)) visit(cell_index, neighbour);
    }
  }
}

std::vector<int> compute_sort_order(const Cells& cells) {
  std::vector<int> order(cells.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::ranges::is_sorted(cells)) return order;
  // Sorting (cell, index) pairs instead of indices keeps the memory accesses sequential.
  std::vector<std::pair<Cell, int>> indexed_cells(cells.size());
  std::ranges::transform(order, indexed_cells.begin(), [&](int index) { return std::pair(cells[index], index); });
  std::ranges::sort(indexed_cells);
  std::ranges::transform(indexed_cells, order.begin(), [](const auto& entry) { return entry.second; });
  return order;
}

}  // namespace

Cell Domain::cell(int level, CellIndex index) const {
  uint64_t key = 0;
  for (int axis = 0; axis < dimensions; ++axis) {
    const auto bits = static_cast<uint64_t>(index[axis] & ((1 << level) - 1));
    key |= (dimensions == 2 ? morton::spread_bits<2>(bits) : morton::spread_bits<3>(bits)) << axis;
  }
  return {key * key_span(level), level};
}

int Domain::decode_index(Cell cell, int axis) const {
  const uint64_t bits = cell.key >> (dimensions * (kMaxLevel - cell.level) + axis);
  return dimensions == 2 ? morton::compact_bits<2>(bits) : morton::compact_bits<3>(bits);
}

uint64_t Domain::compute_morton_key(const Point& point) const {
  constexpr double kGridSize = 1 << kMaxLevel;
  CellIndex grid_index{};
  for (int axis = 0; axis < dimensions; ++axis) {
    grid_index[axis] =
        static_cast<int>(std::clamp((point[axis] - lower[axis]) / root_size * kGridSize, 0.0, kGridSize - 1));
  }
  return cell(kMaxLevel, grid_index).key;
}

double Domain::face_area(Cell cell, int side) const {
  const double y = centre(cell)[1] + (side / 2 == 1 ? (side % 2 - 0.5) * size(cell) : 0);
  return box_volume(cell) / size(cell) * axisymmetric_factor(y);
}

Point Domain::corner(Cell cell) const { return compute_cell_point(*this, cell, 0); }

Point Domain::centre(Cell cell) const { return compute_cell_point(*this, cell, size(cell) / 2); }

bool Domain::touches(Cell cell, int side) const {
  const int axis = side / 2;
  const int index = decode_index(cell, axis);
  return side % 2 == 0 ? index == 0 : lower[axis] + index * size(cell) + 1.5 * size(cell) > upper[axis];
}

std::optional<Cell> Domain::find_neighbour(Cell cell, int side) const {
  if (touches(cell, side)) return std::nullopt;
  CellIndex grid_index = index(cell);
  grid_index[side / 2] += side % 2 == 0 ? -1 : 1;
  return this->cell(cell.level, grid_index);
}

bool Domain::exceeds_domain(Cell cell) const {
  const Point lower_corner = corner(cell);
  for (int axis = 0; axis < dimensions; ++axis) {
    if (lower_corner[axis] + size(cell) > upper[axis] + kRelativeTolerance * root_size) return true;
  }
  return false;
}

bool Domain::is_outside_domain(Cell cell) const {
  const Point lower_corner = corner(cell);
  for (int axis = 0; axis < dimensions; ++axis) {
    if (lower_corner[axis] > upper[axis] - kRelativeTolerance * root_size) return true;
  }
  return false;
}

void Domain::check() const {
  require(!axisymmetric || (dimensions == 2 && lower[1] >= -kRelativeTolerance * root_size),
          "the domain is {}, but an axisymmetric run must be 2D, with the radius y >= 0", to_string());
}

bool Domain::matches(const Domain& other) const {
  const auto is_close = [&](double a, double b) { return std::abs(a - b) <= kRelativeTolerance * root_size; };
  for (int axis = 0; axis < dimensions; ++axis) {
    if (!is_close(lower[axis], other.lower[axis]) || !is_close(upper[axis], other.upper[axis])) return false;
  }
  return dimensions == other.dimensions && axisymmetric == other.axisymmetric && is_close(root_size, other.root_size);
}

std::string Domain::to_string() const {
  return fmt::format("({:g}) to ({:g}){}", fmt::join(std::span(lower).first(dimensions), ", "),
                     fmt::join(std::span(upper).first(dimensions), ", "), axisymmetric ? " about an axis" : "");
}

std::vector<int> sort_in_z_order(const Domain& domain, std::span<const Point> points) {
  Cells cells(points.size());
  std::ranges::transform(points, cells.begin(),
                         [&](const Point& point) { return Cell{domain.compute_morton_key(point)}; });
  return compute_sort_order(cells);
}

std::vector<int> sort_cells(const Domain& domain, Cells& cells) {
  std::vector<int> order = compute_sort_order(cells);
  const Cells unsorted = cells;
  std::ranges::transform(order, cells.begin(), [&](int index) { return unsorted[index]; });
  for (size_t i = 1; i < cells.size(); ++i) {
    require(domain.end_key(cells[i - 1]) <= cells[i].key, "cells {} and {} overlap", order[i - 1], order[i]);
  }
  return order;
}

std::span<const Cell> find_overlapping_cells(const Domain& domain, std::span<const Cell> cells, Cell cell) {
  auto first = std::ranges::upper_bound(cells, cell.key, {}, &Cell::key);
  if (first != cells.begin() && domain.end_key(first[-1]) > cell.key) --first;
  if (first != cells.end() && first->key <= cell.key && first->level <= cell.level) return {first, first + 1};
  return {first, std::ranges::lower_bound(first, cells.end(), domain.end_key(cell), {}, &Cell::key)};
}

Cells refine(const Domain& domain, const Cells& cells, const std::function<bool(Cell)>& should_refine) {
  Cells refined;
  refined.reserve(cells.size());
  Cells stack(cells.rbegin(), cells.rend());
  while (!stack.empty()) {
    const Cell cell = stack.back();
    stack.pop_back();
    if (cell.level < kMaxLevel && should_refine(cell)) {
      for (int child_index = domain.child_count() - 1; child_index >= 0; --child_index)
        stack.push_back(domain.child(cell, child_index));
    } else {
      refined.push_back(cell);
    }
  }
  return refined;
}

Cells balance(const Domain& domain, Cells cells) {
  while (true) {
    Cells unbalanced_cells;
    for_each_face(domain, cells, [&](int fine, int coarse) {
      if (cells[fine].level > cells[coarse].level + 1) unbalanced_cells.push_back(cells[coarse]);
    });
    if (unbalanced_cells.empty()) return cells;
    std::ranges::sort(unbalanced_cells);
    cells = refine(domain, cells, [&](Cell cell) { return std::ranges::binary_search(unbalanced_cells, cell); });
  }
}

Graph build_face_graph(const Domain& domain, const Cells& cells) {
  Graph graph{.nodes = static_cast<int>(cells.size()), .senders = {}, .receivers = {}};
  for_each_face(domain, cells, [&](int a, int b) {
    graph.senders.push_back(a);
    graph.senders.push_back(b);
    graph.receivers.push_back(b);
    graph.receivers.push_back(a);
  });
  sort_symmetric(graph);
  return graph;
}

}  // namespace gnnengine
