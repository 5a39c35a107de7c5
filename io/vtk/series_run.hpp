// Builds a run from the numbered files of a directory that has no listing.
#pragma once

#include "io/vtk/run_directories.hpp"

namespace gnnengine::vtk {

/// Sets the run of `directory` from the series among `files`, and skips the series that are not frames. If several
/// series have the same numbers, `workers` reads one file of each: those with different fields are merged, and those of
/// lower dimension are returned, as candidates for patches.
Paths add_series_run(RunDirectory& directory, const Paths& files, FrameWorkers& workers);

}  // namespace gnnengine::vtk
