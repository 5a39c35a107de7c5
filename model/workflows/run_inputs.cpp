#include "model/workflows/run_inputs.hpp"

#include <algorithm>

#include "io/dataset/data_set.hpp"
#include "io/openfoam/case_reader.hpp"
#include "io/util/archive.hpp"
#include "io/util/strings.hpp"
#include "io/vtk/read_runs.hpp"
#include "model/spec/deviation_floors.hpp"
#include "model/workflows/workflow_error.hpp"

namespace gnnengine {
namespace {

/// Returns the index of the field of `frame` for the model's field `spec`, or the field count if there is none. A field
/// without a unique role is matched by name, case-insensitively.
size_t find_matching_field(const Frame& frame, const FieldSpec& spec) {
  if (const Field* field = frame.find(spec)) return field - frame.fields.data();
  if (is_unique(spec.role)) return frame.fields.size();
  return std::ranges::find(frame.fields, to_lower_case(spec.name),
                           [](const Field& field) { return to_lower_case(field.name); }) -
         frame.fields.begin();
}

/// Renames fields without a unique role to the model's spelling.
Frame rename_fields(Frame frame, const Model& model) {
  for (const FieldSpec& spec : model.fields) {
    const size_t index = find_matching_field(frame, spec);
    if (!is_unique(spec.role) && index < frame.fields.size()) frame.fields[index].name = spec.name;
  }
  return frame;
}

/// Throws if `frame` has a swirl component that the model lacks, because the prediction would report it as zero.
void require_no_unknown_swirl(const Model& model, const Frame& frame) {
  const std::string name = get_swirl_name(model.fields);
  const Field* velocity = frame.find(Role::velocity);
  const Field* swirl = frame.find(FieldSpec{get_swirl_name(get_field_specs(frame.fields))});
  if (name.empty() || swirl == nullptr || std::ranges::count(model.fields, name, &FieldSpec::name) > 0) return;
  const std::vector<float> fluid_fractions = frame.compute_fluid_fractions();
  double max_speed = model.normalisation.state.stds[0];
  double max_swirl_speed = 0;
  for (size_t node = 0; node < frame.size(); ++node) {
    if (fluid_fractions[node] == 0) continue;
    max_speed = std::max({max_speed, std::abs(velocity->values[2 * node]), std::abs(velocity->values[2 * node + 1])});
    max_swirl_speed = std::max(max_swirl_speed, std::abs(swirl->values[node]));
  }
  require(max_swirl_speed <= kVectorRoundOff * max_speed,
          "field '{}' has a third component of up to {:g}, which the model does not predict; train it on such runs",
          velocity->name, max_swirl_speed);
}

/// Returns whether the numbers in the file names are times in the model's unit, rather than frame indices.
bool are_file_names_times(const Model& model, const vtk::RunSource& run, double start_time) {
  std::vector<double> times;
  times.reserve(run.entries.size());
  for (const vtk::RunSource::Entry& entry : run.entries) times.push_back(entry.time.value_or(0));
  const bool is_in_range =
      start_time > model.clock_start - model.time_step && start_time <= model.clock_start + model.clock_duration;
  if (std::ranges::any_of(times, [](double time) { return time != std::round(time); })) return true;
  if (times.size() > 1) return is_same_time_step(estimate_time_step(times), model.time_step);
  const bool is_zero_padded = run.entries[0].files[0].stem().string().ends_with(fmt::format("0{:.0f}", start_time));
  return is_in_range && (!is_zero_padded || model.time_step == std::round(model.time_step));
}

/// Returns `run` without the frames after the first one with time >= `end_time`.
vtk::RunSource truncate_run(vtk::RunSource run, double end_time) {
  const auto last_entry = std::ranges::find_if(run.entries, [&](const auto& entry) { return entry.time >= end_time; });
  if (last_entry != run.entries.end()) run.entries.erase(last_entry + 1, run.entries.end());
  return run;
}

/// If the boundary conditions of an OpenFOAM case are functions of time, adds an entry that evaluates them at each
/// predicted time after its last time directory.
vtk::RunSource extend_case_run(vtk::RunSource run, double time_step, int step_count) {
  vtk::RunSource::Entry entry = run.entries.back();
  const double start_time = run.entries[0].condition_time;
  const double min_time = entry.condition_time + 1e-3 * time_step;
  if (!run.is_openfoam_case || start_time + step_count * time_step < min_time ||
      !openfoam::has_time_dependent_conditions(run.path, entry.files[0]))
    return run;
  for (int step = 1; step <= step_count; ++step) {
    entry.time = entry.condition_time = start_time + step * time_step;
    if (entry.condition_time >= min_time) run.entries.push_back(entry);
  }
  return run;
}

/// The solution of a steady case follows from the final values of any ramp in its boundary conditions.
vtk::RunSource select_final_conditions(vtk::RunSource run) {
  constexpr double kLateIteration = 1e9;
  if (run.is_openfoam_case && run.error_message.empty() &&
      openfoam::has_time_dependent_conditions(run.path, run.entries[0].files[0]))
    run.entries[0].condition_time = kLateIteration;
  return run;
}

}  // namespace

void apply_prediction_config(Model& model, const std::string& config_path, bool reads_runs) {
  Config config = load_config(config_path, {}, &model.config);
  config.explicit_keys.clear();
  for (const auto& [key, old_value, new_value] : find_changed_settings(model.config, config)) {
    // The same file may also contain training and solver settings.
    if (key.starts_with("training.") || key.starts_with("solver.") || key.starts_with("metrics.")) continue;
    if (key == "import.unstructured" && !config.import_options.unstructured) continue;
    const bool is_channel_list = std::ranges::any_of(
        kOtherRoles, [&, &key = key](Role role) { return key == fmt::format("fields.{}", get_role_name(role)); });
    const bool is_import_key = (key.starts_with("fields.") && !is_channel_list) || key.starts_with("markers.") ||
                               key.starts_with("boundaries.") || key.starts_with("import.swap_") ||
                               key == "import.frames" || key == "import.patches";
    require(is_import_key, "{}: {} is fixed in training, and cannot change from {} to {}", config_path, key, old_value,
            new_value);
    if (!reads_runs)
      throw WorkflowError(WorkflowError::Cause::unused_import_setting, "{}: the import setting {} has no effect",
                          config_path, key);
    config.explicit_keys.insert(key);
  }
  model.config.import_options = config.import_options;
  model.config.boundaries = config.boundaries;
  model.config.metrics = config.metrics;
  model.config.explicit_keys = config.explicit_keys;
}

ImportOptions get_import_options(const Model& model) {
  ImportOptions import_options = model.config.import_options;
  import_options.axisymmetric = model.mesh_template.domain.axisymmetric;
  import_options.unstructured = model.mesh_template.node_kind != NodeKind::tree;
  import_options.keep_3d = model.mesh_template.domain.dimensions == 3;
  import_options.skip_boundary_files |= model.mesh_template.node_kind != NodeKind::cells;
  import_options.names_are_hints = true;
  import_options.surface = model.mesh_template.is_surface;
  if (model.is_steady()) {
    import_options.node_kind = model.mesh_template.node_kind;
    import_options.allows_missing_fields = true;
    if (find_first_channel(model.fields, Role::input) < 0)
      import_options.max_edge_length = get_trained_max_edge_length(model);
  }
  const auto set_name_hint = [&](Role role, const std::string& name) {
    std::string& configured_name = import_options.names[static_cast<size_t>(role)];
    const bool is_changed = model.config.explicit_keys.contains(fmt::format("fields.{}", get_role_name(role)));
    if (!is_changed && configured_name != get_role_name(Role::none)) configured_name = name;
  };
  set_name_hint(Role::fluid_fraction, model.fluid_field);
  for (const FieldSpec& field : model.fields) {
    if (is_unique(field.role)) set_name_hint(field.role, field.name);
    if (!is_unique(field.role)) import_options.other_names[0].push_back(field.name);
  }
  return import_options;
}

RunInputs::RunInputs(const Model& model, const vtk::RunSource& run, Design design, int step_count,
                     vtk::FrameWorkers& workers, ScratchFile& scratch)
    : model_(model),
      design_(std::move(design)),
      step_count_(step_count),
      scratch_(scratch),
      first_frame_offset_(scratch.size()) {
  vtk::FirstFrame first_frame = vtk::read_first_frame(model.is_steady() ? select_final_conditions(run) : run, workers);
  const bool is_time_from_name = first_frame.time_is_from_file_name;
  for (const FieldSpec& spec : model.fields) {
    const size_t index = find_matching_field(first_frame, spec);
    field_names_.push_back(index < first_frame.fields.size() ? first_frame.fields[index].name : "");
  }
  Frame frame = rename_fields(std::move(first_frame), model);
  save_values(scratch.make_appender(), frame);
  cell_count_ = frame.size();
  if (model.is_steady()) return;
  const bool are_times_ambiguous = is_time_from_name && !are_file_names_times(model, run, frame.time);
  const bool are_times_known = run.times_are_listed || (is_time_from_name && !are_times_ambiguous);
  const double end_time = frame.time + (step_count - 1e-3) * model.time_step;
  const vtk::RunSource extended_run = extend_case_run(run, model.time_step, step_count);
  has_later_frames_ = extended_run.entries.size() > 1;
  if (has_later_frames_)
    store_boundary_values(are_times_known ? truncate_run(extended_run, end_time) : extended_run, frame, workers);
  with_error_context(run.path.string(), [&] {
    require_named_fields(frame.fields, {.names = model.config.get_explicit_field_names()});
    require_no_unknown_swirl(model, frame);
    const bool needs_time = !frames_.empty() || (model.config.network.clock && frame.time != model.clock_start);
    require(!needs_time || !are_times_ambiguous,
            "the model requires frame times, but the file names contain what may be frame numbers, starting at {:g}, "
            "and the model's time step is {:g}; list the frames with their times in a .pvd, or add a TimeValue to them",
            frame.time, model.time_step);
  });
}

void RunInputs::store_boundary_values(const vtk::RunSource& run, const Frame& first_frame, vtk::FrameWorkers& workers) {
  const SimulationCase simulation_case =
      with_error_context(run.path.string(), [&] { return make_case_from_frame(model_, first_frame, design_); });
  if (!simulation_case.has_prescribed_values()) return;
  std::vector<StoredFrame> read_frames;
  bool is_constant = true;
  vtk::RunSink sink;
  sink.on_frame = [&](const vtk::RunSource& /*run*/, const Frame& frame) {
    const std::vector<float> state = with_error_context(run.path.string(), [&] {
      std::vector<float> values = remap_frame_state(model_, simulation_case.mesh, rename_fields(frame, model_));
      require_static_geometry(first_frame, frame);
      return values;
    });
    std::vector<float> values;
    for (size_t entry = 0; entry < state.size(); ++entry) {
      if (simulation_case.prescribed[entry] == 0) continue;
      values.push_back(state[entry]);
      is_constant &= state[entry] == simulation_case.initial[entry];
    }
    read_frames.push_back({frame.time, scratch_.size()});
    save_values(scratch_.make_appender(), values);
  };
  sink.on_run_end = [&](const vtk::RunSource& /*run*/, std::span<const size_t> kept_indices) {
    for (const size_t index : kept_indices) frames_.push_back(read_frames[index]);
  };
  sink.requires_predictable_field = false;
  vtk::read_runs({&run, 1}, workers, sink);
  if (is_constant) frames_.clear();
}

std::vector<float> RunInputs::load_dirichlet_values(const SimulationCase& simulation_case,
                                                    const StoredFrame& frame) const {
  std::vector<float> values;
  load_values(scratch_.make_reader(frame.offset), values);
  std::vector<float> dirichlet_values = simulation_case.dirichlet_values;
  auto value = values.begin();
  for (size_t entry = 0; entry < dirichlet_values.size(); ++entry) {
    if (simulation_case.prescribed[entry] != 0) dirichlet_values[entry] = *value++;
  }
  return dirichlet_values;
}

std::vector<float> RunInputs::interpolate_dirichlet_values(const SimulationCase& simulation_case, double time) const {
  const auto next_frame = std::ranges::upper_bound(frames_, time, {}, &StoredFrame::time);
  if (next_frame == frames_.end()) return load_dirichlet_values(simulation_case, frames_.back());
  const StoredFrame& previous_frame = next_frame[-1];
  return interpolate_states(load_dirichlet_values(simulation_case, previous_frame),
                            load_dirichlet_values(simulation_case, *next_frame),
                            (time - previous_frame.time) / (next_frame->time - previous_frame.time));
}

Frame RunInputs::load_first_frame() const {
  Frame frame;
  load_values(scratch_.make_reader(first_frame_offset_), frame);
  return frame;
}

SimulationCase RunInputs::build_case(InputRangeChecker& input_check, std::vector<std::string>& warnings) const {
  SimulationCase simulation_case = make_case_from_frame(model_, load_first_frame(), design_);
  input_check.add_case(simulation_case, design_, step_count_);
  if (frames_.empty()) return simulation_case;
  const double end_time = simulation_case.start_time + step_count_ * model_.time_step;
  for (const StoredFrame& stored_frame : frames_) {
    if (stored_frame.time < end_time + model_.time_step / 2)
      input_check.add_state(simulation_case.mesh, load_dirichlet_values(simulation_case, stored_frame));
  }
  if (frames_.back().time < end_time - model_.time_step / 2) {
    warnings.push_back(fmt::format(
        "its inlet values and input fields vary, and are held from its last frame at time {:g} to time {:g}",
        frames_.back().time, end_time));
  }
  simulation_case.get_dirichlet_values =
      [this, initial_case = SimulationCase{.dirichlet_values = simulation_case.dirichlet_values,
                                           .prescribed = simulation_case.prescribed,
                                           .start_time = simulation_case.start_time}](int step) {
        return interpolate_dirichlet_values(initial_case, initial_case.start_time + step * model_.time_step);
      };
  return simulation_case;
}

}  // namespace gnnengine
