// Reads the points, the patches and the label lists of a polyMesh directory. Errors name the file.
#pragma once

#include <filesystem>

#include "core/mesh/patch.hpp"

namespace gnnengine::openfoam {

/// An entry of polyMesh/boundary.
struct MeshPatch {
  std::string name;
  std::string type;
  std::vector<std::string> groups;
  std::string neighbour;  ///< The opposite side of a cyclic patch, or the cyclic patch of a processorCyclic patch.
  size_t first_face = 0;
  size_t face_count = 0;

  bool is_processor_patch() const { return type.starts_with("processor"); }
};

std::vector<MeshPatch> read_mesh_patches(const std::filesystem::path& mesh_directory);

std::vector<Point> read_mesh_points(const std::filesystem::path& mesh_directory);

std::vector<int> read_label_list(const std::filesystem::path& file);

/// Returns each of `mesh_patches` with its type and the centres and area normals of its faces.
std::vector<Patch> read_patch_geometry(const std::filesystem::path& mesh_directory,
                                       std::span<const MeshPatch> mesh_patches, std::span<const Point> points);

}  // namespace gnnengine::openfoam
