#include "model/spec/config.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "io/util/files.hpp"
#include "model/spec/shape_family_toml.hpp"

namespace gnnengine {
namespace {

using settings::Any;
using settings::Choices;
using settings::Range;
using settings::TomlWriter;

constexpr std::array<std::string_view, 2> kOptimiserNames{"adam", "muon"};
constexpr std::array<std::string_view, 2> kDecayNames{"cosine", "exponential"};
constexpr std::array<std::string_view, 2> kPresetNames{"auto", "meshgraphnets"};
constexpr std::array<std::string_view, 3> kTaskNames{"auto", "transient", "steady"};
constexpr std::array<std::string_view, 3> kLossNames{"mse", "relative_l2", "crps"};
constexpr std::array<std::string_view, 3> kAxisNames{"x", "y", "z"};
constexpr std::array<std::string_view, 4> kMirrorNames{"x", "y", "z", "none"};

/// The single definition of all settings. Calls visit(table, key, value, constraint) for each.
template <class ConfigType, class Visitor>
void for_each_setting(ConfigType& config, const Visitor& visit) {
  for_each_import_setting(config.import_options, visit);
  for_each_boundary_setting(config.boundaries, visit);
  visit("mesh", "cells", config.mesh.cells, Range{1, 5e7});
  visit("mesh", "finest_level", config.mesh.finest_level, Range{1, kMaxLevel});
  visit("mesh", "wall_level", config.mesh.wall_level, Range{0, kMaxWallLevel});
  visit("model", "task", config.task, Choices(kTaskNames));
  visit("model", "preset", config.preset, Choices(kPresetNames));
  visit("model", "width", config.network.width, Range{2, 1024});
  visit("model", "blocks", config.network.block_count, Range{0, 100});
  visit("model", "block", config.network.block, Choices(list_processor_block_names()));
  visit("model", "coarse_widths", config.network.coarse_widths, Range{2, 1024});
  visit("model", "coarse_blocks", config.network.coarse_block_counts, Range{0, 100});
  visit("model", "attention_blocks", config.network.attention_block_count, Range{0, 100});
  visit("model", "slices", config.network.slice_count, Range{2, 256});
  visit("model", "fourier_octaves", config.network.fourier_octave_count, Range{0, kMaxFourierOctaveCount});
  visit("model", "noise_inputs", config.network.noise_input_count, Range{0, 32});
  visit("model", "wall_edges", config.network.wall_edges, Any{});
  visit("model", "shape_embedding", config.network.shape_embedding, Any{});
  visit("model", "wall_points", config.features.wall_point_count, Range{1, 256});
  visit("model", "clock", config.network.clock, Any{});
  visit("model", "global_values", config.network.global_values, Any{});
  visit("model", "forget_gate", config.network.forget_gate, Any{});
  visit("model", "conserve_liquid", config.two_phase.conserve_liquid, Any{});
  visit("model", "transport_liquid", config.two_phase.transport_liquid, Any{});
  visit("model", "interface_density", config.two_phase.interface_density, Any{});
  visit("model", "position_inputs", config.features.position_inputs, Any{});
  visit("model", "hold_walls", config.features.prescribes_wall_velocity, Any{});
  visit("model", "run_values", config.features.run_values, Any{});
  visit("model", "patch_inputs", config.features.patch_inputs, Any{});
  visit("model", "periodic", config.features.periodic_axes, Choices(kAxisNames));
  visit("model", "min_values", config.bounds.min_values, Range{-kNoData, kNoData});
  visit("model", "max_values", config.bounds.max_values, Range{-kNoData, kNoData});
  visit("model", "activation", config.network.activation, Choices(kActivationNames));
  visit("model", "aggregation", config.network.aggregation, Choices(kReductionNames));
  visit("model", "messages", config.network.messages, Choices(kMessageNames));
  visit("metrics", "walls", config.metrics.walls, Any{});
  visit("metrics", "inlets", config.metrics.inlets, Any{});
  visit("metrics", "outlets", config.metrics.outlets, Any{});
  visit("metrics", "viscosity", config.metrics.viscosity, Range{0, kNoData});
  visit("metrics", "moment_centre", config.metrics.moment_centre, Range{-kNoData, kNoData});
  visit("metrics", "probes", config.metrics.probes, Range{-kNoData, kNoData});
  visit("metrics", "formulas", config.metrics.formulas, Any{});
  visit("solver", "arguments", config.solver.arguments, Any{});
  auto& training = config.training;
  visit("training", "steps", training.step_count, Range{1, 2e9});
  visit("training", "batch", training.batch_size, Range{1, 1024});
  visit("training", "optimiser", training.optimiser, Choices(kOptimiserNames));
  visit("training", "loss", training.loss, Choices(kLossNames));
  visit("training", "multiscale_weight", training.multiscale_weight, Range{0, 1e6});
  visit("training", "difference_weight", training.difference_weight, Range{0, 1e6});
  visit("training", "rate", training.learning_rate.peak, Range{1e-12, 1});
  visit("training", "final_rate", training.learning_rate.final, Range{0, 1});
  visit("training", "decay", training.learning_rate.decay, Choices(kDecayNames));
  visit("training", "warmup", training.learning_rate.warmup, Range{0, 0.9});
  visit("training", "weight_decay", training.weight_decay, Range{0, 1});
  visit("training", "clip_norm", training.clip_norm, Range{0, 1e9});
  visit("training", "noise", training.noise_std, Range{0, 1});
  visit("training", "absolute_noise", training.absolute_noise_stds, Range{0, kNoData});
  visit("training", "boundary_noise", training.has_boundary_noise, Any{});
  visit("training", "unroll", training.unroll_step_count, Range{1, kMaxUnrolledSteps});
  visit("training", "rollout_share", training.rollout_fraction, Range{0, 1});
  visit("training", "rollouts", training.rollout_count, Range{1, 1e5});
  visit("training", "horizon", training.horizon, Range{0, 1e6});
  visit("training", "mirror", training.mirror, Choices(kMirrorNames));
  for (size_t parity = 0; parity < kParityKeys.size(); ++parity)
    visit("training", kParityKeys[parity], training.names_by_parity[parity], Any{});
  visit("training", "area_weight", training.area_weight, Range{0, 1});
  for (size_t role = 0; role < kPhysicalStateRoles.size(); ++role) {
    visit("training", fmt::format("{}_weight", kRoleNames[role]), training.field_weights[role], Range{1e-6, 1e6});
  }
  visit("training", "other_weight", training.other_weight, Range{1e-6, 1e6});
  visit("training", "loss_weights", training.loss_weights, Range{1e-6, 1e6});
  visit("training", "total_interface_weight", training.total_interface_weight, Range{0, 1e6});
  visit("training", "data_gib", training.data_gib, Range{0, 1e5});
  visit("training", "averaged_share", training.averaged_fraction, Range{0, 1});
  visit("training", "validations", training.validation_count, Range{1, 1e6});
  visit("training", "validation_share", training.validation_fraction, Range{0, 0.5});
  visit("training", "validation_end", training.validation_end, Range{0.01, 1});
  visit("training", "memory_gib", training.memory_gib, Range{0, 1e5});
}

void apply_toml_value(const TomlValue& value, Config& config, const std::vector<std::string>& keys) {
  if (value.key() == "geometry") return;
  if (std::ranges::count(keys, value.key()) > 0) {
    config.explicit_keys.insert(value.key());
    for_each_setting(config, [&](std::string_view table, std::string_view name, auto& setting, auto constraint) {
      if (value.key() == fmt::format("{}.{}", table, name)) settings::read(value, setting, constraint);
    });
  } else if (value.node().is_table()) {
    for (const auto& [name, entry] : value.get_entries()) apply_toml_value(entry, config, keys);
  } else {
    value.fail_as_unknown(keys);
  }
}

template <class Item>
void require_distinct(std::span<const std::vector<Item>> lists, std::string_view setting_name) {
  std::set<Item> seen;
  for (const std::vector<Item>& list : lists) {
    for (const Item& item : list) require(seen.insert(item).second, "{} lists {} twice", setting_name, item);
  }
}

void validate_config(const Config& config) {
  const NetworkConfig& network = config.network;
  require(network.coarse_widths.size() == network.coarse_block_counts.size(),
          "model.coarse_widths has length {}, but model.coarse_blocks has length {}", network.coarse_widths.size(),
          network.coarse_block_counts.size());
  require(network.coarse_widths.size() < kMaxLevel, "model.coarse_widths must have fewer than {} entries, got {}",
          kMaxLevel, network.coarse_widths.size());
  require(network.is_stochastic() == (config.training.loss == LossKind::crps),
          R"(model.noise_inputs above 0 and training.loss = "crps" require each other)");
  require(!config.two_phase.transport_liquid ||
              (config.training.unroll_step_count == 1 && config.features.periodic_axes.empty()),
          "model.transport_liquid excludes model.periodic and a training.unroll above 1");
  const LearningRateSchedule& schedule = config.training.learning_rate;
  require(schedule.decay != LearningRateSchedule::Decay::exponential || schedule.final > 0,
          "an exponential training.decay needs a training.final_rate above 0");
  require_distinct<int>(config.import_options.markers, "[markers]");
  require_distinct<std::string>(config.import_options.other_names, "[fields]");
  require_distinct<std::string>(config.training.names_by_parity, "training.mirror_*");
  require_distinct<std::string>({&config.features.run_values, 1}, "model.run_values");
  require_distinct<std::string>(std::array{config.metrics.walls, config.metrics.inlets, config.metrics.outlets},
                                "[metrics]");
  require_distinct<std::string>({&config.features.periodic_axes, 1}, "model.periodic");
}

Config read_config_table(const toml::table& table) {
  Config config;
  std::vector<std::string> keys;
  for_each_setting(config, [&](std::string_view table_name, std::string_view name, const auto& /*value*/,
                               auto /*constraint*/) { keys.push_back(fmt::format("{}.{}", table_name, name)); });
  for (const std::string_view name : kShapeFamilyKeys) {
    keys.push_back(fmt::format("geometry.{}", name));
  }
  apply_toml_value({table, ""}, config, keys);
  if (table.contains("geometry"))
    config.geometry = read_shape_family(TomlValue(table, "")["geometry"], config.import_options);
  if (config.network.is_stochastic() && !config.explicit_keys.contains("training.loss"))
    config.training.loss = LossKind::crps;
  with_error_context(table.source().path ? *table.source().path : "config", [&] { validate_config(config); });
  return config;
}

/// Merges `source` into `destination` recursively. Nodes are moved, because a copy loses its source location.
void merge_tables(toml::table& destination, toml::table& source) {
  for (auto&& [name, node] : source) {
    toml::table* existing_table = destination[name].as_table();
    if (existing_table != nullptr && node.is_table()) {
      merge_tables(*existing_table, *node.as_table());
    } else {
      node.visit([&, key = name](auto& value) { destination.insert_or_assign(key, std::move(value)); });
    }
  }
}

/// The shell removes quotes, so a value that starts with a letter is parsed as a string, except for true and false.
toml::table parse_override(const std::string& assignment) {
  const std::string source = "--set " + assignment;
  const size_t equals_index = assignment.find('=');
  require(equals_index != std::string::npos, "{}: not of the form key=value", source);
  const std::string value = assignment.substr(equals_index + 1);
  if (std::isalpha(static_cast<unsigned char>(value[0])) == 0 || value == "true" || value == "false")
    return parse_toml(assignment, source);
  std::ostringstream quoted;
  quoted << assignment.substr(0, equals_index + 1) << toml::value(value);
  return parse_toml(quoted.str(), source);
}

/// Formats `node` on one line, with the shortest digits that identify each number. It is empty for null.
std::string format_toml_node(const toml::node* node) {
  if (node == nullptr) return {};
  if (const auto* number = node->as_floating_point()) return fmt::format("{}", number->get());
  if (const toml::table* table = node->as_table()) {
    std::vector<std::string> entries;
    for (const auto& [key, value] : *table)
      entries.push_back(fmt::format("{} = {}", key.str(), format_toml_node(&value)));
    return fmt::format("{{{}}}", fmt::join(entries, ", "));
  }
  std::ostringstream text;
  text << toml::node_view(node);
  return text.str();
}

}  // namespace

decltype(ImportOptions::names) Config::get_explicit_field_names() const {
  decltype(ImportOptions::names) names;
  for (size_t role = 0; role < names.size(); ++role) {
    if (explicit_keys.contains(fmt::format("fields.{}", kRoleNames[role]))) names[role] = import_options.names[role];
  }
  return names;
}

Config load_config(const std::filesystem::path& file, const std::vector<std::string>& overrides, const Config* base) {
  toml::table table;
  if (!file.empty()) table = parse_toml(with_error_context(file.string(), [&] { return read_text(file); }), file);
  for (const std::string& assignment : overrides) {
    toml::table override_table = parse_override(assignment);
    merge_tables(table, override_table);
  }
  if (base == nullptr) return read_config_table(table);
  toml::table merged = parse_toml(to_toml(*base), "config");
  merge_tables(merged, table);
  Config config = read_config_table(merged);
  if (config.task == ModelTask::automatic) config.task = base->task;
  return config;
}

void apply_metric_settings(Config& config, const std::filesystem::path& file) {
  const Config new_config = load_config(file, {}, &config);
  for (const auto& [key, old_value, new_value] : find_changed_settings(config, new_config)) {
    require(key.starts_with("metrics.") || key.starts_with("training.") || key.starts_with("solver."),
            "{}: {} is fixed in training, and cannot change from {} to {}", file.string(), key, old_value, new_value);
  }
  config.metrics = new_config.metrics;
}

Config parse_config(std::string_view text) { return read_config_table(parse_toml(text, "config")); }

std::string to_toml(const Config& config) {
  TomlWriter writer;
  for_each_setting(config, std::ref(writer));
  if (config.geometry) writer.root.insert("geometry", to_toml_table(*config.geometry));
  return writer.to_string();
}

std::vector<ChangedSetting> find_changed_settings(const Config& old_config, const Config& new_config) {
  const toml::table old_table = parse_toml(to_toml(old_config), "config");
  const toml::table new_table = parse_toml(to_toml(new_config), "config");
  std::vector<ChangedSetting> changes;
  const auto format_value = [](const toml::table& table, const std::string& key) {
    return format_toml_node(table.at_path(key).node());
  };
  for_each_setting(old_config,
                   [&](std::string_view table_name, std::string_view name, const auto& /*value*/, auto /*constraint*/) {
                     const std::string key = fmt::format("{}.{}", table_name, name);
                     if (format_value(old_table, key) != format_value(new_table, key))
                       changes.push_back({key, format_value(old_table, key), format_value(new_table, key)});
                   });
  if (format_value(old_table, "geometry") != format_value(new_table, "geometry"))
    changes.push_back({"geometry", "one shape family", "another"});
  return changes;
}

}  // namespace gnnengine
