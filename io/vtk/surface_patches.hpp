// Converts the surfaces of a frame that lie on the boundary of its mesh to patches.
#pragma once

#include <functional>

#include "io/dataset/file_mesh.hpp"
#include "io/vtk/listings.hpp"

namespace gnnengine::vtk {

struct Surface {
  SurfaceFile file;
  /// Returns the contents of `file`, in the axes of the frame. Is called at most once.
  std::function<FileMesh()> read_mesh;
};

/// Adds a patch of unknown type to `mesh` for each surface on its boundary, and returns the other surfaces. Reads no
/// surface if `mesh` is a tree or has its nodes at points, unless one is a declared boundary. Throws only if a declared
/// boundary cannot be read, or if `mesh` is invalid. Errors name the file, which is `mesh_file` for the latter.
std::vector<SkippedSurface> add_surface_patches(FileMesh& mesh, const std::filesystem::path& mesh_file,
                                                std::span<const Surface> surfaces, const ImportOptions& import_options);

}  // namespace gnnengine::vtk
