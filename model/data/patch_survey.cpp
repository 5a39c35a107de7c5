#include "model/data/patch_survey.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "model/data/patch_inputs.hpp"

namespace gnnengine {

namespace {

/// Relative differences below this are attributed to the six digits that solvers write by default.
constexpr double kWrittenPrecision = 2e-5;

/// What the sampled frames show of one field's condition on one patch.
struct ConditionSummary {
  ConditionType type = ConditionType::unknown;
  std::vector<Interval> means;
  Interval mean_square;
  double magnitude = 0;
  size_t frame_count = 0;
  bool is_uniform = true;
  bool is_steady = true;  ///< Within each run.
  bool differs_from_cells = false;

  /// Without a type, values that are uniform or steady, and are no copy of the adjacent cells, cannot be computed ones.
  bool is_prescribed() const {
    return type != ConditionType::unknown || (differs_from_cells && (is_uniform || is_steady));
  }
  bool varies() const {
    return mean_square.max_value - mean_square.min_value > 2 * kWrittenPrecision * magnitude * magnitude ||
           std::ranges::any_of(means, [&](const Interval& mean) {
             return mean.max_value - mean.min_value > kWrittenPrecision * magnitude;
           });
  }

  void add(const Frame& frame, const Patch& patch, const PatchCondition& condition, const PatchCondition* first) {
    type = condition.type;
    ++frame_count;
    const std::vector<double>& values = condition.values;
    const std::vector<double> mean = compute_patch_mean(patch, condition);
    const size_t component_count = mean.size();
    means.resize(component_count);
    for (size_t component = 0; component < component_count; ++component) means[component].extend(mean[component]);
    const Field* field = frame.find(FieldSpec{condition.field});
    double square_sum = 0;
    for (size_t entry = 0; entry < values.size(); ++entry) {
      const size_t component = entry % component_count;
      magnitude = std::max(magnitude, std::abs(values[entry]));
      square_sum += values[entry] * values[entry];
      is_uniform &= patch.faces.size() > 1 && values[entry] == values[component];
      differs_from_cells |=
          field != nullptr && std::cmp_equal(field->components, component_count) &&
          std::abs(values[entry] -
                   field->values[patch.faces[entry / component_count].node * component_count + component]) >
              kWrittenPrecision * std::abs(values[entry]);
    }
    mean_square.extend(square_sum / static_cast<double>(values.size()));
    is_steady &= first != nullptr && first->values == values;
  }
};

struct PatchSummaries {
  std::map<std::pair<std::string, std::string>, ConditionSummary> conditions;  ///< By patch name and field name.
  size_t frame_count = 0;
};

PatchSummaries summarise_patches(const DataSet& data) {
  PatchSummaries summaries;
  for (const RunInfo& run : data.runs()) {
    const size_t last = run.times.size() - 1;
    std::vector<Patch> first_patches;
    for (const size_t frame_index : std::set<size_t>{0, std::min<size_t>(1, last), last / 3, last / 2, last}) {
      const Frame frame = data.read_frame_with_all_fields(run, frame_index);
      if (frame_index == 0) first_patches = frame.patches;
      ++summaries.frame_count;
      for (size_t index = 0; index < frame.patches.size(); ++index) {
        const Patch& patch = frame.patches[index];
        for (const PatchCondition& condition : patch.conditions) {
          if (condition.values.empty()) continue;
          // The frames of a steady view are equal, so they do not show whether a value depends on the solution.
          const PatchCondition* first =
              data.is_steady_view() ? nullptr : first_patches[index].find_condition(condition.field);
          summaries.conditions[{patch.name, condition.field}].add(frame, patch, condition, first);
        }
      }
    }
  }
  return summaries;
}

}  // namespace

std::vector<FieldSpec> choose_patch_inputs(const ModelDefinition& model, const DataSet& data) {
  const PatchSummaries summaries = summarise_patches(data);
  std::map<std::pair<PatchInput::Kind, std::string>, FieldSpec> inputs;
  const auto add_input = [&](const PatchInput& input, const ConditionSummary& summary) {
    const FieldSpec spec = input.make_spec(static_cast<int>(summary.means.size()));
    inputs[{input.kind, spec.name}] = spec;
  };
  for (const auto& [names, summary] : summaries.conditions) {
    const auto& [patch, field] = names;
    if (summary.magnitude == 0 || !summary.is_prescribed()) continue;
    const bool is_in_all_frames = summary.frame_count == summaries.frame_count;
    const bool has_mean = summary.varies() && is_in_all_frames;
    if (has_mean) add_input({PatchInput::Kind::mean, field, patch}, summary);
    const bool is_model_field = std::ranges::count(model.fields, field, &FieldSpec::name) > 0;
    if (summary.type == ConditionType::unknown ? has_mean : is_model_field || summary.varies() || !is_in_all_frames)
      add_input({summary.type == ConditionType::neumann ? PatchInput::Kind::gradient : PatchInput::Kind::value, field},
                summary);
  }
  std::vector<FieldSpec> specs;
  specs.reserve(inputs.size());
  for (const auto& [key, spec] : inputs) specs.push_back(spec);
  return specs;
}

void add_inflow_input(ModelDefinition& model) {
  if (!model.config.features.patch_inputs) return;
  const auto fraction = std::ranges::find(model.fields, Role::volume_fraction, &FieldSpec::role);
  model.fields.insert(model.fields.end() - std::ssize(model.get_patch_means()),
                      PatchInput{PatchInput::Kind::inflow, fraction->name}.make_spec(1));
}

}  // namespace gnnengine
