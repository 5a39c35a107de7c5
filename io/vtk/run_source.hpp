// Discovers runs in the file system: an OpenFOAM case, a directory of frames, a .pvd or .series, or a single frame.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "io/dataset/designs.hpp"
#include "io/vtk/frame_workers.hpp"

namespace gnnengine::vtk {

struct RunSource {
  struct Entry : FrameFiles {
    std::optional<double> time;  ///< From the listing, or from the file's name.
  };

  std::string name;
  std::filesystem::path path;
  std::filesystem::path design_file = {};  ///< Empty if there is none.
  std::vector<Entry> entries = {};         ///< Sorted by time.
  bool times_are_listed = false;
  std::string error_message = {};  ///< If not empty, the reason why `entries` could not be read.
  bool is_openfoam_case = false;   ///< `path` is then the case directory.

  /// Returns whether a steady solver has written the frames, as an OpenFOAM case or its export shows.
  bool is_steady() const;
  /// Returns the values of `design_file`, if there is one, and the physical properties of an OpenFOAM case.
  NamedDesign load_design() const;
};

/// `path` is a run, or a directory that is searched recursively. A non-empty `frame_pattern` is a glob for frame names.
/// `report_skipped` receives a message for each group of VTK files that is part of no run.
std::vector<RunSource> find_runs(const std::filesystem::path& path, const std::string& frame_pattern = {},
                                 const std::function<void(std::string)>& report_skipped = {});

/// Returns the paths that a command reads for `run`, as inputs for check_output_paths.
std::vector<std::filesystem::path> list_run_files(const RunSource& run);

}  // namespace gnnengine::vtk
