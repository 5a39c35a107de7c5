#pragma once

#include <set>

#include "io/vtk/read_runs.hpp"

namespace gnnengine {

/// Reads runs with progress reports. Logs each corrupt file as it is found, so that a single pass reports all of them.
class RunReader {
 public:
  /// `callbacks` must outlive the reader. `process_count` is as for FrameWorkers.
  RunReader(const ImportOptions& import_options, int process_count, const Callbacks& callbacks)
      : callbacks_(callbacks), workers_(import_options, process_count, callbacks) {}

  /// Calls vtk::read_runs with add_error in place of `sink.on_error`.
  void read_runs(std::span<const vtk::RunSource> runs, const vtk::RunSink& sink);

  /// Ignores a repeated message, so that a run can be read twice.
  void add_error(const std::string& message);
  bool has_errors() const { return !error_messages_.empty(); }
  /// Returns the last error, which has not been logged, and the count of the others.
  std::string summarise_errors() const;
  void log_errors_as_skipped() const;

 private:
  const Callbacks& callbacks_;
  vtk::FrameWorkers workers_;
  std::set<std::string> error_messages_;
  std::string last_error_message_;
};

}  // namespace gnnengine
