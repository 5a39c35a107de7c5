// Reads the inputs of a prediction from a solver run: its first frame and its time-dependent boundary values.
#pragma once

#include "io/util/scratch_file.hpp"
#include "io/vtk/run_source.hpp"
#include "model/data/input_ranges.hpp"

namespace gnnengine {

/// Applies the import settings in `config_path` to the model's config. Throws for settings that are fixed by training.
/// `reads_runs` is false for a prediction from designs.
void apply_prediction_config(Model& model, const std::string& config_path, bool reads_runs);

/// Returns the options with which the model's training runs were imported.
ImportOptions get_import_options(const Model& model);

/// Buffers a run's data in a scratch file, so that any number of runs can be validated before the first rollout.
class RunInputs {
 public:
  /// `workers` must have the options of get_import_options.
  /// `model` and `scratch` must outlive this object. Call scratch.flush_for_reading() before build_case.
  RunInputs(const Model& model, const vtk::RunSource& run, Design design, int step_count, vtk::FrameWorkers& workers,
            ScratchFile& scratch);

  size_t get_cell_count() const { return cell_count_; }
  /// Returns the run's name for each of the model's fields, or an empty string if its first frame lacks the field.
  const std::vector<std::string>& get_field_names() const { return field_names_; }
  /// Whether the run gives boundary values for more than one time.
  bool has_later_frames() const { return has_later_frames_; }
  Frame load_first_frame() const;
  /// The returned case references this object. Adds its inputs to `input_check`, and its assumptions to `warnings`.
  SimulationCase build_case(InputRangeChecker& input_check, std::vector<std::string>& warnings) const;

 private:
  struct StoredFrame {
    double time;
    size_t offset;  ///< Offset of the prescribed entries in the scratch file.
  };

  void store_boundary_values(const vtk::RunSource& run, const Frame& first_frame, vtk::FrameWorkers& workers);
  /// Returns `dirichlet_values` with the prescribed entries of a stored frame.
  std::vector<float> load_dirichlet_values(const SimulationCase& simulation_case, const StoredFrame& frame) const;
  std::vector<float> interpolate_dirichlet_values(const SimulationCase& simulation_case, double time) const;

  const Model& model_;
  Design design_;
  int step_count_;
  ScratchFile& scratch_;
  size_t first_frame_offset_;
  size_t cell_count_ = 0;
  std::vector<std::string> field_names_;
  bool has_later_frames_ = false;
  std::vector<StoredFrame> frames_;  ///< Sorted by time. Empty if the prescribed values are constant.
};

}  // namespace gnnengine
