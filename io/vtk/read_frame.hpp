// Assembles one frame from the files of its parts and pieces.
#pragma once

#include <functional>

#include "io/openfoam/case_reader.hpp"
#include "io/vtk/surface_patches.hpp"

namespace gnnengine::vtk {

/// Called before `file` is processed, with the size of the data involved.
using OpenCallback = std::function<void(const std::filesystem::path& file, uintmax_t byte_count)>;

struct AssembledFrame {
  FileMesh mesh;
  std::vector<SkippedSurface> skipped_surfaces = {};
};

/// Returns the union of the frame's parts, with the axis swaps of `import_options` applied. Its surfaces and its parts
/// of lower dimension become patches, or are skipped. Errors name the file.
AssembledFrame assemble_frame(const FrameFiles& frame, const ImportOptions& import_options,
                              const OpenCallback& on_open);

/// Returns the dimension, the stored time or else 0, and the fields of `file`, without nodes or values.
Frame read_outline(const std::filesystem::path& file, const OpenCallback& on_open);

/// Reads a frame with a `case_directory`. `reader` keeps the mesh of the last case between calls.
FileMesh read_case_frame(const FrameFiles& frame, const ImportOptions& import_options, const OpenCallback& on_open,
                         std::optional<openfoam::CaseReader>& reader);

}  // namespace gnnengine::vtk
