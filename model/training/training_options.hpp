// The options and callbacks of a training run.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/base/callbacks.hpp"

namespace gnnengine {

inline constexpr int kMaxTrainingStepCount = 2'000'000'000;

/// How messages refer to the members of TrainingOptions. A front end sets the names that its users know.
struct TrainingOptionNames {
  std::string validation_path = "validation_path";
  std::string output_directory = "output_directory";
  std::string overrides = "the override";
  std::string initial_model_path = "initial_model_path";
  std::string step_count = "step_count";
  std::string minutes = "minutes";
  std::string seed = "seed";
  std::string checkpoint_interval = "checkpoint_interval";
  std::string resume = "resume";
  std::string overwrite = "overwrite";
};

/// Only `data_path` and `output_directory` are required.
struct TrainingOptions {
  std::filesystem::path data_path;
  std::filesystem::path validation_path;
  std::filesystem::path output_directory;
  std::filesystem::path config_path;
  std::vector<std::string> overrides;        ///< Config assignments of the form key=value.
  std::filesystem::path initial_model_path;  ///< Model to fine-tune; its settings become the defaults.
  std::optional<int> step_count;             ///< Replaces training.steps.
  std::optional<double> minutes;             ///< Duration of the training; excludes `step_count`.
  std::optional<uint64_t> seed;              ///< Default: 0, or that of the resumed checkpoint.
  std::optional<int> checkpoint_interval;    ///< Steps between checkpoints. Default: one every 10 minutes.
  bool resume = false;                       ///< Continues from the output directory's checkpoint, if there is one.
  bool overwrite = false;                    ///< Replaces the files of a previous training run; excludes `resume`.
  TrainingOptionNames names;
};

/// The steps since the previous TrainingStatus, or since this call of train_model started to train.
struct TrainingInterval {
  int64_t step_count = 0;
  int64_t skipped_step_count = 0;  ///< Steps whose loss or gradient was not finite.
  double seconds = 0;
};

struct TrainingStatus {
  int64_t step = 0;     ///< Number of completed steps, including those before a resumed checkpoint.
  double loss = 0;      ///< Mean over the steps of `interval` that were not skipped; NaN if there are none.
  double seconds = 0;   ///< Elapsed training time, including that before a resumed checkpoint.
  double progress = 0;  ///< Completed fraction of the training, in [0, 1].
  double remaining_seconds = 0;
  TrainingInterval interval;
};

/// `report_progress` counts the frames that are loaded. It and `report_status` are called on the root rank only.
struct TrainingCallbacks : Callbacks {
  /// Called about once per second or more often, at most once per step, and after the last step.
  std::function<void(const TrainingStatus&)> report_status = [](const TrainingStatus& /*status*/) {};
};

}  // namespace gnnengine
