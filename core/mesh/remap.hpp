#pragma once

#include <span>
#include <vector>

#include "core/mesh/field_view.hpp"

namespace gnnengine {

struct RemappedField {
  std::vector<float> fluid;   ///< The fluid fraction of each target cell.
  std::vector<float> values;  ///< [cell, channel], averaged over the cell's fluid; zero without fluid.
};

/// Conservatively remaps [cell, channel] values between two trees of one domain: the integral of fluid fraction times
/// value is conserved wherever `target` has cells. Values in cells without fluid are never read.
RemappedField remap(const Domain& domain, const Cells& source, std::span<const float> source_fluid,
                    std::span<const float> values, const Cells& target);

/// Also accepts an unstructured mesh, which must be identical in `source` and `target`.
RemappedField remap(const FieldView& source, const Mesh& target);

}  // namespace gnnengine
