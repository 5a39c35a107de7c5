#include "model/spec/model.hpp"

#include <algorithm>
#include "model/spec/patch_input.hpp"

namespace gnnengine {

NetworkConfig Model::get_network_config() const {
  NetworkConfig network_config = config.network;
  const int channel_count = count_channels(fields);
  network_config.dimensions = mesh_template.domain.dimensions;
  network_config.constraint_output_count = count_constraint_outputs(*this);
  network_config.output_count =
      channel_count * (network_config.forget_gate ? 2 : 1) + network_config.constraint_output_count;
  network_config.node_input_count = channel_count + static_cast<int>(normalisation.nodes.means.size()) +
                                    (network_config.level_count() > 1 ? network_config.dimensions + 1 : 0) +
                                    2 * network_config.dimensions * network_config.fourier_octave_count +
                                    count_constraint_inputs(*this);
  network_config.is_surface = mesh_template.is_surface;
  network_config.global_feature_count =
      (network_config.shape_embedding ? static_cast<int>(wall_encoding.probes.size()) : 0) +
      (network_config.global_values
           ? static_cast<int>(config.features.run_values.size()) + count_channels(get_patch_means())
           : 0) +
      (network_config.clock ? 1 : 0);
  network_config.edge_input_count = static_cast<int>(normalisation.edges.means.size());
  return network_config;
}

std::span<const FieldSpec> ModelDefinition::get_patch_inputs() const {
  return {std::ranges::find_if(fields, [](const FieldSpec& field) { return PatchInput::parse(field).has_value(); }),
          fields.end()};
}

std::span<const FieldSpec> ModelDefinition::get_patch_means() const {
  const auto is_mean = [](const FieldSpec& field) {
    const std::optional<PatchInput> input = PatchInput::parse(field);
    return input && input->kind == PatchInput::Kind::mean;
  };
  return {std::ranges::find_if(fields, is_mean), fields.end()};
}

void ModelDefinition::check_fields() const {
  require(std::ranges::count(config.features.periodic_axes, "z") == 0 || mesh_template.domain.dimensions == 3,
          "model.periodic lists the z axis, but the runs are 2D");
  require(std::ranges::count(config.features.periodic_axes, "y") == 0 || !mesh_template.domain.axisymmetric,
          "model.periodic lists the y axis, which is the radius of axisymmetric runs");
  const auto require_role = [&](bool is_enabled, std::string_view key, Role role) {
    require(!is_enabled || find_first_channel(fields, role) >= 0, "model.{} needs a {}, but the fields are: {}", key,
            get_role_name(role), describe_fields(fields));
  };
  require_role(config.two_phase.conserve_liquid, "conserve_liquid", Role::velocity);
  require_role(config.two_phase.conserve_liquid, "conserve_liquid", Role::volume_fraction);
  require_role(config.two_phase.transport_liquid, "transport_liquid", Role::velocity);
  require_role(config.two_phase.transport_liquid, "transport_liquid", Role::volume_fraction);
  require_role(config.two_phase.interface_density, "interface_density", Role::volume_fraction);
  for (const auto& [key, values] : {std::pair{"model.min_values", &config.bounds.min_values},
                                    {"model.max_values", &config.bounds.max_values},
                                    {"training.absolute_noise", &config.training.absolute_noise_stds},
                                    {"training.loss_weights", &config.training.loss_weights}}) {
    for (const auto& [name, value] : *values) {
      const auto field = std::ranges::find(fields, name, &FieldSpec::name);
      require(field != fields.end() && is_predicted(field->role),
              "{} names '{}', which is not a predicted field; the fields are: {}", key, name, describe_fields(fields));
    }
  }
  for (const auto& [is_enabled, key] : {std::pair{config.two_phase.interface_density, "model.interface_density"},
                                        {config.two_phase.transport_liquid, "model.transport_liquid"},
                                        {config.network.wall_edges, "model.wall_edges"},
                                        {config.network.shape_embedding, "model.shape_embedding"},
                                        {config.training.mirror != MirrorAxis::none, "training.mirror"},
                                        {config.geometry.has_value(), "[geometry]"}}) {
    require(!is_enabled || mesh_template.node_kind == NodeKind::tree,
            "{} needs a tree mesh, but the fields are defined on {}", key, describe_node_kind(mesh_template.node_kind));
  }
}

}  // namespace gnnengine
