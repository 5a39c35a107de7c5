#include "core/mesh/locator.hpp"

#include <algorithm>

namespace gnnengine {

Locator::Locator(const Domain& domain, const Cells& cells) {
  constexpr size_t kGridEntriesPerCell = 8;
  const int dimensions = domain.dimensions;
  const int max_level = cells.empty() ? 0 : std::ranges::max(cells, {}, &Cell::level).level;
  while (level_ < max_level && size_t{1} << dimensions * (level_ + 1) <= kGridEntriesPerCell * cells.size()) ++level_;
  entries_.assign(size_t{1} << dimensions * level_, kNoCell);

  for (int cell_index = 0; cell_index < std::ssize(cells); ++cell_index) {
    const Cell cell = cells[cell_index];
    const auto [x, y, z] = domain.index({cell.key, level_});
    if (cell.level <= level_) {
      const int side_length = 1 << (level_ - cell.level);
      for (int row = 0; row < (dimensions == 3 ? side_length * side_length : side_length); ++row) {
        std::fill_n(&entries_[get_grid_index(x, y + row % side_length, z + row / side_length)], side_length,
                    cell_index);
      }
      continue;
    }
    size_t entry_index = get_grid_index(x, y, z);
    for (int child_level = level_ + 1; child_level <= cell.level; ++child_level) {
      if (entries_[entry_index] == kNoCell) {
        entries_[entry_index] = -static_cast<int>(entries_.size());
        entries_.insert(entries_.end(), domain.child_count(), kNoCell);
      }
      entry_index = cell.key / domain.key_span(child_level) % domain.child_count() - entries_[entry_index];
    }
    entries_[entry_index] = cell_index;
  }
}

}  // namespace gnnengine
