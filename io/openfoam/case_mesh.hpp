// The mesh of an OpenFOAM case, and the location in it of each processor's cells and boundary faces.
#pragma once

#include <functional>

#include "io/dataset/file_mesh.hpp"
#include "io/openfoam/case_layout.hpp"
#include "io/openfoam/poly_mesh.hpp"

namespace gnnengine::openfoam {

/// Returns the cells of a polyMesh directory, in its cell and point order.
using CellReader = std::function<Elements(const std::filesystem::path& mesh_directory)>;

/// The part of the mesh that one field file covers.
struct MeshPart {
  std::vector<int> cells;
  std::vector<std::vector<int>> patch_faces;  ///< For each patch of the mesh, indices of its faces.
};

class CaseMesh {
 public:
  CaseMesh(const CaseLayout& layout, const CellReader& read_cells);

  /// Returns the cells and the patches. Processor patches and patches without faces are omitted.
  const FileMesh& get_geometry() const { return geometry_; }
  const MeshPatch& get_mesh_patch(size_t patch_index) const { return mesh_patches_[patch_index]; }
  /// Returns one part for each path of CaseLayout::list_paths.
  const std::vector<MeshPart>& get_parts(bool is_decomposed);

 private:
  /// Appends the mesh of a case or processor, and returns its part.
  MeshPart append_mesh(const std::filesystem::path& directory, const CellReader& read_cells);
  void remove_patches_without_faces();
  MeshPart read_addressing(const std::filesystem::path& processor_directory) const;
  void restore_cell_order();
  void require_partition() const;

  std::vector<std::filesystem::path> processor_directories_;
  FileMesh geometry_;
  std::vector<MeshPatch> mesh_patches_;
  std::vector<MeshPart> reconstructed_parts_;
  std::vector<MeshPart> processor_parts_;
};

}  // namespace gnnengine::openfoam
