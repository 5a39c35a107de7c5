// Predicts the metrics of many designs, and writes them to a CSV table as soon as they are available.
#pragma once

#include "core/base/callbacks.hpp"
#include "model/design/design_job.hpp"
#include "model/design/study_table.hpp"

namespace gnnengine {

struct MissingShapeFamilyError : Error {
  MissingShapeFamilyError() : Error("the model has no shape family") {}
};

struct MissingMetricsError : Error {
  MissingMetricsError() : Error("the model has no objective metrics") {}
};

struct StudyCancelled : Cancelled {
  explicit StudyCancelled(size_t completed_count) : row_count(completed_count) {}

  size_t row_count;  ///< The number of designs in the study's table. If it is 0, no table was written.
};

/// Throws MissingMetricsError or, without `has_case_factory`, MissingShapeFamilyError.
void check_study_inputs(const Model& model, const ObjectiveMetrics& metrics, bool has_case_factory);

struct StudyOptions {
  std::string table_path;  ///< The output CSV file.
  bool overwrite = false;
  /// The time at which the metrics are measured. The default is the end of the training runs or, if earlier, the last
  /// step at which the metrics of all designs are valid.
  std::optional<double> time = {};
  std::string time_option_name = "time";  ///< The caller's name for `time`, for errors and warnings.
  BatchPredictorOptions predictor = {};   ///< Callbacks::is_cancelled replaces its `check_interrupt`.
  CaseFactory make_case = {};             ///< By default, the model's shape family builds the cases.
  EnsembleOptions ensemble = {};
};

/// The state that one call of run_sweep, optimise_design or run_tolerance_study works on.
class Study {
 public:
  /// How to handle a design whose metrics are invalid at an explicit StudyOptions::time.
  enum class InvalidDesignPolicy : uint8_t {
    omit_metrics,  ///< Leave the design's metric cells empty.
    reject,        ///< Throw, because omitting the design would bias the result.
  };

  /// Throws immediately if the table is not writable. `model` must outlive the study.
  Study(const Model& model, ObjectiveMetrics metrics, StudyOptions options, Callbacks callbacks = {});
  Study(const Study&) = delete;
  Study& operator=(const Study&) = delete;

  const Model& get_model() const { return model_; }
  const ObjectiveMetrics& get_metrics() const { return metrics_; }
  const std::string& get_table_path() const { return options_.table_path; }
  const EnsembleOptions& get_ensemble_options() const { return options_.ensemble; }
  /// The step at which the metrics are measured.
  int get_step_count() const { return step_count_; }
  double get_time() const { return step_count_ * model_.time_step; }
  /// The lines that were logged so far.
  const std::vector<std::string>& get_notes() const { return notes_; }
  /// Throws if `design` is invalid.
  SimulationCase make_case(const NamedDesign& design) const;
  /// Returns the predictor on the study's device, for further rollouts.
  Predictor& get_predictor() { return predictor_.get_predictor(); }

  /// Calls `run_designs`, which calls predict_designs for at most `design_count` designs in total. Whenever an invalid
  /// design lowers the default time, the table is restarted and `run_designs` is called again, so it must reset its
  /// results. Throws StudyCancelled on cancellation.
  void run_with_restarts(size_t design_count, InvalidDesignPolicy policy, const std::function<void()>& run_designs);
  /// Calls `consume_result` for each of `design_count` designs, in order. A design with an invalid geometry has a
  /// warning and no metrics.
  void predict_designs(size_t design_count, const std::function<NamedDesign(size_t)>& get_design,
                       const std::function<void(const DesignResult&)>& consume_result,
                       DesignSeeds seeds = DesignSeeds::equal);
  void write_row(const DesignResult& result) { table_.write_row(result, get_time()); }
  /// Logs `text`, and appends it to get_notes().
  void add_note(std::string text);

 private:
  /// Thrown to unwind `run_designs`.
  struct RestartRequest {};

  BatchPredictorOptions make_predictor_options();
  bool is_restart_pending() const { return max_step_count_ < step_count_; }
  /// Predicts a subset of the designs first, so that a large study rarely restarts.
  void run_pilot(size_t design_count, const std::function<NamedDesign(size_t)>& get_design);
  /// If `result` has an invalid step, lowers `max_step_count_` to the step before it, or throws if the time is
  /// explicit.
  void limit_step_count(const DesignResult& result);
  void report_progress(size_t completed_count) const;

  const Model& model_;
  ObjectiveMetrics metrics_;
  StudyOptions options_;
  Callbacks callbacks_;
  int step_count_;
  int max_step_count_;
  std::optional<ValidityLimit> active_limit_;  ///< The limit that last lowered `max_step_count_`.
  InvalidDesignPolicy policy_ = InvalidDesignPolicy::reject;
  size_t total_design_count_ = 0;
  bool has_run_pilot_ = false;
  std::vector<std::string> notes_;
  StudyTable table_;
  BatchPredictor predictor_;
};

}  // namespace gnnengine
