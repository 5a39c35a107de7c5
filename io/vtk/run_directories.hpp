// Finds the frames in each directory of a tree. A file that a listing names is never a frame of another series.
#pragma once

#include "io/vtk/file_series.hpp"
#include "io/vtk/run_source.hpp"

namespace gnnengine::vtk {

struct RunDirectory {
  struct SkippedFiles {
    Paths files;
    std::string reason;
  };

  std::filesystem::path path;
  int parent_index = -1;
  std::optional<RunSource> run = {};  ///< Without its design file.
  std::vector<SkippedFiles> skipped = {};
  Paths unmatched_files = {};  ///< VTK files that the frame pattern excludes.
};

std::filesystem::path get_design_path(const std::filesystem::path& directory);
bool has_design(const RunDirectory& directory);

/// Returns `root` and all directories below it, each once and after its parent. `frame_pattern` may be empty.
std::vector<RunDirectory> scan_directories(const std::filesystem::path& root, const std::string& frame_pattern);

/// Returns the run that consists of one listing or one frame file.
RunDirectory scan_file(const std::filesystem::path& file, const std::string& frame_pattern);

}  // namespace gnnengine::vtk
