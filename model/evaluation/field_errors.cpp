#include "model/evaluation/field_errors.hpp"

#include <cmath>

namespace gnnengine {

std::vector<FieldDifference> compute_field_differences(const ModelDefinition& model, const FieldView& prediction,
                                                       const FieldView& target) {
  std::vector<double> offsets;
  for (const FieldSpec& field : model.fields) {
    for (int component = 0; component < field.components; ++component) offsets.push_back(field.get_offset(component));
  }
  const std::vector<FieldDifference> channels = compute_channel_differences(prediction, target, offsets);
  std::vector<FieldDifference> differences(model.fields.size());
  for (size_t channel = 0; const size_t field : map_channels_to_fields(model.fields)) {
    differences[field].by_volume += channels[channel].by_volume;
    differences[field].by_node += channels[channel++].by_node;
  }
  return differences;
}

const DifferenceSums& select_relative_error_sums(const ModelDefinition& model, const FieldDifference& difference) {
  return model.mesh_template.node_kind == NodeKind::tree ? difference.by_volume : difference.by_node;
}

std::optional<double> compute_relative_l2_error(const DifferenceSums& sums) {
  if (sums.weight > 0 && sums.squared_difference == 0) return 0;
  if (sums.squared_target == 0 && std::isfinite(sums.squared_difference)) return std::nullopt;
  return std::sqrt(sums.squared_difference / sums.squared_target);
}

std::string format_percentage(double fraction) {
  const double percentage = 100 * fraction;
  return percentage >= 100 && percentage < 1e6 ? fmt::format("{:.0f}%", percentage)
                                               : fmt::format("{:.3g}%", percentage);
}

}  // namespace gnnengine
