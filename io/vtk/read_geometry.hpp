// Reads STL and OBJ files, which have a surface but no fields.
#pragma once

#include <filesystem>

#include "io/dataset/file_mesh.hpp"

namespace gnnengine::vtk {

bool is_geometry_file(const std::filesystem::path& file);

/// Errors do not name the file.
FileMesh read_geometry_file(const std::filesystem::path& file);

}  // namespace gnnengine::vtk
