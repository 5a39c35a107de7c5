// Loss on each batch item's total interface area, which drifts under a per-cell loss alone.
#pragma once

#include "core/kernels/basic.hpp"
#include "core/kernels/collate.hpp"

namespace gnnengine::kernels {

/// Sums the predicted and the target interface area over each chunk of each batch item. Chunks shorten the sums and
/// increase GPU occupancy.
struct SurfaceSums {
  static constexpr int kChunkCount = 32;

  RowSet nodes;
  Matrix volumes;
  int channel;
  Matrix predicted;
  Matrix target;
  int chunk_size;
  Matrix sums;

  GNN_PORTABLE Pair<float> term(int row, int col) const {
    const int local_node = row % kChunkCount * chunk_size + col;
    if (local_node >= nodes.size(row / kChunkCount)) return {};
    const int node = nodes.row_offsets[row / kChunkCount] + local_node;
    return {volumes(node, 0) * predicted(node, channel), volumes(node, 0) * target(node, channel)};
  }
  GNN_PORTABLE void finish(int row, Pair<float> total) const {
    sums(row, 0) = total.first;
    sums(row, 1) = total.second;
  }
};

struct SurfaceError {
  int item_count;
  Matrix sums;
  Matrix errors;  ///< Relative error of the interface area.
  Matrix weights;
  Matrix inverse_areas;  ///< Reciprocal of the target interface area.

  GNN_PORTABLE void operator()(int item, int /*col*/) const {
    Pair<float> total{};
    for (int chunk = 0; chunk < SurfaceSums::kChunkCount && item < item_count; ++chunk) {
      const int row = item * SurfaceSums::kChunkCount + chunk;
      total = total + Pair<float>{sums(row, 0), sums(row, 1)};
    }
    inverse_areas(item, 0) = total.second > 0 ? 1 / total.second : 0.0F;
    errors(item, 0) = (total.first - total.second) * inverse_areas(item, 0);
    weights(item, 0) = total.second > 0 ? 1.0F : 0.0F;
  }
};

struct SurfaceGradient {
  RowSet nodes;
  Matrix volumes;
  int channel;
  Matrix inverse_areas;
  Matrix errors_gradient;
  Destination gradient;

  GNN_PORTABLE void operator()(int node, int col) const {
    const int item = nodes.find_item(node);
    gradient.store_f32(node, col,
                       col == channel ? errors_gradient(item, 0) * inverse_areas(item, 0) * volumes(node, 0) : 0.0F);
  }
};

}  // namespace gnnengine::kernels
