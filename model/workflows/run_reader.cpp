#include "model/workflows/run_reader.hpp"

namespace gnnengine {

void RunReader::read_runs(std::span<const vtk::RunSource> runs, const vtk::RunSink& sink) {
  size_t frame_count = 0;
  for (const vtk::RunSource& run : runs) frame_count += run.entries.size();
  size_t done_count = 0;
  size_t run_start_count = 0;
  vtk::RunSink reporting_sink{.requires_predictable_field = sink.requires_predictable_field};
  reporting_sink.on_error = [&](const std::string& message) { add_error(message); };
  reporting_sink.on_frame = [&](const vtk::RunSource& run, const Frame& frame) {
    sink.on_frame(run, frame);
    callbacks_.report_progress(++done_count, frame_count, "frames");
  };
  reporting_sink.on_run_end = [&](const vtk::RunSource& run, std::span<const size_t> kept_indices) {
    sink.on_run_end(run, kept_indices);
    run_start_count += run.entries.size();
    // Corrupt frames count as done.
    if (std::exchange(done_count, run_start_count) < run_start_count)
      callbacks_.report_progress(done_count, frame_count, "frames");
  };
  callbacks_.report_progress(0, frame_count, "frames");
  vtk::read_runs(runs, workers_, reporting_sink);
  callbacks_.throw_if_cancelled();
}

void RunReader::add_error(const std::string& message) {
  if (!error_messages_.insert(message).second) return;
  if (error_messages_.size() > 1) callbacks_.log_line("damaged: {}", last_error_message_);
  last_error_message_ = message;
}

std::string RunReader::summarise_errors() const {
  if (error_messages_.size() <= 1) return last_error_message_;
  return fmt::format("{} ({} more are listed above)", last_error_message_, error_messages_.size() - 1);
}

void RunReader::log_errors_as_skipped() const {
  if (!has_errors()) return;
  callbacks_.log_line("damaged: {}", last_error_message_);
  callbacks_.log_line("warning: {} damaged {} skipped", error_messages_.size(),
                      error_messages_.size() == 1 ? "file was" : "files were");
}

}  // namespace gnnengine
