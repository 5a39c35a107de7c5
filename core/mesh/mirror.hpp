#pragma once

#include <vector>

#include "core/mesh/mesh_template.hpp"

namespace gnnengine {

/// A reflection in the plane through the domain's centre that is normal to an axis.
class Mirror {
 public:
  Mirror(const Domain& domain, int axis);

  int axis() const { return axis_; }
  /// The coarsest level at which the mirror image of a cell is again a cell of the tree.
  int coarsest_level() const { return coarsest_level_; }

  Cell reflect_cell(Cell cell) const;
  /// Replaces `cells` by their mirror images in Morton order. Returns the original index of each.
  std::vector<int> reflect(Cells& cells) const;
  std::vector<int> reflect(ModelMesh& mesh) const;
  /// Returns `cells`, refined until the tree is symmetric under the reflection.
  Cells symmetrise_cells(const Cells& cells) const;

 private:
  Domain domain_;
  int axis_;
  int coarsest_level_ = 0;
  int coarsest_cell_count_ = 0;  ///< The number of cells of level `coarsest_level_` along `axis_`.
};

}  // namespace gnnengine
