#include "model/data/input_ranges.hpp"

#include <algorithm>
#include <cmath>

#include <numeric>
#include "core/mesh/solids.hpp"
#include "core/mesh/surface.hpp"
#include "model/data/patch_features.hpp"
#include "model/data/wall_encoding.hpp"
#include "model/geometry/parametric_geometry.hpp"
#include "model/spec/patch_input.hpp"

namespace gnnengine {
namespace {

// These names are keys in model files.
constexpr const char* kEdgeLengthKey = "mean edge length";
constexpr const char* kMaxEdgeLengthKey = "maximum edge length";
constexpr const char* kBodyCountKey = "solid body count";
constexpr const char* kTimeKey = "time";
constexpr const char* kStepCountKey = "step count";
constexpr const char* kPrescribedChangeKey = "change of prescribed values";
constexpr std::string_view kConditionPrefix = "magnitude of ";
constexpr std::string_view kDesignPrefix = "design value ";

std::string get_channel_key(const FieldSpec& field, int component) {
  return field.components > 1 ? fmt::format("field {}[{}]", field.name, component) : "field " + field.name;
}
std::string get_design_key(const std::string& name) { return std::string(kDesignPrefix) + name; }
std::string get_position_key(int axis) { return fmt::format("position {}", "xyz"[axis]); }
std::string get_marker_key(Marker marker) {
  return fmt::format("has {} nodes", kMarkerNames[static_cast<size_t>(marker)]);
}

/// Calls visit(field, component, channel) for each channel that the network reads.
template <class Visitor>
void for_each_input_channel(const Model& model, const Visitor& visit) {
  size_t channel = 0;
  for (const FieldSpec& field : model.fields) {
    for (int component = 0; component < field.components; ++component, ++channel) {
      if (!model.is_output_only(field)) visit(field, component, channel);
    }
  }
}

/// Whether the model supports only the wall topology of its training data.
bool has_fixed_topology(const Model& model) { return model.config.geometry || model.uses_wall_encoding(); }

int count_family_bodies(const Model& model, const ShapeFamily& family) {
  Design midpoint_design;
  for (const auto& [name, range] : family.parameters) midpoint_design[name] = (range[0] + range[1]) / 2;
  const ParametricGeometry geometry(family, midpoint_design, model.mesh_template.domain);
  const Mesh mesh{model.mesh_template.domain, refine_template(model.mesh_template, geometry)};
  return count_solid_bodies(mesh, geometry.compute_fluid_fractions(mesh.cells));
}

/// Estimates the trained ranges from the normalisation. Omits the solid body count, which is expensive to compute.
InputRanges estimate_ranges(const Model& model) {
  const Normalisation& normalisation = model.normalisation;
  const auto make_interval_around_mean = [](const FeatureStatistics& statistics, size_t column, double std_count) {
    const double radius = std_count * statistics.stds[column];
    return Interval{statistics.means[column] - radius, statistics.means[column] + radius};
  };
  InputRanges ranges{{kTimeKey, {0, model.clock_duration}},
                     {kStepCountKey, {0, static_cast<double>(model.trained_step_count)}}};
  // A field on a graded mesh has heavy tails, unlike a position or a run value.
  for_each_input_channel(model, [&](const FieldSpec& field, int component, size_t channel) {
    ranges[get_channel_key(field, component)] = make_interval_around_mean(normalisation.state, channel, 100);
  });
  const Domain& domain = model.mesh_template.domain;
  for (int axis = 0; axis < domain.dimensions && model.config.features.position_inputs; ++axis)
    (ranges[get_position_key(axis)] = make_interval_around_mean(normalisation.nodes, axis, 3))
        .extend({domain.lower[axis], domain.upper[axis]});
  const std::vector<std::string>& names = model.config.features.run_values;
  for (size_t index = 0; index < names.size() && names.size() < normalisation.nodes.means.size(); ++index)
    ranges[get_design_key(names[index])] =
        make_interval_around_mean(normalisation.nodes, normalisation.nodes.means.size() - names.size() + index, 2);
  const double length = normalisation.edges.means.back();
  ranges[kEdgeLengthKey] = {length / 3, 3 * length};
  return ranges;
}

/// Distances outside the trained range beyond which a value causes a warning or an error.
struct Margins {
  double warning;
  double error = INFINITY;
};

Margins get_margins(const Model& model, const std::string& key, const Interval& trained) {
  constexpr double kWarningFraction = 0.1;
  constexpr double kErrorWidths = 100;
  const double width = trained.max_value - trained.min_value;
  if (key == kMaxEdgeLengthKey) return {INFINITY};
  if (key == kTimeKey) return {0.02 * model.time_step};
  if (key.starts_with(kConditionPrefix)) return {kWarningFraction * width + 0.01 * trained.max_value};
  if (key.starts_with(kDesignPrefix)) {
    // The training runs only sample the shape family's parameter ranges, so allow a margin.
    const bool is_shape_parameter =
        model.config.geometry && model.config.geometry->parameters.contains(key.substr(kDesignPrefix.size()));
    return {(is_shape_parameter ? kWarningFraction * width : 0) +
            1e-6 * std::max(-trained.min_value, trained.max_value)};
  }
  for (int axis = 0; axis < model.mesh_template.domain.dimensions; ++axis) {
    const double scale = std::max(width, 0.1 * model.mesh_template.domain.root_size);
    if (key == get_position_key(axis))
      return {kWarningFraction * scale, 10 * std::max(width, model.mesh_template.domain.root_size)};
  }
  Margins margins{0};
  for_each_input_channel(model, [&](const FieldSpec& field, int component, size_t channel) {
    const double channel_std = model.normalisation.state.stds[channel];
    if (key == get_channel_key(field, component))
      margins = {kWarningFraction * width + 1e-3 * channel_std, kErrorWidths * std::max(width, channel_std)};
  });
  return margins;
}

std::string describe_out_of_range(const std::string& key, double value, const Interval& trained) {
  if (key.starts_with("has "))
    return fmt::format("the mesh has {}{}, unlike the training runs", value > 0 ? "" : "no ", key.substr(4));
  const std::string name = key.starts_with(kDesignPrefix) ? key.substr(kDesignPrefix.size()) : key;
  if (trained.min_value == trained.max_value)
    return fmt::format("{} = {:.9g} differs from the {:.9g} of all training runs", name, value, trained.min_value);
  const int digit_count =
      std::max(-trained.min_value, trained.max_value) > 1e3 * (trained.max_value - trained.min_value) ? 12 : 6;
  return fmt::format("{0} = {1:.{4}g} lies outside the trained range {2:.{4}g} to {3:.{4}g}", name, value,
                     trained.min_value, trained.max_value, digit_count);
}

/// Returns a warning, or an empty string if `range` is within the margin of `trained`. Throws if it is far outside.
std::string compare_range(const Model& model, const std::string& key, const Interval& range, const Interval& trained) {
  const double excess_below = trained.min_value - range.min_value;
  const double excess_above = range.max_value - trained.max_value;
  const double value = excess_below > excess_above ? range.min_value : range.max_value;
  const std::string message = describe_out_of_range(key, value, trained);
  if (key == kEdgeLengthKey) {
    const double ratio = std::max(trained.min_value / range.min_value, range.max_value / trained.max_value);
    require(ratio < 8, "{}; the mesh may be in other units", message);
    return ratio > 1.25 ? message : "";
  }
  if (key == kBodyCountKey && has_fixed_topology(model)) {
    // A coarse frame may merge bodies across a narrow gap.
    require(excess_above <= 0 && (value > 0 || excess_below <= 0),
            "{}; the model was not trained on walls of this topology", message);
    return "";
  }
  const Margins margins = get_margins(model, key, trained);
  require(std::max(excess_below, excess_above) <= margins.error,
          "{}, beyond the extrapolation limit; the value may be in other units", message);
  return std::max(excess_below, excess_above) > margins.warning ? message : "";
}

InputRangeChecker measure_run_inputs(const Model& model, const TrajectoryCache& trajectories, size_t run_index,
                                     bool reads_all_states) {
  const Trajectory& run = trajectories.runs[run_index];
  const std::shared_ptr<const SimulationCase> simulation_case = trajectories.get_case(run_index);
  InputRangeChecker checker(model);
  // An empty design makes a new model record the wall topology even if its walls are parametric.
  checker.add_case(*simulation_case, reads_all_states ? Design() : run.design, static_cast<int>(run.times.size()) - 1);
  checker.add_design(run.design);
  checker.add_rollout(run.times.back(), 0);
  for (size_t frame = 1; frame < run.times.size() && (reads_all_states || simulation_case->has_prescribed_values());
       ++frame) {
    const std::vector<float> state = trajectories.read_states(run_index, frame);
    checker.add_state(simulation_case->mesh,
                      reads_all_states ? state : simulation_case->merge_prescribed_values(state));
  }
  return checker;
}

/// Returns the maximum RMS change of any channel's prescribed values from the run's first frame, in standard deviations
/// of that channel.
double measure_prescribed_change(const Model& model, const TrajectoryCache& trajectories, size_t run_index) {
  const std::shared_ptr<const SimulationCase> simulation_case = trajectories.get_case(run_index);
  const std::vector<float>& stds = model.normalisation.state.stds;
  double max_change = 0;
  for (size_t frame = 1; frame < trajectories.runs[run_index].times.size() && simulation_case->has_prescribed_values();
       ++frame) {
    const std::vector<float> state = trajectories.read_states(run_index, frame);
    for (size_t channel = 0; channel < stds.size(); ++channel) {
      double square_sum = 0;
      double count = 0;
      for (size_t entry = channel; entry < state.size(); entry += stds.size()) {
        if (simulation_case->prescribed[entry] == 0) continue;
        square_sum += std::pow(state[entry] - simulation_case->dirichlet_values[entry], 2);
        ++count;
      }
      if (count > 0) max_change = std::max(max_change, std::sqrt(square_sum / count) / stds[channel]);
    }
  }
  return max_change;
}

}  // namespace

std::optional<std::string> check_constant_boundary_values(const Model& model) {
  const auto found = model.ranges.find(kPrescribedChangeKey);
  if (found == model.ranges.end() || found->second.min_value < 0.25) return std::nullopt;
  const std::string message = fmt::format(
      "inlet values and input fields are given for one time only, but in every training run they changed by at least "
      "{:.2g} standard deviations",
      found->second.min_value);
  require(found->second.min_value < 1, "{}; predict from a run with frames of their later values", message);
  return message + ", so the model extrapolates";
}

InputRanges measure_input_ranges(const Model& model, const TrajectoryCache& trajectories) {
  InputRanges ranges{{kStepCountKey, {0, 0}}};
  for (size_t run_index = 0; run_index < trajectories.runs.size(); ++run_index) {
    const InputRangeChecker checker = measure_run_inputs(model, trajectories, run_index, true);
    for (const auto& [key, range] : checker.get_ranges()) ranges[key].extend(range);
    if (trajectories.runs[run_index].times.size() > 1)
      ranges[kPrescribedChangeKey].extend(measure_prescribed_change(model, trajectories, run_index));
  }
  return ranges;
}

InputRanges get_trained_ranges(const Model& model) {
  return model.ranges.empty() ? estimate_ranges(model) : model.ranges;
}

Interval get_run_value_range(const Model& model, const std::string& name) {
  const auto found = model.ranges.find(get_design_key(name));
  return found != model.ranges.end() ? found->second : Interval{-HUGE_VAL, HUGE_VAL};
}

void set_run_value_range(Model& model, const std::string& name, const Interval& range) {
  model.ranges[get_design_key(name)] = range;
}

double get_trained_max_edge_length(const Model& model) {
  const auto found = model.ranges.find(kMaxEdgeLengthKey);
  return found != model.ranges.end() ? found->second.max_value : 0;
}

bool may_have_marker(const Model& model, Marker marker) {
  const auto found = model.ranges.find(get_marker_key(marker));
  return found == model.ranges.end() || found->second.max_value > 0;
}

std::map<std::string, std::string> find_extrapolated_values(const Model& model, const Design& design) {
  const InputRanges trained = get_trained_ranges(model);
  const std::optional<ShapeFamily>& family = model.config.geometry;
  std::map<std::string, std::string> messages;
  for (const std::string& name : list_design_parameters(model.config)) {
    if (!design.contains(name)) continue;
    const double value = design.at(name);
    const std::string key = get_design_key(name);
    std::string message = trained.contains(key) ? compare_range(model, key, {value, value}, trained.at(key)) : "";
    if (family && family->parameters.contains(name)) {
      const auto [min_value, max_value] = family->parameters.at(name);
      if (value < min_value || value > max_value)
        message = fmt::format("{} = {:g} lies outside the range {:g} to {:g}", name, value, min_value, max_value);
    }
    if (!message.empty()) messages[name] = std::move(message);
  }
  return messages;
}

void InputRangeChecker::add_design(const Design& design) {
  for (const auto& [name, value] : design) ranges_[get_design_key(name)].extend(value);
}

void InputRangeChecker::add_mesh(const ModelMesh& mesh, const Design& design) {
  const std::vector<Point> centres = mesh.compute_centres();
  for (int axis = 0; axis < mesh.domain.dimensions && model_.config.features.position_inputs && mesh.unstructured;
       ++axis) {
    Interval& range = ranges_[get_position_key(axis)];
    for (const Point& centre : centres) range.extend(centre[axis]);
  }
  // A mesh built from the model's template has about the same cell sizes for any walls.
  if (model_.mesh_template.base.empty() && mesh.graph.edges() > 0 && !model_.is_mesh_independent()) {
    double length_sum = 0;
    for (int edge = 0; edge < mesh.graph.edges(); ++edge) {
      const Point offset = centres[mesh.graph.senders[edge]] - centres[mesh.graph.receivers[edge]];
      length_sum += compute_length(offset);
    }
    ranges_[kEdgeLengthKey].extend(length_sum / mesh.graph.edges());
  }
  if (mesh.is_surface()) ranges_[kMaxEdgeLengthKey].extend(compute_max_edge_length(mesh.unstructured->elements));
  for (const Marker marker : kBoundaryPrecedence)
    ranges_[get_marker_key(marker)].extend(std::ranges::count(mesh.markers, marker) > 0 ? 1 : 0);
  if (mesh.unstructured || has_parametric_walls(model_, design)) return;
  ranges_[kBodyCountKey].extend(count_solid_bodies(mesh, mesh.fluid));
  if (wall_error_.empty()) wall_error_ = describe_wall_mismatch(model_.wall_encoding, mesh);
}

void InputRangeChecker::add_patches(const SimulationCase& simulation_case) {
  if (simulation_case.mesh.patches.empty()) return;
  const Features& features = simulation_case.patch_features;
  for (size_t col = 0; const std::string& name : list_patch_flags(model_)) {
    bool is_present = false;
    for (size_t entry = col++; entry < features.values.size(); entry += features.cols)
      is_present |= features.values[entry] > 0;
    ranges_["has " + name].extend(is_present ? 1 : 0);
  }
  for (const Patch& patch : simulation_case.mesh.patches) {
    for (const PatchCondition& condition : patch.conditions) {
      const PatchInput input{PatchInput::Kind::mean, condition.field, patch.name};
      // The range of an input of the model is that of its channel.
      if (condition.values.empty() || condition.type == ConditionType::unknown ||
          std::ranges::count(model_.fields, input.make_spec(1).name, &FieldSpec::name) > 0)
        continue;
      const double square_sum =
          std::inner_product(condition.values.begin(), condition.values.end(), condition.values.begin(), 0.0);
      ranges_[fmt::format("{}{} on {}", kConditionPrefix, condition.field, patch.name)].extend(
          std::sqrt(square_sum / static_cast<double>(patch.faces.size())));
    }
  }
}

void InputRangeChecker::add_state(const ModelMesh& mesh, std::span<const float> state) {
  const size_t channel_count = state.size() / mesh.size();
  for_each_input_channel(model_, [&](const FieldSpec& field, int component, size_t channel) {
    Interval range;
    for (size_t node = 0; node < mesh.size(); ++node) {
      const float value = state[node * channel_count + channel];
      if (mesh.fluid[node] > 0 && !std::isnan(value)) range.extend(value);
    }
    const double offset = field.get_offset(component);
    ranges_[get_channel_key(field, component)].extend({range.min_value + offset, range.max_value + offset});
  });
}

void InputRangeChecker::add_rollout(double start_time, int step_count) {
  if (model_.config.network.clock) {
    ranges_[kTimeKey].extend({start_time, start_time + step_count * model_.time_step});
  } else {
    ranges_[kStepCountKey].extend(step_count);
  }
}

void InputRangeChecker::add_case(const SimulationCase& simulation_case, const Design& design, int step_count) {
  add_design(design);
  add_mesh(simulation_case.mesh, design);
  add_patches(simulation_case);
  add_state(simulation_case.mesh, simulation_case.initial);
  add_state(simulation_case.mesh, simulation_case.dirichlet_values);
  add_rollout(simulation_case.start_time, step_count);
}

std::vector<std::string> InputRangeChecker::find_extrapolation() const {
  require(wall_error_.empty(), "{}", wall_error_);
  InputRanges trained = get_trained_ranges(model_);
  const std::optional<ShapeFamily>& family = model_.config.geometry;
  if (family && ranges_.contains(kBodyCountKey) && !trained.contains(kBodyCountKey))
    trained[kBodyCountKey].extend(count_family_bodies(model_, *family));
  const std::vector<std::string> parameters = list_design_parameters(model_.config);
  std::vector<std::string> warnings;
  for (const auto& [key, range] : ranges_) {
    const auto found = trained.find(key);
    const bool is_design_value = key.starts_with(kDesignPrefix);
    const std::string name = is_design_value ? key.substr(kDesignPrefix.size()) : key;
    if (is_design_value && std::ranges::count(parameters, name) == 0) {
      // A value that varied in training but is not an input was excluded by the config.
      const bool is_new = found == trained.end()
                              ? !model_.ranges.empty()
                              : found->second.min_value == found->second.max_value && found->second != range;
      if (is_new)
        warnings.push_back(fmt::format("{} = {:g} is not an input of the model, because it did not vary in training",
                                       name, range.min_value));
      continue;
    }
    std::string message;
    if (is_design_value) {
      message = find_extrapolated_values(model_, {{name, range.min_value}})[name];
    } else if (found != trained.end()) {
      message = compare_range(model_, key, range, found->second);
    }
    if (!message.empty()) warnings.push_back(message + ", so the model extrapolates");
  }
  return warnings;
}

std::vector<std::string> find_extrapolation(const Model& model, const TrajectoryCache& trajectories) {
  std::vector<std::string> warnings;
  for (size_t run_index = 0; run_index < trajectories.runs.size(); ++run_index) {
    const std::string context = "run " + trajectories.runs[run_index].name;
    with_error_context(context, [&] {
      for (const std::string& warning : measure_run_inputs(model, trajectories, run_index, false).find_extrapolation())
        warnings.push_back(fmt::format("{}: {}", context, warning));
    });
  }
  return warnings;
}

void extend_ranges(Model& model, const TrajectoryCache& trajectories) {
  model.ranges = get_trained_ranges(model);
  for (const Trajectory& run : trajectories.runs)
    model.trained_step_count = std::max(model.trained_step_count, static_cast<int>(run.times.size()) - 1);
  for (const auto& [key, range] : measure_input_ranges(model, trajectories)) {
    // The time input is clamped to the original training interval, so its range is not extended.
    if (key != kTimeKey) model.ranges[key].extend(range);
  }
}

}  // namespace gnnengine
