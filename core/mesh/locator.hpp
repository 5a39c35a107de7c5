#pragma once

#include <vector>

#include "core/mesh/tree.hpp"

namespace gnnengine {

/// Point location in a tree, usually with one table lookup. Points are integer coordinates at level kMaxLevel.
class Locator {
 public:
  static constexpr int kNoCell = -1;

  Locator(const Domain& domain, const Cells& cells);

  /// Returns the index of the cell that contains `point`, or kNoCell. `point` must lie in the root cell.
  int find_cell(const CellIndex& point) const {
    int shift = kMaxLevel - level_;
    int entry = entries_[get_grid_index(point[0] >> shift, point[1] >> shift, point[2] >> shift)];
    while (entry < kNoCell) {
      --shift;
      entry = entries_[((point[0] >> shift & 1) | (point[1] >> shift & 1) << 1 | (point[2] >> shift & 1) << 2) - entry];
    }
    return entry;
  }

 private:
  size_t get_grid_index(int x, int y, int z) const { return (static_cast<size_t>(z) << level_ | y) << level_ | x; }

  int level_ = 1;
  /// Starts with a uniform grid of level `level_`. Each entry is a cell index, kNoCell, or the negated index of the
  /// entry of its first child.
  std::vector<int> entries_;
};

}  // namespace gnnengine
