#include "model/workflows/predict_to_directory.hpp"

#include <algorithm>
#include <forward_list>

#include "core/base/tasks.hpp"
#include "io/hdf5/output_check.hpp"
#include "io/openfoam/case_writer.hpp"
#include "io/util/files.hpp"
#include "io/util/scratch_file.hpp"
#include "model/data/confidence.hpp"
#include "model/data/design_table.hpp"
#include "model/evaluation/ensemble_scores.hpp"
#include "model/rollout/batch_predictor.hpp"
#include "model/workflows/ensemble_writer.hpp"
#include "model/workflows/run_inputs.hpp"

namespace gnnengine {
namespace {

namespace fs = std::filesystem;

/// One prediction. Its SimulationCase is built on demand, because there may be thousands of jobs.
struct PredictionJob {
  NamedDesign design;
  std::optional<vtk::RunSource> run = {};
  std::unique_ptr<RunInputs> run_inputs = {};
  std::vector<std::string> warnings = {};
  std::vector<std::pair<std::string, double>> scalars = {};
  const StagedOutput* output = nullptr;
};

std::vector<PredictionJob> make_jobs_from_runs(const fs::path& path, const ImportOptions& import_options,
                                               const Callbacks& callbacks) {
  std::vector<PredictionJob> jobs;
  for (const vtk::RunSource& run : vtk::find_runs(path, import_options.frames, callbacks.log))
    jobs.push_back({{run.name, run.load_design().values, run.path}, run});
  return jobs;
}

std::string get_initial_time_name(const vtk::RunSource& run) { return run.entries[0].files[0].filename(); }

void require_openfoam_source(const PredictionJob& job) {
  if (!job.run || !job.run->is_openfoam_case)
    throw Error("{}: writing an OpenFOAM case requires an OpenFOAM case as the input", job.design.source);
  require(job.run->error_message.empty(), "{}", job.run->error_message);
  openfoam::require_restartable_case(job.run->path, get_initial_time_name(*job.run));
}

/// Reads the inputs of each job's run into `scratch`. Returns the maximum cell count of their first frames.
size_t read_run_inputs(const Model& model, std::span<PredictionJob> jobs, int step_count, ScratchFile& scratch,
                       const Callbacks& callbacks) {
  vtk::FrameWorkers workers(get_import_options(model), 0, callbacks);
  size_t max_cell_count = 0;
  size_t done_count = 0;
  for (PredictionJob& job : jobs) {
    if (!job.run) continue;
    job.run_inputs = std::make_unique<RunInputs>(model, *job.run, job.design.values, step_count, workers, scratch);
    max_cell_count = std::max(max_cell_count, job.run_inputs->get_cell_count());
    callbacks.report_progress(++done_count, jobs.size(), "runs read");
  }
  scratch.flush_for_reading();
  return max_cell_count;
}

std::vector<PredictionJob> make_jobs_from_designs(const Model& model, const PredictionOptions& options,
                                                  const Callbacks& callbacks) {
  if (!model.config.geometry)
    throw WorkflowError(WorkflowError::Cause::no_shape_family, "{}: the model has no shape family",
                        options.model_path.string());
  const std::vector<NamedDesign> designs = options.input_kind == PredictionOptions::InputKind::design_table
                                               ? read_design_table(options.input_path, model)
                                               : std::vector{read_design(options.input_path)};
  check_designs(model, designs, options.device.thread_count, callbacks);
  std::vector<PredictionJob> jobs;
  jobs.reserve(designs.size());
  for (const NamedDesign& design : designs) jobs.push_back({design});
  return jobs;
}

/// The arguments that all rollouts of one call share.
struct RolloutContext {
  const Model& model;
  std::span<PredictionJob> jobs;
  int step_count;
  bool writes_openfoam_case;
  EnsembleOptions ensemble;
  int member_directory_count;
  const Callbacks& callbacks;
  const PredictionObserver& observer;
  MetricSets metric_sets = make_metric_sets(model);

  /// A steady model has no initial state.
  int get_first_step() const { return model.is_steady() ? 1 : 0; }
};

/// Writes the frames of one prediction, and passes them to the observer.
class SeriesJob final : public RolloutJob {
 public:
  SeriesJob(const RolloutContext& context, size_t job_index)
      : context_(context), model_(context.model), job_index_(job_index), job_(context.jobs[job_index]) {}

  std::optional<SimulationCase> build_case() override {
    return with_error_context(job_.design.source, [&] {
      InputRangeChecker input_check(model_);
      SimulationCase simulation_case = job_.run_inputs ? job_.run_inputs->build_case(input_check, job_.warnings)
                                                       : make_case_from_design(model_, job_.design.values);
      if (!job_.run_inputs) input_check.add_case(simulation_case, job_.design.values, context_.step_count);
      if (simulation_case.has_prescribed_values() && (!job_.run_inputs || !job_.run_inputs->has_later_frames())) {
        if (const auto warning = check_constant_boundary_values(model_)) job_.warnings.push_back(*warning);
      }
      std::ranges::move(input_check.find_extrapolation(), std::back_inserter(job_.warnings));
      return simulation_case;
    });
  }

  void consume_state(const SimulationCase& simulation_case, int step, std::span<const float> state) override {
    context_.callbacks.throw_if_cancelled();
    const NamedDesign& design = job_.design;
    const int frame_index = step - context_.get_first_step();
    const double time = simulation_case.start_time + frame_index * model_.time_step;
    if (!is_finite_state(state))
      throw WorkflowError(WorkflowError::Cause::non_finite_prediction, "{}: the prediction is not finite at step {}",
                          design.source, step);
    const EnsembleState members{state, context_.ensemble.member_count};
    if (frame_index == 0) {
      writer_ = std::make_unique<EnsembleWriter>(job_.output->path(), design.name, model_, simulation_case.mesh,
                                                 context_.member_directory_count);
    }
    with_error_context(job_.output->target().string(), [&] {
      if (frame_index == 0 && context_.writes_openfoam_case) open_case_writer(simulation_case.mesh);
      if (step == context_.step_count) measure_scalars(simulation_case, members);
      writer_->write_frame(time, members, job_.scalars);
      if (case_writer_) case_writer_->write_frame(time, state);
      if (step < context_.step_count) return;
      std::exchange(writer_, nullptr)->finish(job_.warnings);
      case_writer_.reset();
    });
    context_.observer.on_frame({job_index_, model_, design, simulation_case.mesh, frame_index,
                                context_.step_count - context_.get_first_step(), time, members.get_member(0)});
  }

  EnsembleOptions get_ensemble_options() const override { return context_.ensemble; }
  void finish() override { context_.callbacks.report_progress(job_index_ + 1, context_.jobs.size(), "predictions"); }

 private:
  void measure_scalars(const SimulationCase& simulation_case, const EnsembleState& members) {
    if (const std::optional<Confidence> confidence = estimate_confidence(model_, simulation_case))
      job_.scalars = confidence->list_values();
    const ModelMesh& mesh = simulation_case.mesh;
    for (const auto& set : context_.metric_sets) {
      if (!set->get_info().is_reported_with_predictions) continue;
      const std::vector<Measurement> measurements =
          measure_members(*set->make_measurer(model_, job_.design.values, mesh), mesh, members);
      for (size_t index = 0; const MetricInfo& metric : set->get_info().metrics) {
        const MemberStatistics statistics = compute_member_statistics(measurements, index++);
        job_.scalars.emplace_back(metric.name, statistics.mean);
        if (members.member_count == 1) continue;
        for (const int percent : kIntervalPercentiles)
          job_.scalars.emplace_back(format_percentile_name(metric.name, percent), statistics.get_percentile(percent));
      }
    }
  }

  void open_case_writer(const Mesh& mesh) {
    if (!job_.run) return;
    openfoam::CaseWriter::Source source{job_.run->path, get_initial_time_name(*job_.run),
                                        job_.run_inputs->get_field_names()};
    case_writer_ = std::make_unique<openfoam::CaseWriter>(job_.output->path(), std::move(source), mesh, model_.fields,
                                                          model_.config.import_options);
  }

  const RolloutContext& context_;
  const Model& model_;
  size_t job_index_;
  PredictionJob& job_;
  std::unique_ptr<EnsembleWriter> writer_;
  std::unique_ptr<openfoam::CaseWriter> case_writer_;
};

void roll_out_jobs(const PredictionOptions& options, const RolloutContext& context) {
  ScratchFile scratch(context.jobs.front().output->path() / ".first-frames");
  // The device is opened in a parallel region, where OpenMP defaults to the next nesting level's thread count.
  DeviceRequest request = options.device;
  request.thread_count = resolve_thread_count(request.thread_count);
  BatchPredictorOptions predictor_options{
      .open_backend = [&] { return open_and_log_device(request, context.callbacks); },
      .model_path = options.model_path,
      .thread_count = request.thread_count,
      .max_cell_count = read_run_inputs(context.model, context.jobs, context.step_count, scratch, context.callbacks),
      .member_count = context.ensemble.member_count,
      .check_interrupt = [&] { context.callbacks.throw_if_cancelled(); }};
  context.callbacks.report_progress(0, context.jobs.size(), "predictions");
  BatchPredictor(context.model, std::move(predictor_options))
      .run_jobs(context.jobs.size(), {context.get_first_step(), context.step_count},
                [&](size_t job_index) { return std::make_unique<SeriesJob>(context, job_index); });
}

/// Returns the staged directories to which it points the `output` of each job.
std::forward_list<StagedOutput> stage_prediction_outputs(const PredictionOptions& options,
                                                         std::span<PredictionJob> jobs) {
  std::forward_list<StagedOutput> staged_outputs;
  std::vector<fs::path> outputs = options.extra_output_paths;
  std::vector<fs::path> inputs{options.model_path, options.config_path};
  if (options.input_kind != PredictionOptions::InputKind::runs) inputs.push_back(options.input_path);
  for (PredictionJob& job : jobs) {
    const fs::path directory = options.output_directory / job.design.name;
    if (fs::is_directory(directory) && !vtk::SeriesWriter::contains_only_series(directory, job.design.name) &&
        !openfoam::CaseWriter::is_unchanged_output(directory)) {
      throw WorkflowError(WorkflowError::Cause::foreign_output_files,
                          "{}: the directory contains other files than an earlier prediction", directory.string());
    }
    job.output = &staged_outputs.emplace_front(directory, StagedOutput::Kind::directory, options.overwrite);
    outputs.push_back(directory);
    if (job.run) std::ranges::move(list_run_files(*job.run), std::back_inserter(inputs));
  }
  check_output_paths(outputs, inputs);
  return staged_outputs;
}

}  // namespace

std::vector<Prediction> predict_to_directory(const PredictionOptions& options, const Callbacks& callbacks,
                                             const PredictionObserver& observer) {
  require(options.step_count >= 0, "step_count must not be negative, got {}", options.step_count);
  const bool reads_runs = options.input_kind == PredictionOptions::InputKind::runs;
  Model model = load_model(options.model_path);
  require(!model.is_steady() || options.step_count == 0, "{}: the model is steady, so it takes no step count",
          options.model_path.string());
  const EnsembleOptions ensemble = with_error_context(options.model_path.string(), [&] {
    return resolve_ensemble_options(model, options.member_count, options.seed, 1);
  });
  require(!options.writes_openfoam_case || !options.member_count,
          "an OpenFOAM case holds one member; select it with the seed, and omit the member count");
  apply_prediction_config(model, options.config_path, reads_runs);
  std::vector<PredictionJob> jobs = reads_runs
                                        ? make_jobs_from_runs(options.input_path, get_import_options(model), callbacks)
                                        : make_jobs_from_designs(model, options, callbacks);
  if (options.writes_openfoam_case) std::ranges::for_each(jobs, require_openfoam_source);
  std::forward_list<StagedOutput> staged_outputs = stage_prediction_outputs(options, jobs);
  observer.on_start();
  const int step_count = options.step_count > 0 ? options.step_count : model.trained_step_count;
  roll_out_jobs(options, {model, jobs, step_count, options.writes_openfoam_case, ensemble,
                          options.member_count.value_or(0), callbacks, observer});

  std::vector<Prediction> predictions;
  predictions.reserve(jobs.size());
  for (const PredictionJob& job : jobs) {
    if (options.writes_openfoam_case)
      with_error_context(job.output->target().string(),
                         [&] { openfoam::CaseWriter::write_manifest(job.output->path()); });
    predictions.push_back(
        {job.design.name, job.output->target() / (job.design.name + ".pvd"), job.warnings, job.scalars});
  }
  observer.on_finish(predictions);
  for (StagedOutput& output : staged_outputs) output.commit();
  return predictions;
}

}  // namespace gnnengine
