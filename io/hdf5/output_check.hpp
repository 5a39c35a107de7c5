#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gnnengine {

/// Throws if an output is an input or contains one, or if two outputs are the same or one contains the other. Paths are
/// compared by file identity, which detects symbolic and hard links. Standard output counts as an output, and an
/// existing VTK file as an input. Empty paths, which represent unset flags, are skipped.
void check_output_paths(const std::vector<std::filesystem::path>& outputs,
                        const std::vector<std::filesystem::path>& inputs);

/// Returns the `format` attribute of an HDF5 file that the engine wrote, an empty string for any other path, and
/// nullopt for an HDF5 file whose header is corrupt.
std::optional<std::string> read_file_kind(const std::filesystem::path& file);

}  // namespace gnnengine
