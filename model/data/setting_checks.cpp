#include "model/data/setting_checks.hpp"

#include <algorithm>

#include "io/dataset/midplane.hpp"
#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

/// The keys that start with `prefix` take effect only if `is_effective`.
struct Dependency {
  std::string prefix;
  bool is_effective;
  std::string_view requirement;
  /// If the config disables the feature explicitly with this key, the feature's settings are allowed.
  std::string switch_key = {};
};

std::vector<Dependency> list_dependencies(const Model& model, bool has_markers) {
  const Config& config = model.config;
  const bool has_edge_blocks = config.network.block == "edges";
  const bool has_rollouts = config.training.rollout_fraction > 0;
  const auto has_role = [&](Role role) { return find_first_channel(model.fields, role) >= 0; };
  const bool is_3d = model.mesh_template.domain.dimensions == 3;
  bool has_attention = false;
  for (int level = 0; level < config.network.level_count(); ++level)
    has_attention |= config.network.has_attention(level);
  std::vector<Dependency> dependencies{
      {"model.slices", has_attention, "attention blocks"},
      {"model.fourier_octaves", config.features.position_inputs, "model.position_inputs"},
      {"import.fluid_inside", model.mesh_template.is_surface, "a surface"},
      {"mesh.", model.mesh_template.node_kind == NodeKind::tree, "runs on a tree"},
      {"boundaries.", !has_markers || (config.geometry && config.geometry->boundaries == config.boundaries),
       "runs without a marker field or boundary conditions of their own"},
      {"boundaries.back", is_3d, "a three-dimensional mesh"},
      {"boundaries.front", is_3d, "a three-dimensional mesh"},
      {"model.wall_points", model.uses_wall_encoding(), "model.wall_edges or model.shape_embedding",
       "model.shape_embedding"},
      {"model.aggregation", has_edge_blocks, R"(model.block = "edges")"},
      {"model.messages", has_edge_blocks, R"(model.block = "edges")"},
      {"model.global_values", !config.features.run_values.empty() || !model.get_patch_means().empty(),
       "run values or boundary conditions that vary"},
      {"model.hold_walls", has_role(Role::velocity), "a velocity"},
      {"training.multiscale_weight", config.network.is_stochastic() && config.network.level_count() > 1,
       "model.noise_inputs and model.coarse_widths"},
      {"training.difference_weight", config.network.is_stochastic(), "model.noise_inputs"},
      {"training.rollouts", has_rollouts, "training.rollout_share above 0", "training.rollout_share"},
      {"training.horizon", has_rollouts, "training.rollout_share above 0", "training.rollout_share"},
      {"training.validation_end", config.training.validation_fraction > 0, "training.validation_share above 0",
       "training.validation_share"},
      {"training.mirror_", config.training.mirror != MirrorAxis::none, "training.mirror", "training.mirror"},
      {"training.velocity_weight", has_role(Role::velocity), "a velocity"},
      {"training.pressure_weight", has_role(Role::pressure), "a pressure; training.other_weight weights an output"},
      {"training.volume_fraction_weight", has_role(Role::volume_fraction), "a volume fraction"},
      {"training.interface_density_weight", config.two_phase.interface_density, "model.interface_density",
       "model.interface_density"},
      {"training.total_interface_weight", config.two_phase.interface_density, "model.interface_density",
       "model.interface_density"},
      {"training.other_weight", has_role(Role::state) || has_role(Role::output), "fields.state or fields.output"}};
  for (const char* key :
       {"model.clock", "model.forget_gate", "model.conserve_liquid", "model.transport_liquid", "model.hold_walls",
        "training.unroll", "training.rollout_share", "training.absolute_noise", "training.boundary_noise"})
    dependencies.push_back({key, !model.is_steady(), "a transient model.task"});
  dependencies.push_back(
      {"training.noise", !model.is_steady() || config.training.noise_std == 0, "a transient model.task"});
  return dependencies;
}

void require_formulas_have_fields(const Model& model, const StateFormulas& formulas, std::string_view table) {
  for (const auto& entry : formulas) {
    const auto matches_name = [&](const FieldSpec& field) {
      return to_lower_case(is_unique(field.role) ? get_role_name(field.role) : field.name) ==
             to_lower_case(entry.first);
    };
    require(std::ranges::any_of(model.fields, matches_name),
            "geometry.{}.{} has no effect, as the model's fields are: {}", table, entry.first,
            describe_fields(model.fields));
  }
}

bool translates_markers(const ImportOptions& import_options) {
  for (int marker = 0; marker < std::ssize(import_options.markers); ++marker) {
    if (std::ranges::any_of(import_options.markers[marker], [&](int value) { return value != marker; })) return true;
  }
  return false;
}

}  // namespace

void require_config_matches_import(const Config& config, const RunInfo& run, const Frame& frame) {
  constexpr std::string_view kHint = "import the runs again with this config";
  const ImportOptions& import_options = config.import_options;
  require(!import_options.axisymmetric || frame.domain.axisymmetric,
          "the run was imported without import.axisymmetric; {}", kHint);
  require(!import_options.unstructured || frame.unstructured, "the run was imported without import.unstructured; {}",
          kHint);
  for (size_t index = 0; index < import_options.names.size(); ++index) {
    const auto role = static_cast<Role>(index);
    const std::string& name = import_options.names[index];
    const Field* field = frame.find(role);
    if (name.empty() || (run.import_options && name == run.import_options->names[index]) ||
        (field == nullptr && is_predicted(role)))
      continue;
    require(field != nullptr ? to_lower_case(field->name) == to_lower_case(name) : name == get_role_name(Role::none),
            "fields.{} is '{}', but the run was imported with {} in that role; {}", get_role_name(role), name,
            field != nullptr ? fmt::format("'{}'", field->name) : "no field", kHint);
  }
  if (!run.import_options) return;
  for (const auto& [key, imported_value, configured_value] :
       find_changed_settings({.import_options = *run.import_options}, {.import_options = import_options})) {
    require(!config.explicit_keys.contains(key) || key.starts_with("fields.") || key == "import.unstructured",
            "{} is {}, but the run was imported with {}; {}", key, configured_value, imported_value, kHint);
  }
}

void require_effective_settings(const Model& model, bool has_markers) {
  const Config& config = model.config;
  const std::vector<Dependency> dependencies = list_dependencies(model, has_markers);
  for (const ChangedSetting& setting : find_changed_settings({}, config)) {
    for (const auto& [prefix, is_effective, requirement, switch_key] : dependencies) {
      require(is_effective || !setting.key.starts_with(prefix) || config.explicit_keys.contains(switch_key),
              "{} has no effect, as it needs {}", setting.key, requirement);
    }
  }
  if (!config.geometry) return;
  require(config.boundaries == config.geometry->boundaries, "[boundaries] contradicts geometry.boundaries");
  require_formulas_have_fields(model, config.geometry->inflow, "inflow");
  require_formulas_have_fields(model, config.geometry->initial, "initial");
}

void require_import_matches_model(const Model& model, const DataSet& data) {
  require(data.is_steady_view() == model.is_steady(), "{}: the data set was not opened with open_model_data",
          data.path());
  const ImportOptions& expected = model.config.import_options;
  Frame frame = data.read_frame_with_all_fields(data.runs().front(), 0);
  if (const auto pressure = std::ranges::find(model.fields, Role::pressure, &FieldSpec::role);
      pressure != model.fields.end())
    select_static_pressure(frame.fields, pressure->name);
  const auto require_setting = [&](bool is_needed, std::string_view setting, const auto& has_setting) {
    const auto matches = [&](const RunInfo& run) { return !run.import_options || has_setting(*run.import_options); };
    require(
        !is_needed || std::ranges::any_of(data.runs(), matches),
        "{}: the data set was imported without {}, unlike the model's training data; import it with the same config",
        data.path(), setting);
  };
  require_setting(model.mesh_template.domain.dimensions == 3 && is_midplane(frame.file_transform), "import.keep_3d",
                  std::mem_fn(&ImportOptions::keep_3d));
  require_setting(expected.swap_xy, "import.swap_xy", std::mem_fn(&ImportOptions::swap_xy));
  require_setting(expected.swap_xz, "import.swap_xz", std::mem_fn(&ImportOptions::swap_xz));
  require_setting(translates_markers(expected) && frame.find(Role::marker) != nullptr, "[markers]",
                  [](const ImportOptions& import_options) {
                    return !std::ranges::all_of(import_options.markers, &std::vector<int>::empty);
                  });
  std::vector<FieldSpec> fields = model.fields;
  if (!expected.names[static_cast<size_t>(Role::fluid_fraction)].empty())
    fields.push_back({model.fluid_field, Role::fluid_fraction});
  for (const FieldSpec& spec : fields) {
    const Field* named_field = frame.find(FieldSpec{spec.name});
    const bool is_role_assigned =
        is_unique(spec.role) && (frame.find(spec.role) != nullptr || spec.role == Role::fluid_fraction);
    require(named_field == nullptr || named_field->role == spec.role || !is_role_assigned,
            "{}: field '{}' was not imported as the {}, unlike the model's; import it with the same config",
            data.path(), spec.name, get_role_name(spec.role));
  }
}

}  // namespace gnnengine
