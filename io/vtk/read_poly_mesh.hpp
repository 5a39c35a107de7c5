#pragma once

#include <filesystem>

#include "core/mesh/elements.hpp"

namespace gnnengine::vtk {

/// Returns the cells of an OpenFOAM polyMesh directory in its cell and point order, with undecomposed polyhedra. VTK's
/// reader can crash or hang on a corrupt file, so only gnnengine-vtk-reader calls this. Errors name the directory.
Elements read_poly_mesh(const std::filesystem::path& mesh_directory);

/// Returns the size of the files that read_poly_mesh reads, with an estimate for compressed ones.
uintmax_t estimate_poly_mesh_size(const std::filesystem::path& mesh_directory);

}  // namespace gnnengine::vtk
