// Wraps VTK's readers. They can crash or hang on a corrupt file, so only gnnengine-vtk-reader calls them.
#pragma once

#include <filesystem>

#include "io/dataset/file_mesh.hpp"

namespace gnnengine::vtk {

/// Whether `read_mesh_file` supports the extension. The pieces of a .pvtu, .pvtp or .phtg are read individually.
bool is_mesh_file(const std::filesystem::path& file);

/// Reads one file or piece, which may have no cells, or only lines. Errors do not name the file.
FileMesh read_mesh_file(const std::filesystem::path& file);

}  // namespace gnnengine::vtk
