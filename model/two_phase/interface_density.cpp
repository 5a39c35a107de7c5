#include "model/two_phase/interface_density.hpp"

#include <algorithm>
#include <cmath>

#include "core/mesh/locator.hpp"

namespace gnnengine {
namespace {

template <int kDimensions>
constexpr int kStencilSize = kDimensions == 2 ? 9 : 27;

/// Returns the mean of |grad f| over the corners of the central cell of a 3^d stencil of unit cells. The first axis
/// varies fastest in `values`.
template <int kDimensions>
float compute_mean_corner_gradient(const std::array<float, kStencilSize<kDimensions>>& values) {
  constexpr int kCornerCount = 1 << kDimensions;
  const auto get_stencil_index = [](int bits) { return (bits & 1) + 3 * (bits >> 1 & 1) + 9 * (bits >> 2); };
  float sum = 0;
  for (int corner = 0; corner < kCornerCount; ++corner) {
    float squared_norm = 0;
    for (int axis = 0; axis < kDimensions; ++axis) {
      float difference = 0;
      for (int cell = 0; cell < kCornerCount; ++cell) {
        difference +=
            ((cell >> axis & 1) != 0 ? 1.0F : -1.0F) * values[get_stencil_index(corner) + get_stencil_index(cell)];
      }
      squared_norm += difference * difference;
    }
    sum += 2 * std::sqrt(squared_norm) / kCornerCount;
  }
  return sum / kCornerCount;
}

template <int kDimensions>
std::vector<float> compute_densities(const Domain& domain, const Cells& cells, std::span<const float> fluid,
                                     std::span<const float> volume_fraction) {
  const Locator locator(domain, cells);
  // Domain bounds from text files have rounding errors of a few cells of level kMaxLevel.
  constexpr int kMargin = 16;
  CellIndex max_index{};
  for (int axis = 0; axis < kDimensions; ++axis) {
    const double relative_extent = std::min(1.0, (domain.upper[axis] - domain.lower[axis]) / domain.root_size);
    max_index[axis] = std::max(0, static_cast<int>(relative_extent * (1 << kMaxLevel)) - kMargin);
  }
  std::vector<float> result(cells.size());
  for (size_t cell_index = 0; cell_index < cells.size(); ++cell_index) {
    if (fluid[cell_index] == 0) continue;
    const CellIndex index = domain.index(cells[cell_index]);
    const int size = 1 << (kMaxLevel - cells[cell_index].level);
    // Sample directly across each face, so that among finer neighbours an adjacent one is found.
    const std::array offsets{-1, size / 2, size};
    std::array<float, kStencilSize<kDimensions>> values{};
    for (int stencil_index = 0; stencil_index < kStencilSize<kDimensions>; ++stencil_index) {
      CellIndex point{};
      for (int axis = 0, remaining_digits = stencil_index; axis < kDimensions; ++axis, remaining_digits /= 3) {
        point[axis] = std::clamp(index[axis] * size + offsets[remaining_digits % 3], 0, max_index[axis]);
      }
      const int neighbour = locator.find_cell(point);
      values[stencil_index] =
          volume_fraction[neighbour != Locator::kNoCell && fluid[neighbour] > 0 ? neighbour : cell_index];
    }
    if (std::ranges::count(values, values[0]) == std::ssize(values)) continue;
    result[cell_index] =
        compute_mean_corner_gradient<kDimensions>(values) / static_cast<float>(domain.size(cells[cell_index]));
  }
  return result;
}

}  // namespace

std::vector<float> compute_interface_density(const Domain& domain, const Cells& cells, std::span<const float> fluid,
                                             std::span<const float> volume_fraction) {
  return (domain.dimensions == 2 ? compute_densities<2> : compute_densities<3>)(domain, cells, fluid, volume_fraction);
}

}  // namespace gnnengine
