#include "model/data/model_factory.hpp"

#include <algorithm>

#include "core/base/random.hpp"
#include "model/data/boundaries.hpp"
#include "model/data/data_defaults.hpp"
#include "model/data/field_survey.hpp"
#include "model/data/patch_features.hpp"
#include "model/data/patch_survey.hpp"
#include "model/data/setting_checks.hpp"
#include "model/data/state_packing.hpp"
#include "model/data/trajectory_loading.hpp"
#include "model/spec/shape_family_toml.hpp"

namespace gnnengine {
namespace {

void check_family_domain(const ShapeFamily& family, const DataSet& data, const Domain& domain) {
  const auto& [lower, upper] = family.domain;
  const Domain family_domain{2, {lower[0], lower[1]}, {upper[0], upper[1]}, domain.root_size, domain.axisymmetric};
  require(family_domain.matches(domain), "{}: the runs' domain is {}, but the config's geometry.domain is {}",
          data.path(), domain.to_string(), family_domain.to_string());
}

/// Copies the import options of `run` into `config`, because the trained model depends on them.
void inherit_import_options(Config& config, const RunInfo& run, const Frame& frame) {
  ImportOptions& import_options = config.import_options;
  require_config_matches_import(config, run, frame);
  if (run.import_options) {
    ImportOptions configured_options = std::exchange(import_options, *run.import_options);
    import_options.other_names = std::move(configured_options.other_names);
    for (size_t role = 0; role < configured_options.names.size(); ++role) {
      if (!configured_options.names[role].empty()) import_options.names[role] = configured_options.names[role];
    }
  }
  import_options.axisymmetric = frame.domain.axisymmetric;
  import_options.unstructured = frame.unstructured != nullptr;
  for (size_t side = 0; side < kSideNames.size(); ++side) {
    if (!config.explicit_keys.contains(fmt::format("boundaries.{}", kSideNames[side])) &&
        run.boundaries[side] != Marker::far_field)
      config.boundaries[side] = run.boundaries[side];
  }
  if (config.geometry && config.boundaries == kAllFarField) config.boundaries = config.geometry->boundaries;
}

void select_state_fields(Model& model, Frame& frame) {
  // Only a solver's case, which has patches, presets roles.
  if (!frame.patches.empty()) discard_preset_roles(frame.fields, model.config.import_options);
  assign_roles(frame.fields, frame.domain.dimensions, model.config.import_options);
  require_named_fields(frame.fields, {.names = model.config.get_explicit_field_names(),
                                      .other_names = model.config.import_options.other_names});
  frame.require_predictable_field();
  frame.check();
  model.fields = frame.get_state_fields();
  const Field* fluid = frame.find(Role::fluid_fraction);
  model.fluid_field = fluid != nullptr ? fluid->name : "fluid_fraction";
  if (!model.config.two_phase.interface_density) return;
  model.fields.insert(std::ranges::find_if_not(model.fields, is_unique, &FieldSpec::role),
                      {std::string(get_role_name(Role::interface_density)), Role::interface_density, 1});
}

/// A rollout cannot read a field that the first frame lacks, so the model only outputs it.
void demote_late_fields(Model& model, const Frame& first_frame) {
  for (FieldSpec& spec : model.fields) {
    const bool is_optional = spec.role == Role::interface_density || spec.name == get_swirl_name(model.fields);
    if (is_predicted(spec.role) && !is_optional && first_frame.find(spec) == nullptr) spec.role = Role::output;
  }
  std::ranges::stable_sort(model.fields, {}, &FieldSpec::role);
}

/// Returns the names in design.toml whose values differ between runs, except for the shape family's parameters.
std::vector<std::string> find_varying_run_values(const Config& config, const DataSet& data) {
  std::set<std::string> names;
  for (const RunInfo& run : data.runs()) {
    for (const auto& [name, value] : run.design) {
      if (!config.geometry || !config.geometry->parameters.contains(name)) names.insert(name);
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    Interval range;
    for (const RunInfo& run : data.runs()) {
      require(run.design.contains(name),
              "{}: its design lacks {}, which other runs have; add it, or list the values to use in model.run_values",
              format_run_location(data, run), name);
      range.extend(run.design.at(name));
    }
    return range.min_value == range.max_value;
  });
  return {names.begin(), names.end()};
}

MeshTemplate fit_mesh_template(const Model& model, const DataSet& data, const Frame& first_frame) {
  const Domain& domain = first_frame.domain;
  const MeshSettings& settings = model.config.mesh;
  const bool sets_levels = settings.finest_level != MeshSettings().finest_level || settings.wall_level > 0;
  if (first_frame.unstructured ||
      (!model.config.geometry && !sets_levels && std::ranges::all_of(data.runs(), &RunInfo::has_graph) &&
       first_frame.size() <= static_cast<size_t>(settings.cells))) {
    return model.mesh_template;
  }
  // A few hundred random frames suffice to locate where the flow varies.
  constexpr float kTargetFrameCount = 300;
  size_t frame_count = 0;
  for (const RunInfo& run : data.runs()) frame_count += run.times.size();
  MeshTemplateBuilder builder(domain, model.fields);
  size_t visited_count = 0;
  for (const RunInfo& run : data.runs()) {
    for (size_t frame_index = 0; frame_index < run.times.size(); ++frame_index) {
      if (sample_uniform(derive_key(0, visited_count++)) * static_cast<float>(frame_count) > kTargetFrameCount)
        continue;
      const Frame frame = data.read_frame(run, frame_index, model.fields);
      with_error_context(format_run_location(data, run), [&] {
        check_domain(model, frame);
        builder.add(frame, pack_state(frame, model.fields));
      });
    }
  }
  std::vector<double> weights;
  weights.reserve(model.fields.size());
  for (const FieldSpec& field : model.fields) weights.push_back(model.config.training.get_loss_weight(field));
  const std::optional<Mirror> mirror = model.config.make_mirror(domain);
  return builder.fit(settings, weights, mirror ? &*mirror : nullptr);
}

ModelTask resolve_task(const Config& config, const DataSet& data) {
  if (config.task != ModelTask::automatic) return config.task;
  const auto transient_run =
      std::ranges::find_if(data.runs(), [](const RunInfo& run) { return !run.is_steady && run.times.size() > 1; });
  if (transient_run == data.runs().end()) return ModelTask::steady;
  for (const RunInfo& run : data.runs()) {
    require(!run.is_steady,
            "{}: run {} comes from a steady solver, but run {} does not; set model.task, or import them separately",
            data.path(), run.name, transient_run->name);
  }
  return ModelTask::transient;
}

}  // namespace

DataSet open_model_data(const ModelDefinition& model, const std::filesystem::path& file) {
  return model.is_steady() ? DataSet(file).make_steady_view() : DataSet(file);
}

Model create_model(const Config& config, const DataSet& data) {
  Model model;
  model.config = config;
  model.config.task = resolve_task(config, data);
  if (model.is_steady() && !data.is_steady_view()) return create_model(model.config, data.make_steady_view());
  const RunInfo& first_run = data.runs().front();
  Interval times;
  for (const RunInfo& run : data.runs()) {
    times.extend({run.times.front(), run.times.back()});
    if (model.time_step == 0) model.time_step = estimate_time_step(run.times);
    model.trained_step_count = std::max(model.trained_step_count, static_cast<int>(run.times.size()) - 1);
  }
  require(model.time_step > 0, "{}: no run has two frames, so the time step is undefined", data.path());
  model.clock_start = times.min_value;
  model.clock_duration = times.max_value - times.min_value;
  if (config.features.run_values.empty() && !config.explicit_keys.contains("model.run_values"))
    model.config.features.run_values = find_varying_run_values(config, data);
  // The first frame may lack fields that the solver computes.
  Frame frame = data.read_frame_with_all_fields(first_run, first_run.times.size() - 1);
  select_static_pressure(frame.fields, config.import_options.names[static_cast<size_t>(Role::pressure)]);
  model.mesh_template = {frame.domain, {}, 0, frame.node_kind(), frame.is_surface()};
  for (int axis = 0; axis < frame.domain.dimensions; ++axis) {
    constexpr double kMaxRelativeOriginDistance = 10;
    const double lower = frame.domain.lower[axis];
    if (std::abs(lower) > kMaxRelativeOriginDistance * frame.domain.root_size) model.position_origin[axis] = lower;
  }
  with_error_context(format_run_location(data, first_run), [&] {
    inherit_import_options(model.config, first_run, frame);
    select_state_fields(model, frame);
    demote_late_fields(model, data.read_frame(first_run, 0, model.fields));
    model.check_fields();
  });
  if (config.geometry) check_family_domain(*config.geometry, data, frame.domain);
  survey_fields(model, data);
  Config& resolved = model.config;
  if (!config.explicit_keys.contains("model.patch_inputs"))
    resolved.features.patch_inputs = frame.unstructured && std::ranges::any_of(data.runs(), [&](const RunInfo& run) {
                                       return !data.read_frame(run, 0).patches.empty();
                                     });
  if (resolved.features.patch_inputs)
    std::ranges::move(choose_patch_inputs(model, data), std::back_inserter(model.fields));
  resolved.preset = resolve_preset(config);
  if (resolved.preset == Preset::automatic) choose_training_defaults(model, data);
  model.mesh_template = fit_mesh_template(model, data, data.read_frame(first_run, 0));
  if (resolved.preset == Preset::automatic) choose_network_defaults(model, data);
  if (resolved.two_phase.conserve_liquid) add_inflow_input(model);
  require_effective_settings(model, frame.find(Role::marker) != nullptr ||
                                        (resolved.features.patch_inputs && has_typed_patches(frame.patches)));
  const ModelMesh mesh = frame.unstructured
                             ? make_run_case(model, data, first_run, data.read_frame(first_run, 0, model.fields)).mesh
                             : ModelMesh{};
  choose_metric_defaults(model, mesh, first_run.design);
  return model;
}

}  // namespace gnnengine
