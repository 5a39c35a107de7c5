#include "io/vtk/hyper_trees.hpp"

#include <vtkCellData.h>
#include <vtkHyperTree.h>
#include <vtkHyperTreeGrid.h>
#include <vtkHyperTreeGridNonOrientedGeometryCursor.h>
#include <vtkNew.h>
#include <vtkVersion.h>

#include <algorithm>

#include "io/vtk/extract.hpp"

namespace gnnengine::vtk {
namespace {

/// Appends the unmasked leaves of a grid to `elements`, in depth-first order.
class LeafCollector {
 public:
  LeafCollector(vtkHyperTreeGrid& grid, Elements& elements) : elements_(elements) {
    elements.dimensions = static_cast<int>(grid.GetDimension());
    require(elements.dimensions == 3 || (elements.dimensions == 2 && grid.GetOrientation() == 2),
            "the hyper tree grid must be 3D, or 2D in a plane of constant z");
    vtkHyperTreeGrid::vtkHyperTreeGridIterator tree_iterator;
    grid.InitializeTreeIterator(tree_iterator);
    for (vtkIdType tree_index = 0; tree_iterator.GetNextTree(tree_index) != nullptr;) {
      grid.InitializeNonOrientedGeometryCursor(cursor_, tree_index);
      refinement_ = {cursor_->GetTree()->GetNumberOfVertices(), cursor_->GetTree()->GetNumberOfLevels()};
      visit_subtree();
      require(grid.HasMask() || refinement_.is_consistent(),
              "corrupt: the refinement bits of tree {} do not match its declared cell count", tree_index);
    }
  }

  std::vector<int> leaf_rows;  ///< The row of each leaf in the cell data arrays.

 private:
  /// Basilisk's output_htg.h leaves spurious bits in the last byte of a tree's refinement descriptor, which refer to
  /// non-existent vertices. They can be ignored if that byte has no valid refinement bit.
  struct RefinementStats {
    vtkIdType vertex_count;
    unsigned level_count;
    vtkIdType visited_count = 0;
    vtkIdType descriptor_bit_count = 0;
    vtkIdType last_valid_bit = -1;
    vtkIdType first_spurious_bit = -1;

    bool is_consistent() const {
      const vtkIdType last_byte_start = descriptor_bit_count / 8 * 8;
      return visited_count == vertex_count &&
             (first_spurious_bit < 0 || (first_spurious_bit >= last_byte_start && last_valid_bit < last_byte_start));
    }
  };

  /// Returns whether the cursor's vertex is refined, and updates `refinement_`.
  bool check_refinement_bit() {
    ++refinement_.visited_count;
    if (cursor_->GetLevel() + 1 >= refinement_.level_count) return false;
    ++refinement_.descriptor_bit_count;
    if (cursor_->IsLeaf()) return false;
    const vtkIdType vertex = cursor_->GetVertexId();
    const bool is_spurious =
        cursor_->GetTree()->GetElderChildIndex(static_cast<unsigned>(vertex)) >= refinement_.vertex_count;
    if (!is_spurious) refinement_.last_valid_bit = std::max(refinement_.last_valid_bit, vertex);
    if (is_spurious && (refinement_.first_spurious_bit < 0 || vertex < refinement_.first_spurious_bit))
      refinement_.first_spurious_bit = vertex;
    return !is_spurious;
  }

  void visit_subtree() {
    if (cursor_->IsMasked()) return;
    require(cursor_->GetLevel() <= kMaxLevel, "the tree is deeper than the limit of {} levels", kMaxLevel);
    if (!check_refinement_bit()) return add_leaf();
    for (unsigned char child = 0; child < cursor_->GetNumberOfChildren(); ++child) {
      cursor_->ToChild(child);
      visit_subtree();
      cursor_->ToParent();
    }
  }

  void add_leaf() {
    std::array<double, 6> bounds{};
    cursor_->GetBounds(bounds.data());
    std::array<int, 8> point_indices{};
    for (int index = 0; index < 1 << elements_.dimensions; ++index) {
      const int corner_bits = kVtkVertexOrder[index];
      point_indices[index] = static_cast<int>(elements_.points.size());
      elements_.points.push_back(
          {bounds[corner_bits & 1], bounds[2 + (corner_bits >> 1 & 1)], bounds[4 + (corner_bits >> 2)]});
    }
    elements_.corners.add(std::span(point_indices).first(1 << elements_.dimensions));
    leaf_rows.push_back(static_cast<int>(cursor_->GetGlobalNodeIndex()));
  }

  Elements& elements_;
  RefinementStats refinement_{};
  vtkNew<vtkHyperTreeGridNonOrientedGeometryCursor> cursor_;
};

}  // namespace

FileMesh extract_mesh(vtkHyperTreeGrid& grid) {
  FileMesh mesh{.time = read_stored_time(*grid.GetFieldData())};
  const std::vector<int> leaf_rows = LeafCollector(grid, mesh.elements).leaf_rows;
#if VTK_VERSION_NUMBER >= VTK_VERSION_CHECK(9, 2, 0)
  const vtkIdType vertex_count = grid.GetNumberOfCells();
#else
  const vtkIdType vertex_count = grid.GetNumberOfVertices();
#endif
  require(std::ranges::all_of(leaf_rows, [&](int row) { return row >= 0 && row < vertex_count; }),
          "corrupt: a leaf index of the hyper tree grid is out of range");
  mesh.cell_fields = extract_fields(*grid.GetCellData(), vertex_count, &leaf_rows);
  return mesh;
}

}  // namespace gnnengine::vtk
