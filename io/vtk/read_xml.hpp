// Runs VTK's XML readers, with the checks that they lack. Errors do not name `file`.
#pragma once

#include <filesystem>
#include <optional>

#include "io/dataset/file_mesh.hpp"

namespace gnnengine::vtk {

FileMesh read_vtu(const std::filesystem::path& file);
FileMesh read_vtp(const std::filesystem::path& file);
FileMesh read_htg(const std::filesystem::path& file);

FileMesh read_vti(const std::filesystem::path& file);
FileMesh read_vtr(const std::filesystem::path& file);
FileMesh read_vts(const std::filesystem::path& file);

/// These assemble the pieces that `file` lists into one structured grid.
FileMesh read_pvti(const std::filesystem::path& file);
FileMesh read_pvtr(const std::filesystem::path& file);
FileMesh read_pvts(const std::filesystem::path& file);

/// Returns the TimeValue of a .pvtu, a .pvtp or a multi-block file, without opening the files that it lists. Returns
/// nullopt for other formats.
std::optional<double> read_summary_time(const std::filesystem::path& file);

}  // namespace gnnengine::vtk
