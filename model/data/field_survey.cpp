#include "model/data/field_survey.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model/data/mirror_parity.hpp"
#include "model/spec/deviation_floors.hpp"

namespace gnnengine {
namespace {

/// Summary of one field component over the fluid nodes.
struct ComponentSummary {
  Interval range;
  bool is_float32 = true;

  double get_magnitude() const {
    return range.min_value <= range.max_value ? std::max(-range.min_value, range.max_value) : 0;
  }
};
using FieldSummary = std::vector<ComponentSummary>;

void add_values(const Field& field, std::span<const float> fluid, FieldSummary& summary) {
  if (std::ssize(summary) != field.components) return;
  for (size_t node = 0; node < fluid.size(); ++node) {
    for (size_t component = 0; fluid[node] > 0 && component < summary.size(); ++component) {
      const double value = field.values[node * summary.size() + component];
      summary[component].range.extend(value);
      summary[component].is_float32 &= static_cast<float>(value) == value;
    }
  }
}

std::map<std::string, FieldSummary> summarise_fields(const std::vector<FieldSpec>& fields, const DataSet& data) {
  std::map<std::string, FieldSummary> summaries;
  for (const FieldSpec& spec : fields) summaries[spec.name].resize(spec.components);
  for (const RunInfo& run : data.runs()) {
    for (const size_t frame_index : std::set<size_t>{0, run.times.size() / 2, run.times.size() - 1}) {
      const Frame frame = data.read_frame(run, frame_index, fields);
      const std::vector<float> fluid = frame.compute_fluid_fractions();
      for (const FieldSpec& spec : fields) {
        if (const Field* field = frame.find(spec)) add_values(*field, fluid, summaries[spec.name]);
      }
    }
  }
  return summaries;
}

/// Returns the midpoint of the range if it is far from zero and the range exceeds round-off, and otherwise 0.
double choose_offset(const ComponentSummary& summary, Role role) {
  // Reports plot the velocity magnitude, so a velocity gets an offset only if float32 precision requires one.
  const double min_ratio = role == Role::velocity ? 1000 : 10;
  const double width = summary.range.max_value - summary.range.min_value;
  const double magnitude = summary.get_magnitude();
  const bool is_round_off = width <= (summary.is_float32 ? kFloat32RoundOff : kFloat64RoundOff) * magnitude;
  return magnitude > min_ratio * width && !is_round_off ? summary.range.min_value + width / 2 : 0;
}

}  // namespace

void survey_fields(Model& model, const DataSet& data) {
  const FieldSpec swirl{get_swirl_name(model.fields), Role::state, 1};
  const bool may_add_swirl = !swirl.name.empty() && std::ranges::count(model.fields, swirl.name, &FieldSpec::name) == 0;
  std::vector<FieldSpec> candidates = model.fields;
  if (may_add_swirl) candidates.push_back(swirl);
  std::map<std::string, FieldSummary> summaries = summarise_fields(candidates, data);
  if (may_add_swirl) {
    const FieldSummary& velocity = summaries[model.fields[0].name];
    const double speed = std::max(velocity[0].get_magnitude(), velocity[1].get_magnitude());
    if (summaries[swirl.name][0].get_magnitude() > kVectorRoundOff * speed)
      model.fields.insert(std::ranges::find_if_not(model.fields, is_unique, &FieldSpec::role), swirl);
  }

  const std::vector<float> signs = get_mirror_signs(model).channels;
  const NetworkConfig& network = model.config.network;
  size_t channel = 0;
  for (FieldSpec& field : model.fields) {
    // Kernels use the physical values of these fields, so they get no offset.
    const bool must_be_physical =
        field.role == Role::volume_fraction || field.role == Role::interface_density ||
        (field.role == Role::velocity && (model.config.two_phase.conserve_liquid || network.wall_edges));
    for (const ComponentSummary& component : summaries[field.name]) {
      const bool changes_sign = signs[channel++] < 0;
      field.offsets.push_back(must_be_physical || changes_sign ? 0 : choose_offset(component, field.role));
    }
    if (std::ranges::count(field.offsets, 0.0) == field.components) field.offsets.clear();
  }
}

}  // namespace gnnengine
