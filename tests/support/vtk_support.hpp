#pragma once

#include "io/vtk/read_runs.hpp"

namespace gnnengine::test {

/// Returns the valid frames of `run`, sorted by time.
inline std::vector<Frame> read_run_frames(const std::filesystem::path& run, vtk::FrameWorkers& workers) {
  std::vector<Frame> all_frames;
  std::vector<Frame> valid_frames;
  vtk::read_runs(vtk::find_runs(run), workers,
                 {[&](const vtk::RunSource& /*run*/, const Frame& frame) { all_frames.push_back(frame); },
                  [&](const vtk::RunSource& /*run*/, std::span<const size_t> valid_indices) {
                    for (const size_t index : valid_indices) valid_frames.push_back(all_frames[index]);
                  }});
  return valid_frames;
}

inline std::vector<Frame> read_run_frames(const std::filesystem::path& run, const ImportOptions& import_options = {}) {
  vtk::FrameWorkers workers(import_options, 1);
  return read_run_frames(run, workers);
}

}  // namespace gnnengine::test
