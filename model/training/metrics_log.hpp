// Training metrics: the CSV table and the loss plot.
#pragma once

#include "model/evaluation/validation.hpp"
#include "model/training/output_directory.hpp"

namespace gnnengine {

struct TrainingProgress {
  int64_t step = 0;
  double seconds = 0;
  double fraction = 0;  ///< Completed fraction of the training, in [0, 1].
};

/// Returns the mean loss of the optimiser steps between the two states, or NaN if all were skipped.
double compute_mean_loss(const kernels::AdamState& begin_state, const kernels::AdamState& end_state);

/// Returns whether MetricsLog::write_files of this or an earlier version wrote `file`.
bool is_metrics_table(const std::filesystem::path& file);
bool is_loss_plot(const std::filesystem::path& file);

class MetricsLog {
 public:
  /// `rows` and `state` come from a checkpoint, or are empty.
  MetricsLog(const Model& model, std::vector<double> rows, const kernels::AdamState& state);

  /// Appends a row with the mean loss since the previous row.
  void add_row(const TrainingProgress& current, const kernels::AdamState& state);
  /// Stores the validation `errors` in the last row.
  void add_validation(const RolloutErrors& errors);
  const std::vector<double>& rows() const { return rows_; }
  /// Returns whether the last row belongs to `step`.
  bool ends_at(int64_t step) const;
  bool ends_with_validation_at(int64_t step) const;
  void write_files(const OutputDirectory& directory) const;

 private:
  std::vector<std::string> column_names_;
  std::vector<double> rows_;
  kernels::AdamState last_row_state_;
};

}  // namespace gnnengine
