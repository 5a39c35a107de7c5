// Samples a mesh on a plane of pixels.
#pragma once

#include <vector>

#include "core/mesh/field_view.hpp"

namespace gnnengine {

/// An axis-aligned cross-section of the whole domain.
struct Slice {
  std::array<int, 2> axes{0, 1};  ///< The horizontal and the vertical axis.
  std::array<int, 2> pixel_counts{};
  double position = 0;  ///< Along the normal axis; 0 in 2D.

  int get_normal_axis() const { return 3 - axes[0] - axes[1]; }
};

/// Returns the plane of a 2D domain, or the three central planes of a 3D domain, with about `pixel_count` pixels in
/// total. Pixels are square, unless the domain is too elongated for a page.
std::vector<Slice> make_slices(const Domain& domain, size_t pixel_count);

/// Assigns a sample, which is a visible node, to each pixel of a slice.
struct PixelMap {
  static constexpr int kNoSample = -1;

  int width = 0;
  std::vector<int> pixel_samples;  ///< Row-major, top row first.
  std::vector<int> sample_nodes;   ///< In the order of the samples' first pixels.
};

/// A pixel shows the cell that contains its centre or, if the nodes are points, that cell's nearest corner. It has no
/// sample unless the node's fluid fraction exceeds `fluid_threshold`. A surface is viewed from the lower side of the
/// normal axis instead.
PixelMap rasterise_slice(const Slice& slice, const FieldView& state, float fluid_threshold);

}  // namespace gnnengine
