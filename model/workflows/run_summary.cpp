#include "model/workflows/run_summary.hpp"

#include <algorithm>

#include "io/dataset/midplane.hpp"
#include "io/vtk/read_geometry.hpp"
#include "model/workflows/run_reader.hpp"

namespace gnnengine {
namespace {

/// Adding zero converts -0 to 0.
std::string format_file_vector(const Point& vector) { return fmt::format("({:g})", fmt::join(vector + Point{}, ", ")); }

std::string describe_midplane(const FileTransform& transform) {
  const auto& [x_axis, y_axis, z_axis] = transform.axes;
  const std::string axes =
      fmt::format("x is along {} and y along {}", format_file_vector(x_axis), format_file_vector(y_axis));
  if (transform.wedge_angle == 0)
    return fmt::format("2D, because the mesh is one cell thick ({:g}); {}", transform.thickness, axes);
  return fmt::format("axisymmetric, because the mesh is a wedge of {:.4g} degrees about an axis through {}; {}",
                     transform.wedge_angle * 180 / std::numbers::pi, format_file_vector(transform.origin), axes);
}

}  // namespace

double RunSummary::estimate_time_step() const {
  std::vector<double> times(frames.size());
  std::ranges::transform(frames, times.begin(), &FrameSummary::time);
  return gnnengine::estimate_time_step(times);
}

std::vector<FieldRange> RunSummary::merge_field_ranges() const {
  std::vector<FieldRange> ranges;
  for (const FrameSummary& frame : frames) {
    for (const FieldRange& field : frame.fields) {
      const auto merged = std::ranges::find(ranges, field.name, &FieldRange::name);
      merged != ranges.end() ? merged->extend(field) : ranges.push_back(field);
    }
  }
  return ranges;
}

std::vector<PatchSummary> RunSummary::merge_patches() const {
  const auto get_key = [](const ConditionRange& condition) {
    return std::tie(condition.field, condition.type, condition.solver_type);
  };
  std::vector<PatchSummary> patches = frames[0].patches;
  for (size_t index = 0; index < patches.size(); ++index) {
    std::vector<ConditionRange>& conditions = patches[index].conditions;
    for (const FrameSummary& frame : frames) {
      for (const ConditionRange& condition : frame.patches.at(index).conditions) {
        const auto merged = std::ranges::find(conditions, get_key(condition), get_key);
        merged != conditions.end() ? merged->bounds.extend(condition.bounds) : conditions.push_back(condition);
      }
    }
    std::ranges::stable_sort(conditions, {}, &ConditionRange::field);
  }
  return patches;
}

std::vector<double> RunSummary::list_times_without(const std::string& field_name) const {
  std::vector<double> times;
  for (const FrameSummary& frame : frames) {
    if (std::ranges::count(frame.fields, field_name, &FieldRange::name) == 0) times.push_back(frame.time);
  }
  return times;
}

std::vector<std::string> RunSummary::describe_inferences() const {
  std::vector<std::string> sentences;
  if (is_midplane(frames[0].file_transform)) sentences.push_back(describe_midplane(frames[0].file_transform));
  if (frames[0].is_surface) sentences.emplace_back("a surface, because its cells are polygons in 3D");
  if (is_steady) sentences.emplace_back("steady, because of the solver's time scheme; the last frame is the result");
  const std::vector<FieldRange> fields = merge_field_ranges();
  const auto has_field = [&](std::string_view field_name, Role role) {
    return std::ranges::any_of(fields,
                               [&](const FieldRange& field) { return field.name == field_name && field.role == role; });
  };
  if (has_field("p_rgh", Role::pressure) && has_field("p", Role::output))
    sentences.emplace_back("p is only an output, because p_rgh is the pressure");
  for (const FieldRange& field : fields) {
    const std::vector<double> times = list_times_without(field.name);
    if (times.size() == 1) sentences.push_back(fmt::format("{} is absent at t = {:g}", field.name, times[0]));
    if (times.size() > 1) sentences.push_back(fmt::format("{} is absent from {} frames", field.name, times.size()));
  }
  return sentences;
}

std::vector<RunSummary> summarise_runs(const std::filesystem::path& path, const ImportOptions& import_options,
                                       const Callbacks& callbacks) {
  std::vector<RunSummary> runs;
  std::vector<FrameSummary> frames;
  vtk::RunSink sink{.requires_predictable_field = false};
  sink.on_frame = [&](const vtk::RunSource& /*run*/, const Frame& frame) { frames.push_back(summarise_frame(frame)); };
  sink.on_run_end = [&](const vtk::RunSource& run, std::span<const size_t> kept_indices) {
    runs.push_back({run.name, run.load_design().values, {}, run.is_steady()});
    for (const size_t index : kept_indices) runs.back().frames.push_back(frames[index]);
    frames.clear();
  };
  ImportOptions reader_options = import_options;
  reader_options.allows_missing_fields = vtk::is_geometry_file(path);
  RunReader reader(reader_options, 0, callbacks);
  reader.read_runs(vtk::find_runs(path, import_options.frames, callbacks.log), sink);
  require(!reader.has_errors(), "{}", reader.summarise_errors());
  return runs;
}

std::vector<RunSummary> summarise_data_set(const DataSet& data, const Callbacks& callbacks) {
  size_t frame_count = 0;
  for (const RunInfo& run : data.runs()) frame_count += run.times.size();
  size_t done_count = 0;
  std::vector<RunSummary> runs;
  for (const RunInfo& run : data.runs()) {
    runs.push_back({run.name, run.design, {}, run.is_steady});
    for (size_t frame_index = 0; frame_index < run.times.size(); ++frame_index) {
      callbacks.throw_if_cancelled();
      runs.back().frames.push_back(summarise_frame(data.read_frame_with_all_fields(run, frame_index)));
      callbacks.report_progress(++done_count, frame_count, "frames");
    }
  }
  return runs;
}

}  // namespace gnnengine
