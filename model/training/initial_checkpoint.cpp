#include "model/training/initial_checkpoint.hpp"

#include <numeric>

#include "model/data/data_defaults.hpp"
#include "model/data/model_factory.hpp"
#include "model/training/preflight.hpp"

namespace gnnengine {
namespace {

/// Returns whether `key` is a setting that no checkpointed state depends on.
bool may_change_on_resume(std::string_view key) {
  constexpr std::array kMutableKeys{"steps",        "batch",     "rate",        "final_rate", "warmup",  "decay",
                                    "weight_decay", "clip_norm", "validations", "memory_gib", "data_gib"};
  return key == "solver.arguments" || key.starts_with("metrics.") || key.starts_with("training.mirror_") ||
         std::ranges::any_of(kMutableKeys, [&](const char* name) { return key == std::string("training.") + name; });
}

/// Returns whether an override assigns training.steps. `config` already includes all overrides, so reapplying them to
/// the probe can change only that key.
bool has_steps_override(const TrainingOptions& options, const Config& config) {
  Config probe = config;
  probe.training.step_count = config.training.step_count == 1 ? 2 : 1;
  return load_config({}, options.overrides, &probe).training.step_count == config.training.step_count;
}

Config resolve_config(const TrainingOptions& options, const Callbacks& callbacks, int rank_count, const Config* base) {
  const TrainingOptionNames& names = options.names;
  Config config = load_config(options.config_path, options.overrides, base);
  const int step_count = options.step_count.value_or(config.training.step_count);
  if (has_steps_override(options, config)) {
    require(!options.minutes, "{} excludes {} training.steps", names.minutes, names.overrides);
    require(step_count == config.training.step_count, "{} {} contradicts {} training.steps={}", names.step_count,
            step_count, names.overrides, config.training.step_count);
  }
  config.training.step_count = step_count;
  if (config.training.batch_size < rank_count) {
    callbacks.log_line("training.batch is raised from {} to {}, one sample per rank", config.training.batch_size,
                       rank_count);
    config.training.batch_size = rank_count;
  }
  return config;
}

Model create_new_model(const TrainingOptions& options, const Callbacks& callbacks, int rank_count,
                       const DataSet& data) {
  Config config = resolve_config(options, callbacks, rank_count, nullptr);
  if (!options.validation_path.empty()) config.explicit_keys.insert("training.validation_share");
  return create_model(config, data);
}

void check_validation_settings(const TrainingSettings& training, const TrainingOptions& options, bool is_resuming) {
  const TrainingOptionNames& names = options.names;
  const bool has_validation_set = !options.validation_path.empty();
  require(is_resuming || !has_validation_set || training.validation_fraction == 0,
          "training.validation_share excludes {}", names.validation_path);
  require(!has_validation_set || training.validation_end == 1, "training.validation_end excludes {}",
          names.validation_path);
  const auto sets_count = [](const std::string& assignment) { return assignment.starts_with("training.validations"); };
  require(has_validation_set || training.validation_fraction > 0 || std::ranges::none_of(options.overrides, sets_count),
          "{} training.validations has no effect without {}", names.overrides, names.validation_path);
}

double sum_weights(const NamedArrays& weights) {
  double sum = 0;
  for (const auto& [name, array] : weights) sum = std::accumulate(array.values.begin(), array.values.end(), sum);
  return sum;
}

/// The options that started a fine-tuning run can also resume it, so `initial_model_path` may name the same model.
void check_initial_model_on_resume(const Checkpoint& checkpoint, const TrainingOptions& options) {
  const Model initial_model = load_model(options.initial_model_path);
  require(initial_model.provenance.data_fingerprint == checkpoint.model.provenance.base_model_fingerprint &&
              (std::isnan(checkpoint.init_checksum) || checkpoint.init_checksum == sum_weights(initial_model.weights)),
          "{0}: cannot resume, as this training did not start from {1} {2}; omit {1}, or choose another {3}",
          options.output_directory.string(), options.names.initial_model_path, options.initial_model_path.string(),
          options.names.output_directory);
}

void apply_resume_settings(Checkpoint& checkpoint, const TrainingOptions& options, const Callbacks& callbacks,
                           int rank_count) {
  const std::string directory = options.output_directory;
  Model& model = checkpoint.model;
  const Config config = resolve_config(options, callbacks, rank_count, &model.config);
  for (const auto& [key, old_value, new_value] : find_changed_settings(model.config, config)) {
    require(may_change_on_resume(key), "{}: cannot resume, as {} has changed from {} to {}", directory, key, old_value,
            new_value);
    callbacks.log_line("{} changes from {} to {}", key, old_value, new_value);
  }
  require(options.seed.value_or(model.provenance.seed) == model.provenance.seed,
          "{}: cannot resume, as {} has changed from {}", directory, options.names.seed, model.provenance.seed);
  if (!options.initial_model_path.empty()) check_initial_model_on_resume(checkpoint, options);
  if (options.minutes || options.step_count || has_steps_override(options, config) ||
      config.training.step_count != model.config.training.step_count) {
    checkpoint.minutes = options.minutes.value_or(0);
  }
  require(checkpoint.minutes > 0 || config.training.step_count >= checkpoint.trainer.get_step_count(),
          "{}: cannot resume for a total of {} steps, as the checkpoint has taken {}", directory,
          config.training.step_count, checkpoint.trainer.get_step_count());
  model.config = config;
  callbacks.log_line("resuming after step {}", checkpoint.trainer.get_step_count());
}

Model load_model_for_fine_tuning(const TrainingOptions& options, const Callbacks& callbacks, int rank_count,
                                 const DataSet& data) {
  Model model = load_model(options.initial_model_path);
  model.config.explicit_keys.clear();
  model.config.training.validation_fraction = 0;
  model.config.training.validation_end = 1;
  if (model.config.preset == Preset::automatic && options.validation_path.empty())
    choose_validation_defaults(model.config, data);
  const Config config = resolve_config(options, callbacks, rank_count, &model.config);
  for (const auto& [key, old_value, new_value] : find_changed_settings(model.config, config)) {
    require(key.starts_with("training.") || may_change_on_resume(key),
            "{}: cannot be fine-tuned with {} changed from {} to {}", options.initial_model_path.string(), key,
            old_value, new_value);
  }
  model.config = config;
  model.check_fields();
  model.provenance = {.base_model_fingerprint = model.provenance.data_fingerprint};
  return model;
}

}  // namespace

Checkpoint make_initial_checkpoint(const TrainingOptions& options, const Callbacks& callbacks, int rank_count,
                                   OutputDirectory& directory, const DataSet& data) {
  if (std::optional<Checkpoint> checkpoint = options.resume ? directory.find_checkpoint() : std::nullopt) {
    apply_resume_settings(*checkpoint, options, callbacks, rank_count);
    check_validation_settings(checkpoint->model.config.training, options, true);
    return std::move(*checkpoint);
  }
  if (!options.overwrite) require_no_previous_training(options);
  if (options.resume)
    callbacks.log_line("{} has no checkpoint, so training starts from step 0", directory.path().string());
  Model model = options.initial_model_path.empty() ? create_new_model(options, callbacks, rank_count, data)
                                                   : load_model_for_fine_tuning(options, callbacks, rank_count, data);
  check_validation_settings(model.config.training, options, false);
  model.provenance.seed = options.seed.value_or(0);
  const double init_checksum = sum_weights(model.weights);
  return {.model = std::move(model), .init_checksum = init_checksum, .minutes = options.minutes.value_or(0)};
}

}  // namespace gnnengine
