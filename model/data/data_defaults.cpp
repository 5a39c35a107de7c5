#include "model/data/data_defaults.hpp"

#include <algorithm>
#include <cmath>

#include <set>
#include "core/mesh/coarsen.hpp"
#include "model/data/graph_builder.hpp"
#include "model/data/patch_survey.hpp"
#include "model/data/step_constraint.hpp"
#include "model/data/trajectory_loading.hpp"

namespace gnnengine {

namespace {

/// Runs of up to this many steps are trained as whole rollouts.
constexpr int kMaxWholeRolloutSteps = 32;
/// In a longer rollout an oscillation drifts out of phase, and the squared error then teaches the network to damp it.
constexpr int kLongRunHorizon = 8;

/// Returns a function that assigns a value to a setting unless `config` sets its key explicitly.
auto make_default_setter(const Config& config) {
  return [&config](const std::string& key, auto& setting, const auto& value) {
    if (!config.explicit_keys.contains(key)) setting = value;
  };
}

/// Returns a lower bound of the diameter, by two breadth-first searches, which is exact on a rectangular grid.
int estimate_diameter(const Graph& graph) {
  std::vector<int> offsets(graph.nodes + 1);
  std::vector<int> edge_order(graph.edges());
  build_csr_on_host(graph.receivers.data(), graph.edges(), graph.nodes, offsets.data(), edge_order.data());
  int farthest_node = 0;
  int diameter = 0;
  for (int search = 0; search < 2; ++search) {
    std::vector<int> distances(graph.nodes, -1);
    std::vector<int> queue{farthest_node};
    distances[farthest_node] = 0;
    for (size_t head = 0; head < queue.size(); ++head) {
      farthest_node = queue[head];
      for (int index = offsets[farthest_node]; index < offsets[farthest_node + 1]; ++index) {
        const int sender = graph.senders[edge_order[index]];
        if (distances[sender] >= 0) continue;
        distances[sender] = distances[farthest_node] + 1;
        queue.push_back(sender);
      }
    }
    diameter = distances[farthest_node];
  }
  return diameter;
}

/// Returns whether each node's neighbours along the axes are nearly all that it has, as "axes" blocks assume.
bool is_axis_aligned(const SimulationCase& simulation_case, const MeshLevel& level) {
  if (!simulation_case.mesh.unstructured) return true;
  size_t side_count = 0;
  for (const std::vector<int>& neighbours :
       find_side_neighbours(simulation_case.mesh.domain.dimensions, level, simulation_case.periodicity)) {
    for (int node = 0; node < level.graph.nodes; ++node) {
      const Point offset =
          simulation_case.periodicity.find_nearest_image(level.centres[neighbours[node]], level.centres[node]) -
          level.centres[node];
      constexpr double kMinSquaredCosine = 0.9;
      const double largest = std::ranges::max({std::abs(offset[0]), std::abs(offset[1]), std::abs(offset[2])});
      side_count += largest * largest > kMinSquaredCosine * dot(offset, offset) ? 1 : 0;
    }
  }
  return static_cast<double>(side_count) >= 0.95 * level.graph.edges();
}

/// Returns the node count of each level, down to one whose blocks span the whole graph.
std::vector<int> count_level_nodes(const Domain& domain, MeshLevel level) {
  constexpr int kMaxCoarsestDiameter = 12;
  std::vector<int> node_counts{level.graph.nodes};
  while (node_counts.size() < kMaxLevel && estimate_diameter(level.graph) > kMaxCoarsestDiameter) {
    level = coarsen(domain, level).coarse_level;
    node_counts.push_back(level.graph.nodes);
  }
  return node_counts;
}

/// The width grows with the number of training values, which limits the useful number of parameters.
int choose_width(const Model& model, const DataSet& data, size_t node_count) {
  // Consecutive frames are similar, so a steady case counts as many of them.
  constexpr double kFramesPerSteadyCase = 30;
  double value_count = 0;
  for (const RunInfo& run : data.runs())
    value_count += (model.is_steady() ? kFramesPerSteadyCase : static_cast<double>(run.times.size())) *
                   static_cast<double>(node_count);
  if (value_count < 3e7) return 32;
  return value_count < 1e9 ? 64 : 128;
}

/// The shortest wavelength resolves all but the smallest hundredth of the cells.
int choose_octave_count(const ModelMesh& mesh) {
  std::vector<int> levels;
  levels.reserve(mesh.size());
  for (const Cell& cell : mesh.cells) levels.push_back(cell.level);
  const auto percentile = levels.begin() + std::ssize(levels) * 99 / 100;
  std::ranges::nth_element(levels, percentile);
  return std::min(*percentile + 1, kMaxFourierOctaveCount);
}

/// A large pool decorrelates consecutive samples, but its states take device memory and are part of each checkpoint.
int choose_rollout_count(const SimulationCase& simulation_case) {
  constexpr size_t kMaxPoolBytes = size_t{256} << 20;
  return static_cast<int>(std::clamp<size_t>(kMaxPoolBytes / (simulation_case.initial.size() * sizeof(float)), 8, 256));
}

/// The time tells the network how far a flow has developed only if several runs start together.
bool have_common_start(const Model& model, const DataSet& data) {
  constexpr size_t kMinRunCount = 3;
  return data.runs().size() >= kMinRunCount && std::ranges::all_of(data.runs(), [&](const RunInfo& run) {
           return run.times.front() < model.clock_start + model.time_step / 2;
         });
}

/// A solver that starts from a prediction divides by these fields, so they are bounded by a tenth of their minimum.
void bound_turbulence_fields(Model& model, const DataSet& data) {
  constexpr std::array<std::string_view, 6> kNames{"k", "epsilon", "omega", "nut", "nuTilda", "alphat"};
  const Frame frame = data.read_frame(data.runs()[0], data.runs()[0].times.size() - 1, model.fields);
  for (const FieldSpec& spec : model.fields) {
    const Field* field = frame.find(spec);
    if (field == nullptr || spec.role != Role::state || std::ranges::count(kNames, spec.name) == 0) continue;
    const double min_value = std::ranges::min(field->values);
    if (min_value > 0 && !frame.patches.empty()) model.config.bounds.min_values.try_emplace(spec.name, min_value / 10);
  }
}

/// Returns whether a few runs obey the volume balance of model.conserve_liquid.
bool is_liquid_conserved(Model model, const DataSet& data) {
  if (model.fields[0].role != Role::velocity || !model.fields[0].offsets.empty() ||
      find_first_channel(model.fields, Role::volume_fraction) < 0)
    return false;
  model.config.two_phase.conserve_liquid = true;
  add_inflow_input(model);
  const size_t last = data.runs().size() - 1;
  for (const size_t run_index : std::set<size_t>{0, last / 2, last}) {
    const RunInfo& run = data.runs()[run_index];
    try {
      const SimulationCase simulation_case = make_run_case(model, data, run, data.read_frame(run, 0, model.fields));
      const StateSource read_state = [&](size_t frame_index) {
        return remap_frame_state(model, simulation_case.mesh, data.read_frame(run, frame_index, model.fields));
      };
      for (const auto& constraint : make_step_constraints(model)) {
        if (!constraint->fits_trajectory(simulation_case, run.times, read_state)) return false;
      }
    } catch (const Error&) {
      // The constraint does not support the run's openings. Any other error recurs when the run is loaded.
      return false;
    }
  }
  return true;
}

}  // namespace

Preset resolve_preset(const Config& config) {
  if (config.explicit_keys.contains("model.preset")) return config.preset;
  constexpr std::array kSizeKeys{"model.width", "model.blocks", "model.block", "model.coarse_widths"};
  const bool has_size =
      std::ranges::any_of(kSizeKeys, [&](const char* key) { return config.explicit_keys.contains(key); });
  return has_size ? Preset::meshgraphnets : Preset::automatic;
}

void choose_validation_defaults(Config& config, const DataSet& data) {
  const auto run_count = static_cast<double>(std::ranges::count_if(
      data.runs(), [&](const RunInfo& run) { return run.times.size() > 1 || config.task == ModelTask::steady; }));
  constexpr double kMinRunCount = 4;
  constexpr double kMaxHeldOutCount = 5;
  const auto set_default = make_default_setter(config);
  TrainingSettings& training = config.training;
  set_default("training.validation_share", training.validation_fraction,
              run_count < kMinRunCount ? 0 : std::min(0.1, kMaxHeldOutCount / run_count));
  // Among few runs, each one adds more accuracy than the selection of the best weights does.
  constexpr double kMinRunCountForSelection = 20;
  if (!config.explicit_keys.contains("training.validation_share") && training.validation_fraction > 0 &&
      run_count < kMinRunCountForSelection)
    set_default("training.validation_end", training.validation_end, 0.5);
}

void choose_training_defaults(Model& model, const DataSet& data) {
  Config& config = model.config;
  TrainingSettings& training = config.training;
  const auto set_default = make_default_setter(config);
  set_default("training.optimiser", training.optimiser, Optimiser::muon);
  if (training.optimiser == Optimiser::muon) {
    // At a lower rate, a steady model interpolates more smoothly between few cases.
    const double steady_rate = std::clamp(std::round(3 * std::sqrt(data.runs().size())) / 1e4, 0.001, 0.004);
    set_default("training.rate", training.learning_rate.peak, model.is_steady() ? steady_rate : 0.004);
  }
  set_default("training.averaged_share", training.averaged_fraction, 0.05);
  if (!model.is_steady()) set_default("training.rollout_share", training.rollout_fraction, 0.8);
  if (model.is_steady() && !config.network.is_stochastic())
    set_default("training.loss", training.loss, LossKind::relative_l2);
  const bool has_rollouts = training.rollout_fraction > 0;
  const bool has_long_runs = model.trained_step_count > kMaxWholeRolloutSteps;
  if (has_rollouts && has_long_runs) set_default("training.horizon", training.horizon, kLongRunHorizon);
  if (has_rollouts) set_default("training.noise", training.noise_std, 0.0);
  // A tree's cells are averages of the solver's, so only a volume-weighted loss is independent of the fitted mesh.
  if (model.mesh_template.node_kind == NodeKind::tree || model.mesh_template.is_surface)
    set_default("training.area_weight", training.area_weight, 1.0);
  choose_validation_defaults(config, data);
  bound_turbulence_fields(model, data);
  if (find_first_channel(model.fields, Role::volume_fraction) < 0 || model.is_steady()) return;
  // Without strong regularisation, the network memorises the chaotic details of each run's interface.
  set_default("training.weight_decay", training.weight_decay, 0.3);
  // Impacts and surface tension give a two-phase flow pressure spikes that no model predicts.
  constexpr double kTwoPhasePressureWeight = 0.05;
  if (find_first_channel(model.fields, Role::pressure) >= 0)
    set_default("training.pressure_weight", training.field_weights[static_cast<size_t>(Role::pressure)],
                kTwoPhasePressureWeight);
  for (const FieldSpec& field : model.fields) {
    if (field.role == Role::output && field.name == "p" && !config.explicit_keys.contains("training.other_weight"))
      training.loss_weights.try_emplace(field.name, kTwoPhasePressureWeight);
  }
}

void choose_network_defaults(Model& model, const DataSet& data) {
  Config& config = model.config;
  NetworkConfig& network = config.network;
  const auto set_default = make_default_setter(config);
  const RunInfo& run = data.runs().front();
  const SimulationCase simulation_case = make_run_case(model, data, run, data.read_frame(run, 0, model.fields));
  const MeshLevel finest_level = make_finest_level(simulation_case.mesh);
  const bool has_edge_settings =
      config.explicit_keys.contains("model.aggregation") || config.explicit_keys.contains("model.messages");
  set_default("model.block", network.block,
              has_edge_settings                                        ? "edges"
              : model.is_steady() || simulation_case.mesh.is_surface() ? kAttentionBlockName
              : is_axis_aligned(simulation_case, finest_level)         ? "axes"
                                                                       : "edges");
  set_default("model.width", network.width, choose_width(model, data, simulation_case.mesh.size()));
  // Attention spans the whole graph without coarser levels.
  const bool uses_attention = network.block == kAttentionBlockName;
  const std::vector<int> node_counts = uses_attention ? std::vector{finest_level.graph.nodes}
                                                      : count_level_nodes(simulation_case.mesh.domain, finest_level);
  set_default("model.blocks", network.block_count, uses_attention ? 4 : node_counts.size() > 1 ? 2 : 6);
  // Without neighbours, a node resolves fine detail only from its position. On a surface, the normals supply it.
  if (uses_attention && config.features.position_inputs && !simulation_case.mesh.is_surface())
    set_default("model.fourier_octaves", network.fourier_octave_count, choose_octave_count(simulation_case.mesh));
  for (size_t level = 1; level < node_counts.size() && !config.explicit_keys.contains("model.coarse_widths"); ++level) {
    // A level with an eighth of the nodes costs half as much at twice the width.
    const bool is_small = 8 * node_counts[level] <= node_counts[0];
    network.coarse_widths.push_back(is_small ? std::max(network.width, std::min(2 * network.width, 128))
                                             : network.width);
    network.coarse_block_counts.push_back(2);
  }
  if (config.training.rollout_fraction > 0)
    set_default("training.rollouts", config.training.rollout_count, choose_rollout_count(simulation_case));
  set_default("model.global_values", network.global_values,
              !config.features.run_values.empty() || !model.get_patch_means().empty());
  // A smooth activation interpolates better between the conditions of few runs, but learns a sharp interface slower.
  if (find_first_channel(model.fields, Role::volume_fraction) < 0)
    set_default("model.activation", network.activation, Activation::silu);
  if (model.is_steady()) return;
  set_default("model.clock", network.clock, have_common_start(model, data));
  set_default("model.forget_gate", network.forget_gate, true);
  if (!config.explicit_keys.contains("model.conserve_liquid"))
    config.two_phase.conserve_liquid = is_liquid_conserved(model, data);
}

}  // namespace gnnengine
