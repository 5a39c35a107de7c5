// Predicts a rollout for each of many designs or runs, and writes each as a VTK time series and optionally as an
// OpenFOAM case.
#pragma once

#include "core/base/callbacks.hpp"
#include "io/dataset/designs.hpp"
#include "model/device/device.hpp"
#include "model/spec/model_file.hpp"
#include "model/workflows/workflow_error.hpp"

namespace gnnengine {

struct PredictionOptions {
  enum class InputKind : uint8_t {
    design,        ///< A TOML file with a value for each parameter of the shape family.
    design_table,  ///< A CSV file with one design in each row.
    runs,          ///< A run or a directory of runs, which supply the initial frames and the boundary values.
  };

  std::filesystem::path model_path;
  InputKind input_kind = InputKind::design;
  std::filesystem::path input_path;
  std::filesystem::path output_directory;
  std::filesystem::path config_path = {};  ///< Optional TOML file that overrides the model's import settings.
  int step_count = 0;                      ///< 0 for the length of the longest training run.
  bool overwrite = false;
  /// Whether each output directory is also an OpenFOAM case. Requires runs that are OpenFOAM cases.
  bool writes_openfoam_case = false;
  DeviceRequest device = {};
  /// Files that the caller writes. Like the predictions, they may not replace an input or another output.
  std::vector<std::filesystem::path> extra_output_paths = {};
  /// For a stochastic model. If it is set, each member has a subdirectory; otherwise the prediction is member 0.
  std::optional<int> member_count = {};
  std::optional<uint64_t> seed = {};
};

struct Prediction {
  std::string name;
  std::filesystem::path series_path;  ///< <output_directory>/<name>/<name>.pvd
  std::vector<std::string> warnings;
  /// The confidence, and the metrics of the last state. That frame has them as field data.
  std::vector<std::pair<std::string, double>> scalars = {};
};

/// A view that is valid during PredictionObserver::on_frame.
struct PredictedFrame {
  size_t prediction_index;
  const Model& model;
  const NamedDesign& design;
  const ModelMesh& mesh;
  int step;  ///< From 0, the initial state, to `step_count`. Both are 0 for a steady result.
  int step_count;
  double time;
  std::span<const float> state;  ///< [node, channel], of member 0.
};

/// If one of these throws, no prediction is written.
struct PredictionObserver {
  /// Called once the output paths are validated, before the first rollout.
  std::function<void()> on_start = [] {};
  /// Called on any thread: in step order for one prediction, and concurrently for different ones.
  std::function<void(const PredictedFrame&)> on_frame = [](const PredictedFrame& /*frame*/) {};
  /// Called after the last rollout, before the predictions are moved to their paths.
  std::function<void(std::span<const Prediction>)> on_finish = [](std::span<const Prediction> /*predictions*/) {};
};

/// Writes all predictions or none. Other threads may run meanwhile, but may not call HDF5 or another workflow.
std::vector<Prediction> predict_to_directory(const PredictionOptions& options, const Callbacks& callbacks = {},
                                             const PredictionObserver& observer = {});

}  // namespace gnnengine
