// Quadtrees and octrees, stored as lists of leaf cells in Morton order (Z-order).
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

#include "core/base/graph.hpp"

namespace gnnengine {

inline constexpr int kMaxLevel = 20;
inline constexpr size_t kMaxCells = 200'000'000;

using Point = std::array<double, 3>;
using CellIndex = std::array<int, 3>;

struct Cell {
  uint64_t key = 0;  ///< The Morton key of the lower corner at level kMaxLevel.
  int level = 0;

  friend auto operator<=>(const Cell&, const Cell&) = default;
};

/// Sorted and disjoint. Regions without a cell contain no fluid.
using Cells = std::vector<Cell>;

/// The bounding box of a mesh, and the root cell, which has the same lower corner and covers the box.
struct Domain {
  int dimensions = 2;
  Point lower = {};
  Point upper = {};
  double root_size = 1;
  bool axisymmetric = false;  ///< Whether the 2D mesh is revolved about the x axis, so that y is the radius.

  int child_count() const { return 1 << dimensions; }
  /// Returns the number of Morton keys that one cell of `level` covers.
  uint64_t key_span(int level) const { return uint64_t{1} << (dimensions * (kMaxLevel - level)); }
  /// Returns one past the last Morton key of `cell`.
  uint64_t end_key(Cell cell) const { return cell.key + key_span(cell.level); }
  Cell child(Cell cell, int child_index) const {
    return {cell.key + child_index * key_span(cell.level + 1), cell.level + 1};
  }
  Cell parent(Cell cell) const { return {cell.key & ~(key_span(cell.level - 1) - 1), cell.level - 1}; }

  /// Returns the cell with the integer coordinates `index`, in cells of `level` from the lower corner.
  Cell cell(int level, CellIndex index) const;
  int decode_index(Cell cell, int axis) const;
  CellIndex index(Cell cell) const {
    return {decode_index(cell, 0), decode_index(cell, 1), dimensions == 3 ? decode_index(cell, 2) : 0};
  }
  /// Returns the key of the cell of level kMaxLevel that contains `point` or is nearest to it.
  uint64_t compute_morton_key(const Point& point) const;

  double size(Cell cell) const { return root_size / (1 << cell.level); }
  /// Returns the volume of the square or cube, without the axisymmetric factor.
  double box_volume(Cell cell) const { return size(cell) * size(cell) * (dimensions == 3 ? size(cell) : 1); }
  /// Returns the factor that converts an area at radius `y` to a volume: 2 pi y if axisymmetric, and otherwise 1.
  double axisymmetric_factor(double y) const { return axisymmetric ? 2 * std::numbers::pi * y : 1; }
  double axisymmetric_factor(Cell cell) const { return axisymmetric ? axisymmetric_factor(centre(cell)[1]) : 1; }
  double volume(Cell cell) const { return box_volume(cell) * axisymmetric_factor(cell); }
  double face_area(Cell cell, int side) const;
  Point corner(Cell cell) const;
  Point centre(Cell cell) const;
  /// Returns whether `cell` touches the lower (`side` = 2 * axis) or upper (`side` = 2 * axis + 1) face of the domain.
  bool touches(Cell cell, int side) const;
  /// Returns the adjacent cell of the same level on `side`, or nullopt at the domain boundary.
  std::optional<Cell> find_neighbour(Cell cell, int side) const;
  bool exceeds_domain(Cell cell) const;
  bool is_outside_domain(Cell cell) const;

  /// Throws if the domain is axisymmetric but is not 2D or extends to negative y.
  void check() const;
  /// Compares with a tolerance for the rounding of coordinates in text files.
  bool matches(const Domain& other) const;
  std::string to_string() const;
};

/// Sorts `cells` into Morton order and returns the original index of each. Throws if cells overlap.
std::vector<int> sort_cells(const Domain& domain, Cells& cells);

/// Returns the indices of `points` in Morton order, in which spatial neighbours are close in memory.
std::vector<int> sort_in_z_order(const Domain& domain, std::span<const Point> points);

/// Returns the range of `cells` that overlap `cell`.
std::span<const Cell> find_overlapping_cells(const Domain& domain, std::span<const Cell> cells, Cell cell);

/// Calls visit(source_index, target_index, overlap_volume) for each pair of overlapping cells, in the order of
/// `target`. The overlap of two tree cells is always the smaller cell.
template <class Visit>
void for_each_overlap(const Domain& domain, const Cells& source, const Cells& target, const Visit& visit) {
  size_t first = 0;
  for (size_t target_index = 0; target_index < target.size(); ++target_index) {
    const Cell cell = target[target_index];
    while (first < source.size() && domain.end_key(source[first]) <= cell.key) ++first;
    for (size_t source_index = first; source_index < source.size() && source[source_index].key < domain.end_key(cell);
         ++source_index) {
      visit(source_index, target_index,
            domain.volume(source[source_index].level > cell.level ? source[source_index] : cell));
    }
  }
}

/// Recursively splits each cell for which `should_refine` returns true.
Cells refine(const Domain& domain, const Cells& cells, const std::function<bool(Cell)>& should_refine);

/// Enforces 2:1 balance: splits cells until those that share a face differ by at most one level.
Cells balance(const Domain& domain, Cells cells);

/// Returns the symmetric graph of the cells that share part of a face. Edges are sorted by receiver, then by sender.
Graph build_face_graph(const Domain& domain, const Cells& cells);

}  // namespace gnnengine
