// Assigns the surface files near a run to its frames. The worker decides later whether they are on the boundary.
#pragma once

#include "io/vtk/file_series.hpp"
#include "io/vtk/run_source.hpp"

namespace gnnengine::vtk {

/// Whether `file` has XML or legacy POLYDATA, such as the facets that many solvers write beside each frame.
bool is_surface_file(const std::filesystem::path& file);

/// Adds each of `files`, which are in one directory, to the frame of `run` that has the same number in its name.
/// Returns the files that match no frame, and the series that match at most half of the frames.
Paths attach_surface_files(RunSource& run, const Paths& files);

/// Adds the files of the listing `surfaces` to the frames of `run` with the same listed time. Adds nothing and returns
/// false unless every frame has a surface.
bool attach_surface_listing(RunSource& run, const RunSource& surfaces);

/// Adds the files <patch>/<patch>_N.vtk that `foamToVTK -legacy` writes beside each frame <case>_N.vtk.
void attach_foam_patches(RunSource& run);

}  // namespace gnnengine::vtk
