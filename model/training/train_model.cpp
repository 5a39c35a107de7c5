#include "model/training/train_model.hpp"

#include "core/base/host_memory.hpp"
#include "model/data/case_descriptors.hpp"
#include "model/data/confidence.hpp"
#include "model/data/input_ranges.hpp"
#include "model/data/normalisation.hpp"
#include "model/data/trajectory_loading.hpp"
#include "model/evaluation/metric_set.hpp"
#include "model/training/initial_checkpoint.hpp"
#include "model/training/preflight.hpp"
#include "model/training/training_loop.hpp"
#include "model/training/training_summary.hpp"
#include "model/training/validation_split.hpp"

namespace gnnengine {
namespace {

struct TrainingData {
  TrajectoryCache training;
  TrajectoryCache validation;  ///< Empty without a validation set and on non-root ranks.
};

/// Returns the memory budget of the trajectory caches in bytes. It is the minimum over all ranks, which must agree
/// because they share the scratch file.
size_t compute_data_budget(const Model& model, const Communicator& communicator) {
  const double budget_gib = model.config.training.data_gib;
  const double free_bytes =
      static_cast<double>(get_available_host_bytes()) / communicator.get_layout().local_rank_count;
  return static_cast<size_t>(
      -communicator.compute_global_max(budget_gib > 0 ? -budget_gib * (1 << 30) : -free_bytes / 2));
}

TrajectoryCache load_with_progress(const Model& model, const DataSet& data, std::span<const RunInfo> runs,
                                   const MemoryBudget& budget, const Callbacks& callbacks, bool reports_progress) {
  size_t frame_count = 0;
  for (const RunInfo& run : runs) frame_count += run.times.size();
  size_t loaded_count = 0;
  const auto report_next_count = [&] {
    callbacks.throw_if_cancelled();
    if (reports_progress) callbacks.report_progress(loaded_count++, frame_count, "frames loaded");
  };
  report_next_count();
  return load_trajectories(model, data, budget, report_next_count, runs);
}

void warn_about_extrapolation(const Model& model, const TrajectoryCache& trajectories, const std::string& data_path,
                              const Callbacks& callbacks) {
  for (const std::string& warning :
       with_error_context(data_path, [&] { return find_extrapolation(model, trajectories); }))
    callbacks.log_line("warning: {}: {}", data_path, warning);
}

/// Loads both data sets, and completes `checkpoint.model` with their fingerprint, input ranges and normalisation.
TrainingData load_training_data(Checkpoint& checkpoint, const DataSet& data,
                                const std::optional<DataSet>& validation_data, const TrainingOptions& options,
                                const Callbacks& callbacks, const Communicator& communicator) {
  Model& model = checkpoint.model;
  const bool is_resuming = checkpoint.trainer.get_step_count() > 0;
  const bool is_root_rank = communicator.get_layout().is_root_rank();
  const size_t budget_bytes = compute_data_budget(model, communicator);
  const RunSplit split = split_runs(model, data);
  const size_t validation_budget_bytes =
      options.validation_path.empty() && split.validation.empty() ? 0 : budget_bytes / 8;
  const auto scratch = std::make_shared<ScratchFile>(options.output_directory / kTrainingScratchFileName, is_root_rank,
                                                     [&communicator] { communicator.wait_for_all_ranks(); });
  const std::vector<RunInfo>& training_runs =
      model.config.training.trains_on_held_out_runs() ? data.runs() : split.training;
  TrajectoryCache training = load_with_progress(
      model, data, training_runs, {budget_bytes - validation_budget_bytes, scratch}, callbacks, is_root_rank);
  for (Trajectory& run : training.runs)
    run.is_held_out = std::ranges::count(split.validation, run.name, &RunInfo::name) > 0;
  communicator.require_same_on_all_ranks(training.fingerprint, "data set");
  require(!is_resuming || training.fingerprint == model.provenance.data_fingerprint,
          "{}: cannot resume, as this is not the data set that {} was trained on; to fine-tune its model, use {}",
          options.data_path.string(), options.output_directory.string(), options.names.initial_model_path);
  model.provenance.data_fingerprint = training.fingerprint;
  model.provenance.engine_version = GNNENGINE_VERSION;
  const bool starts_fine_tuning = !is_resuming && !model.weights.empty();
  if (starts_fine_tuning) warn_about_extrapolation(model, training, options.data_path, callbacks);
  add_mirror_images(model, training);
  if (starts_fine_tuning) extend_ranges(model, training);
  TrajectoryCache validation;
  const DataSet& validation_source = validation_data ? *validation_data : data;
  const std::vector<RunInfo>& validation_runs = validation_data ? validation_data->runs() : split.validation;
  if (is_root_rank && !validation_runs.empty()) {
    validation = load_with_progress(
        model, validation_source, validation_runs,
        {validation_budget_bytes, std::make_shared<ScratchFile>(options.output_directory / kValidationScratchFileName)},
        callbacks, is_root_rank);
  }
  if (model.weights.empty()) fit_normalisation(model, training);
  model.cases = fit_training_cases(model, training);
  warn_about_extrapolation(model, validation, validation_source.path(), callbacks);
  callbacks.throw_if_cancelled();
  return {std::move(training), std::move(validation)};
}

/// `errors` are those on `validation`. `are_training_cases` is whether those runs are among `model.cases`.
void calibrate_confidence(Model& model, const TrajectoryCache& validation, const RolloutErrors& errors,
                          bool are_training_cases) {
  std::vector<ValidationSample> samples;
  for (const auto& [run, error] : errors.rollout_errors) {
    const std::vector<double> descriptors = compute_case_descriptors(model, *validation.get_case(run));
    samples.push_back({compute_case_distance(model.cases, descriptors, are_training_cases ? 1 : 0), error});
  }
  model.cases.error_scale = fit_error_scale(samples);
}

}  // namespace

TrainingResult train_model(const TrainingOptions& options, const BackendFactory& open_backend,
                           const TrainingCallbacks& callbacks, const Communicator& communicator) {
  check_training_options(options);
  const RankLayout layout = communicator.get_layout();
  const DataSet stored_data(options.data_path);
  const bool runs_validation = !options.validation_path.empty() && layout.is_root_rank();
  auto validation_data = runs_validation ? std::optional<DataSet>(options.validation_path) : std::nullopt;
  OutputDirectory directory(options.output_directory, layout.is_root_rank(), callbacks);
  communicator.require_same_on_all_ranks(std::filesystem::absolute(directory.path()), options.names.output_directory);
  check_training_outputs(options);

  const std::unique_ptr<Backend> backend = open_backend();
  const std::unique_ptr<ProcessGroup> process_group = communicator.create_process_group(*backend);
  Checkpoint checkpoint = make_initial_checkpoint(options, callbacks, layout.rank_count, directory, stored_data);
  const std::optional<DataSet> steady_data =
      checkpoint.model.is_steady() ? std::optional(stored_data.make_steady_view()) : std::nullopt;
  const DataSet& data = steady_data ? *steady_data : stored_data;
  if (steady_data && validation_data) validation_data.emplace(validation_data->make_steady_view());
  const int64_t initial_step = checkpoint.trainer.get_step_count();
  communicator.require_same_on_all_ranks(
      fmt::format("{} {} {} {}", to_toml(checkpoint.model.config), checkpoint.model.provenance.seed, initial_step,
                  options.checkpoint_interval.value_or(0)),
      "settings");
  // This throws if [metrics] is invalid.
  make_metric_sets(checkpoint.model);
  check_parameter_memory(*backend, checkpoint.model, layout.local_rank_count);
  const TrainingData trajectories =
      load_training_data(checkpoint, data, validation_data, options, callbacks, communicator);

  const Model initial_model = checkpoint.model;
  Trainer trainer(
      *backend, initial_model, trajectories.training,
      {initial_model.provenance.seed, 0, process_group.get(), initial_step > 0 ? &checkpoint.trainer : nullptr});
  log_training_setup(initial_model, trajectories.training, trainer, layout.rank_count, callbacks);
  if (!runs_validation && !trajectories.validation.runs.empty()) log_held_out_runs(trajectories.validation, callbacks);
  communicator.wait_for_all_ranks();
  if (initial_step == 0) directory.remove_checkpoints();
  TrainingLoop loop({options, callbacks, communicator, *backend, directory, trainer, trajectories.validation},
                    std::move(checkpoint));
  const bool is_finished = loop.run();

  TrainingResult result{is_finished, loop.model(), directory.get_model_path()};
  if (!is_finished || !layout.is_root_rank()) return result;
  const bool has_joined = trainer.has_joined_held_out_runs();
  if (has_joined && !loop.best_weights().empty()) {
    Model validated_model = result.model;
    validated_model.weights = loop.best_weights();
    const RolloutErrors errors = compute_rollout_errors(*backend, validated_model, trajectories.validation);
    log_relative_errors(validated_model, errors, "validation runs, before they joined the training", callbacks);
    calibrate_confidence(result.model, trajectories.validation, errors, true);
  }
  const bool has_validation = !trajectories.validation.runs.empty() && !has_joined;
  constexpr size_t kMaxTrainingRolloutCount = 3;
  result.rollout_errors =
      has_validation ? compute_rollout_errors(*backend, result.model, trajectories.validation)
                     : compute_rollout_errors(*backend, result.model, trajectories.training, kMaxTrainingRolloutCount);
  log_relative_errors(result.model, result.rollout_errors, has_validation ? "validation runs" : "training runs",
                      callbacks);
  if (has_validation)
    calibrate_confidence(result.model, trajectories.validation, result.rollout_errors,
                         result.model.config.training.trains_on_held_out_runs());
  if (result.model.cases.error_scale > 0) directory.save(result.model);
  if (runs_validation && !result.model.is_steady()) {
    result.validation_errors = compute_one_step_errors(*backend, result.model, trajectories.validation);
    result.validation_sample_count = trajectories.validation.samples.size();
  }
  return result;
}

}  // namespace gnnengine
