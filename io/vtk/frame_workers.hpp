// Reads frames in parallel in spawned worker processes, so that a crash or hang of VTK's reader becomes an error
// message.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <vector>

#include "core/base/callbacks.hpp"
#include "io/dataset/field_roles.hpp"
#include "io/vtk/listings.hpp"

namespace gnnengine::vtk {

struct FileFrame {
  Frame frame;
  bool has_time = false;
  bool ends_with_digit = false;    ///< The ASCII file may be truncated within its last number.
  std::string error_message = {};  ///< If not empty, names the file and why there is no frame.
  std::vector<SkippedSurface> skipped_surfaces = {};
};

/// A process pool. A worker is spawned when first needed and must load VTK, so use one pool for all runs.
/// Use the pool on one thread; other threads of the process may run meanwhile.
class FrameWorkers {
 public:
  /// A `process_count` of 0 uses one process for each available core, up to 16. Each series of surfaces that
  /// is skipped is reported once to `callbacks.log`.
  explicit FrameWorkers(ImportOptions import_options, int process_count = 0, Callbacks callbacks = {});
  FrameWorkers(const FrameWorkers&) = delete;
  FrameWorkers& operator=(const FrameWorkers&) = delete;
  ~FrameWorkers();

  /// Replaces any frames of the previous request that have not been received.
  void request_frames(std::vector<FrameFiles> frames);
  /// Returns the next requested frame in order. Throws only on cancellation, or if a worker cannot be started.
  FileFrame receive_next_frame();
  const ImportOptions& import_options() const { return import_options_; }

 private:
  class Worker;

  void dispatch_frames();
  void log_skipped_surface(const SkippedSurface& surface);

  ImportOptions import_options_;
  Callbacks callbacks_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<FrameFiles> frames_;
  size_t next_frame_index_ = 0;
  /// The directory of the frames, the name and the reason of each skipped surface that has been logged.
  std::set<std::array<std::string, 3>> logged_surfaces_;
};

}  // namespace gnnengine::vtk
