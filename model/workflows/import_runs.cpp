#include "model/workflows/import_runs.hpp"

#include <set>

#include "io/dataset/data_set_writer.hpp"
#include "io/hdf5/output_check.hpp"
#include "io/util/files.hpp"
#include "io/util/strings.hpp"
#include "model/data/simulation_case.hpp"
#include "model/geometry/parametric_geometry.hpp"
#include "model/workflows/append_plan.hpp"
#include "model/workflows/append_settings.hpp"
#include "model/workflows/run_reader.hpp"

namespace gnnengine {
namespace {

namespace fs = std::filesystem;

std::vector<vtk::RunSource> find_all_runs(const ImportJob& job, const ImportOptions& import_options,
                                          const Callbacks& callbacks) {
  std::vector<vtk::RunSource> runs;
  std::set<fs::path> canonical_paths;
  for (const fs::path& path : job.run_paths) {
    for (vtk::RunSource& run : vtk::find_runs(path, import_options.frames, callbacks.log)) {
      const fs::path canonical_path = canonical(run.path);
      require(canonical_paths.insert(canonical_path).second, "{}: this run is specified twice", run.path.string());
      runs.push_back(std::move(run));
    }
  }
  return runs;
}

void check_import_output(const ImportJob& job, std::span<const vtk::RunSource> runs) {
  std::vector<fs::path> inputs{job.config_path};
  for (const vtk::RunSource& run : runs) std::ranges::move(list_run_files(run), std::back_inserter(inputs));
  check_output_paths({job.output_path}, inputs);
  const std::string kind = read_file_kind(job.output_path).value_or("");
  if (!kind.empty() && kind != kDataSetKind)
    throw WorkflowError(WorkflowError::Cause::output_is_not_data_set, "{}: is a {}", job.output_path.string(), kind);
}

Design read_validated_design(const Config& config, const vtk::RunSource& run) {
  const NamedDesign design = run.load_design();
  // Validate the design against the shape family now; otherwise it would fail only during training.
  const Design shape_values = select_shape_values(config, design.values);
  if (config.geometry && !shape_values.empty())
    with_error_context(design.source, [&] { ParametricGeometry(*config.geometry, shape_values, {}); });
  return design.values;
}

void warn_about_time_steps(std::span<const RunInfo> runs, const std::set<std::string>& written_names,
                           const Callbacks& callbacks) {
  const auto reference_run =
      std::ranges::find_if(runs, [](const RunInfo& run) { return run.times.size() > 1 && !run.is_steady; });
  for (const RunInfo& run : runs) {
    if (run.times.size() < 2 || run.is_steady || !written_names.contains(run.name)) continue;
    const double time_step = estimate_time_step(run.times);
    if (!is_same_time_step(time_step, estimate_time_step(reference_run->times))) {
      callbacks.log_line("warning: {} has a time step of {:g}, but {} has {:g}; one model cannot learn from both",
                         run.name, time_step, reference_run->name, estimate_time_step(reference_run->times));
    }
    int irregular_interval_count = 0;
    for (size_t index = 1; index < run.times.size(); ++index)
      irregular_interval_count += is_same_time_step(run.times[index] - run.times[index - 1], time_step) ? 0 : 1;
    if (irregular_interval_count > 0)
      callbacks.log_line("{}: {} of its intervals differ from the time step {:g}, and yield no training pair", run.name,
                         irregular_interval_count, time_step);
  }
}

/// Reads runs with their designs, and applies the job's policy for corrupt files.
class ImportReader {
 public:
  /// Receives a run's index, its RunInfo without times, and the indices of its valid frames, sorted by time.
  using RunHandler = std::function<void(size_t, RunInfo, std::span<const size_t>)>;

  ImportReader(const ImportJob& job, const Config& config, const Callbacks& callbacks)
      : job_(job), config_(config), reader_(config.import_options, job.process_count, callbacks) {}

  /// Throws after the last run if there were read errors, unless the job skips them and some frames are valid.
  void read_runs(std::span<const vtk::RunSource> runs, const std::function<void(size_t, const Frame&)>& handle_frame,
                 const RunHandler& handle_run) {
    size_t run_index = 0;
    vtk::RunSink sink;
    sink.on_frame = [&](const vtk::RunSource& /*run*/, const Frame& frame) { handle_frame(run_index, frame); };
    sink.on_run_end = [&](const vtk::RunSource& run, std::span<const size_t> kept_indices) {
      RunInfo info{.name = run.name,
                   .source = canonical(run.path),
                   .import_options = config_.import_options,
                   .boundaries = config_.boundaries};
      try {
        info.design = read_validated_design(config_, run);
        info.is_steady = run.is_steady();
      } catch (const Error& error) {
        reader_.add_error(error.what());
        kept_indices = {};
      }
      has_valid_frames_ = has_valid_frames_ || !kept_indices.empty();
      handle_run(run_index++, std::move(info), kept_indices);
    };
    reader_.read_runs(runs, sink);
    if (!reader_.has_errors()) return;
    require(has_valid_frames_, "{}", reader_.summarise_errors());
    if (!job_.skips_damaged_files)
      throw WorkflowError(WorkflowError::Cause::damaged_files, "{}", reader_.summarise_errors());
  }

  void log_skipped_files() const { reader_.log_errors_as_skipped(); }

 private:
  const ImportJob& job_;
  const Config& config_;
  RunReader reader_;
  bool has_valid_frames_ = false;
};

/// Reads `runs` without writing them, and returns the imports that change `data`.
std::vector<RunImport> plan_append(const DataSet& data, std::span<const vtk::RunSource> runs, ImportReader& reader,
                                   const Callbacks& callbacks) {
  AppendPlanner planner(data, callbacks);
  reader.read_runs(
      runs, [&](size_t /*run_index*/, const Frame& frame) { planner.add_frame(frame); },
      [&](size_t run_index, RunInfo info, std::span<const size_t> kept_indices) {
        planner.end_run(runs[run_index], std::move(info), kept_indices);
      });
  return planner.plan_imports();
}

/// Returns the names of the written runs. New runs with equal names, e.g. a/out and b/out, get a numeric suffix.
std::set<std::string> write_runs(const ImportJob& job, std::span<const RunImport> imports,
                                 std::set<std::string> used_names, ImportReader& reader, DataSetWriter& writer) {
  const auto with_output_context = [&](const auto& action) { with_error_context(job.output_path.string(), action); };
  std::vector<vtk::RunSource> runs;
  runs.reserve(imports.size());
  for (const RunImport& import : imports) runs.push_back(import.source);
  std::set<std::string> written_names;
  std::optional<RunMerger> merger;
  const auto get_merger = [&](size_t run_index) -> RunMerger& {
    return merger ? *merger : merger.emplace(imports[run_index], writer);
  };
  reader.read_runs(
      runs,
      [&](size_t run_index, const Frame& frame) {
        with_output_context([&] { get_merger(run_index).add_frame(frame); });
      },
      [&](size_t run_index, RunInfo info, std::span<const size_t> kept_indices) {
        const std::optional<RunInfo>& stored = imports[run_index].stored;
        info.name = stored ? stored->name : make_unique_name(info.name, used_names);
        written_names.insert(info.name);
        with_output_context([&] { get_merger(run_index).end_run(std::move(info), kept_indices); });
        merger.reset();
      });
  with_output_context([&] { writer.finish(); });
  return written_names;
}

}  // namespace

ImportResult import_runs(const ImportJob& job, const Callbacks& callbacks) {
  require(!job.run_paths.empty(), "run_paths is empty");
  const bool is_appending = job.existing_output == ImportJob::ExistingOutput::append && fs::exists(job.output_path);
  // Runs are appended to a copy, so that a failure cannot corrupt the existing data set.
  StagedOutput output(is_appending ? fs::canonical(job.output_path) : job.output_path, StagedOutput::Kind::file,
                      job.existing_output == ImportJob::ExistingOutput::overwrite || is_appending);
  const auto stored = is_appending ? std::optional<DataSet>(job.output_path) : std::nullopt;
  const Config config = stored ? load_append_config(*stored, job.config_path) : load_config(job.config_path);
  const std::vector<vtk::RunSource> runs = find_all_runs(job, config.import_options, callbacks);
  check_import_output(job, runs);
  ImportReader reader(job, config, callbacks);
  std::vector<RunImport> imports;
  std::set<std::string> stored_names;
  if (stored) {
    imports = plan_append(*stored, runs, reader, callbacks);
    for (const RunInfo& run : stored->runs()) stored_names.insert(run.name);
  } else {
    for (const vtk::RunSource& run : runs) imports.push_back({run});
  }
  std::set<std::string> written_names;
  if (!imports.empty()) {
    DataSetWriter writer = with_error_context(job.output_path.string(), [&] {
      if (is_appending) copy_to_new_file(job.output_path, output.path());
      return DataSetWriter(output.path(), is_appending ? DataSetWriter::Mode::append : DataSetWriter::Mode::create);
    });
    written_names = write_runs(job, imports, stored_names, reader, writer);
  }
  reader.log_skipped_files();
  if (!imports.empty()) output.commit();
  const DataSet data(job.output_path);
  warn_about_time_steps(data.runs(), written_names, callbacks);
  size_t frame_count = 0;
  for (const RunInfo& run : data.runs()) frame_count += run.times.size();
  return {data.runs().size(), frame_count};
}

}  // namespace gnnengine
