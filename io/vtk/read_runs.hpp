// Reads the frames of runs, and rejects those that are inconsistent with the rest of their run.
#pragma once

#include <functional>

#include "io/vtk/run_source.hpp"

namespace gnnengine::vtk {

/// Callbacks of `read_runs`. For each run they receive every readable frame, and then the indices of the valid ones.
struct RunSink {
  std::function<void(const RunSource&, const Frame&)> on_frame;
  /// `kept_indices` indexes the frames that were passed for this run, sorted by time. It may be empty.
  std::function<void(const RunSource&, std::span<const size_t> kept_indices)> on_run_end;
  /// Receives an error message that names the file and the cause.
  std::function<void(const std::string&)> on_error = [](const std::string& message) { throw Error("{}", message); };
  bool requires_predictable_field = true;
};

void read_runs(std::span<const RunSource> runs, FrameWorkers& workers, const RunSink& sink);

struct FirstFrame : Frame {
  /// Neither the file nor a listing gave `time`. It is a number in the file name, which may be a step count, or else 0.
  bool time_is_from_file_name = false;
};

/// Returns the earliest frame. Reads the other frames only if the times stored in the files determine the order.
FirstFrame read_first_frame(const RunSource& run, FrameWorkers& workers);

}  // namespace gnnengine::vtk
