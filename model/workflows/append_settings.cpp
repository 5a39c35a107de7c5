#include "model/workflows/append_settings.hpp"

#include <algorithm>

#include "io/util/strings.hpp"
#include "model/workflows/workflow_error.hpp"

namespace gnnengine {
namespace {

/// import.frames only selects files, so it may differ.
std::optional<ChangedSetting> find_conflicting_setting(const DataSet& data, const RunInfo& run, ImportOptions stored,
                                                       const ImportOptions& requested) {
  stored.frames = requested.frames;
  if (stored.names != requested.names) {
    // A config may explicitly name a field that already has the role through its default name.
    for (const Field& field : data.read_frame(run, 0).fields) {
      const auto role = static_cast<size_t>(field.role);
      if (is_unique(field.role) && to_lower_case(requested.names[role]) == to_lower_case(field.name))
        stored.names[role] = requested.names[role];
    }
  }
  const std::vector<ChangedSetting> changes =
      find_changed_settings({.import_options = stored}, {.import_options = requested});
  return changes.empty() ? std::nullopt : std::optional(changes.front());
}

/// Returns the import options that give new runs the dimensions and the pressure of `run`.
ImportOptions match_stored_run(const DataSet& data, const RunInfo& run) {
  const Frame frame = data.read_frame_with_all_fields(run, run.times.size() - 1);
  ImportOptions import_options = run.import_options.value_or(
      ImportOptions{.keep_3d = frame.domain.dimensions == 3, .skip_boundary_files = frame.patches.empty()});
  // Version 0.3.0 did not prefer p_rgh.
  const Field* pressure = frame.find(Role::pressure);
  std::string& pressure_name = import_options.names[static_cast<size_t>(Role::pressure)];
  if (pressure_name.empty() && pressure != nullptr && pressure->name != "p_rgh" &&
      frame.find(FieldSpec{"p_rgh"}) != nullptr)
    pressure_name = pressure->name;
  return import_options;
}

}  // namespace

Config load_append_config(const DataSet& data, const std::filesystem::path& config_file) {
  std::optional<Error> first_error;
  // Version 0.3.0 allowed runs with different settings in one data set. The config must then agree with one of them.
  for (const RunInfo& run : data.runs()) {
    if (!run.import_options) continue;
    const Config base{.import_options = match_stored_run(data, run), .boundaries = run.boundaries};
    Config config = load_config(config_file, {}, &base);
    if (const auto change = find_conflicting_setting(data, run, base.import_options, config.import_options)) {
      first_error = first_error.value_or(Error("{}: {} is {}, but {} was imported with {}", config_file.string(),
                                               change->key, change->new_value, data.path(), change->old_value));
      continue;
    }
    for (const RunInfo& other_run : data.runs()) {
      if (!config_file.empty() || !other_run.import_options) continue;
      if (const auto change =
              find_conflicting_setting(data, other_run, *other_run.import_options, config.import_options)) {
        throw WorkflowError(WorkflowError::Cause::ambiguous_settings,
                            "{}: run {} was imported with {} = {}, but run {} with {}", data.path(), run.name,
                            change->key, change->new_value, other_run.name, change->old_value);
      }
    }
    return config;
  }
  if (first_error) throw Error(*first_error);
  const Config base{.import_options = match_stored_run(data, data.runs().front())};
  return load_config(config_file, {}, &base);
}

}  // namespace gnnengine
