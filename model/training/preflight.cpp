#include "model/training/preflight.hpp"

#include "core/base/host_memory.hpp"
#include "io/hdf5/output_check.hpp"
#include "model/network/network.hpp"
#include "model/training/metrics_log.hpp"

namespace gnnengine {
namespace {

namespace fs = std::filesystem;

/// An HDF5 file that is too corrupt to open counts as a model file, so that it can be replaced.
bool is_model_file(const fs::path& file) {
  return read_file_kind(file).value_or(std::string(kModelKind)) == kModelKind;
}

}  // namespace

void check_training_options(const TrainingOptions& options) {
  const TrainingOptionNames& names = options.names;
  require(!options.output_directory.empty(), "{} is required", names.output_directory);
  const double minutes = options.minutes.value_or(1);
  require(minutes > 0 && minutes <= 1e6, "{} must be in (0, 1e6], got {}", names.minutes, minutes);
  const auto check_step_count = [](int step_count, std::string_view name) {
    require(step_count >= 1 && step_count <= kMaxTrainingStepCount, "{} must be in [1, {}], got {}", name,
            kMaxTrainingStepCount, step_count);
  };
  check_step_count(options.step_count.value_or(1), names.step_count);
  check_step_count(options.checkpoint_interval.value_or(1), names.checkpoint_interval);
  require(!options.minutes || !options.step_count, "{} excludes {}", names.minutes, names.step_count);
  require(!options.overwrite || !options.resume, "{} excludes {}", names.overwrite, names.resume);
}

void check_training_outputs(const TrainingOptions& options) {
  std::vector<fs::path> outputs;
  for (const char* name :
       {kModelFileName, kCheckpointFileName, kPreviousCheckpointFileName, kMetricsFileName, kLossPlotFileName}) {
    outputs.push_back(options.output_directory / name);
  }
  check_output_paths(outputs,
                     {options.data_path, options.validation_path, options.config_path, options.initial_model_path});
  const auto require_replaceable = [&](const char* name, bool (*is_training_output)(const fs::path&)) {
    const fs::path file = options.output_directory / name;
    require(!fs::exists(file) || (fs::is_regular_file(file) && (fs::is_empty(file) || is_training_output(file))),
            "{}: exists, and is not an output of gnnengine-train; move it, or choose another {}", file.string(),
            options.names.output_directory);
  };
  require_replaceable(kModelFileName, is_model_file);
  require_replaceable(kMetricsFileName, is_metrics_table);
  require_replaceable(kLossPlotFileName, is_loss_plot);
  if (options.resume) return;
  require_replaceable(kCheckpointFileName, is_model_file);
  require_replaceable(kPreviousCheckpointFileName, is_model_file);
}

void require_no_previous_training(const TrainingOptions& options) {
  const fs::path& directory = options.output_directory;
  const TrainingOptionNames& names = options.names;
  require(!fs::exists(directory / kCheckpointFileName) && !fs::exists(directory / kPreviousCheckpointFileName),
          "{}: the directory contains an earlier training run; pass {}, choose another {}, or pass {}",
          directory.string(), names.resume, names.output_directory, names.overwrite);
  const auto require_absent = [&](const char* name) {
    require(!fs::exists(directory / name), "{}: already exists; choose another {}, or pass {}{}",
            (directory / name).string(), names.output_directory, names.overwrite,
            options.resume ? " instead of " + names.resume : "");
  };
  require_absent(kModelFileName);
  if (options.resume) return;
  require_absent(kMetricsFileName);
  require_absent(kLossPlotFileName);
}

void check_parameter_memory(const Backend& backend, const Model& model, int local_rank_count) {
  // A new model has no feature counts yet, so this omits part of its encoders' first layers.
  const Network network(model.get_network_config());
  size_t parameter_count = 0;
  for (const ParameterSpec& spec : network.parameters().specs()) parameter_count += spec.size();
  // Weights, gradients, two optimiser moments and optional weight averages. Saving a checkpoint copies all of them to
  // the host, with the model's weights instead of the gradients.
  const size_t array_count = model.config.training.averaged_fraction > 0 ? 5 : 4;
  const size_t state_bytes = array_count * parameter_count * sizeof(float);
  const auto require_memory = [&](size_t required_bytes, size_t free_bytes, std::string_view location) {
    require(required_bytes <= free_bytes,
            "out of memory on {}: {} parameters and their optimiser state need {} MiB, and {} MiB are free; lower "
            "model.width or model.blocks",
            location, parameter_count, required_bytes >> 20, free_bytes >> 20);
  };
  const bool is_gpu = backend.get_properties().is_gpu();
  if (is_gpu) require_memory(state_bytes, backend.get_available_bytes(), backend.get_description());
  require_memory(state_bytes * (is_gpu ? 1 : 2) * local_rank_count, get_available_host_bytes(), "the host");
}

}  // namespace gnnengine
