// Kernels that collate graphs in device memory into one batch.
#pragma once

#include "core/base/matrix.hpp"

namespace gnnengine::kernels {

/// The mutable arrays that a Segments view refers to.
struct IndexArrays {
  int* targets;
  int* offsets;
  int* order;
};

/// One graph of a batch, with its physical state.
struct BatchItem {
  const IndexArrays* index_maps;
  const float* const* tables;
  const float* state;
  const float* target_states;  ///< Training only: the ground truth of `state`, then the following frames.
  float* final_state;          ///< Training only: receives the last prediction. May be null.
  uint64_t noise_key;
  float time;
};

/// The rows of one set in a batch: those of each item in order, followed by padding rows.
struct RowSet {
  const int* row_offsets;  ///< The first row of each item, then the first padding row.
  int item_count;
  int rows;

  /// Returns the index of the item that contains `row`, or the item count for a padding row.
  GNN_PORTABLE int find_item(int row) const {
    int low = 0;
    for (int high = item_count; low < high;) {
      const int middle = (low + high + 1) / 2;
      if (row_offsets[middle] <= row) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }
  GNN_PORTABLE int size(int item) const { return row_offsets[item + 1] - row_offsets[item]; }
  GNN_PORTABLE int64_t padding_row_count() const { return rows - row_offsets[item_count]; }
};

/// Collates index map `map_index` of all items. Padding rows are distributed evenly over the padding targets, so they
/// affect no real row and create no high-degree node.
struct CollateIndices {
  const BatchItem* items;
  int map_index;
  RowSet source_set;
  RowSet target_set;
  IndexArrays out;

  GNN_PORTABLE void operator()(int row, int /*col*/) const {
    if (row < source_set.rows) collate_row(row);
    if (row < target_set.rows) collate_offset(row);
    if (row == target_set.rows) out.offsets[row] = source_set.rows;
  }

  GNN_PORTABLE void collate_row(int row) const {
    const int item = source_set.find_item(row);
    const int local_row = row - source_set.row_offsets[item];
    const bool is_real = item < source_set.item_count;
    out.targets[row] =
        target_set.row_offsets[item] +
        (is_real ? items[item].index_maps[map_index].targets[local_row]
                 : static_cast<int>(local_row * target_set.padding_row_count() / source_set.padding_row_count()));
    if (out.order == nullptr) return;
    out.order[row] =
        source_set.row_offsets[item] + (is_real ? items[item].index_maps[map_index].order[local_row] : local_row);
  }

  GNN_PORTABLE void collate_offset(int target) const {
    const int item = target_set.find_item(target);
    const int local_row = target - target_set.row_offsets[item];
    out.offsets[target] =
        source_set.row_offsets[item] +
        (item < target_set.item_count
             ? items[item].index_maps[map_index].offsets[local_row]
             : static_cast<int>(ceil_div(local_row * source_set.padding_row_count(), target_set.padding_row_count())));
  }
};

/// Collates feature table `table_index` of all items. Padding rows are zero.
struct CollateFeatures {
  const BatchItem* items;
  int table_index;
  RowSet set;
  Matrix out;

  GNN_PORTABLE void operator()(int row, int /*col*/) const {
    const int item = set.find_item(row);
    const ptrdiff_t offset = static_cast<ptrdiff_t>(row - set.row_offsets[item]) * out.cols;
    const float* values = item < set.item_count ? items[item].tables[table_index] + offset : nullptr;
    for (int col = 0; col < out.cols; ++col) out(row, col) = values != nullptr ? values[col] : 0.0F;
  }
};

}  // namespace gnnengine::kernels
