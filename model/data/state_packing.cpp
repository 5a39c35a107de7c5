#include "model/data/state_packing.hpp"

#include <algorithm>
#include "model/data/patch_inputs.hpp"

namespace gnnengine {

namespace {

/// Returns the values of `spec` as [node, component], or an empty vector if the field is optional and absent.
/// The result refers to `frame` or to `storage`.
std::span<const double> find_field_values(const Frame& frame, const FieldSpec& spec, std::span<const FieldSpec> fields,
                                          std::vector<double>& storage) {
  if (const std::optional<PatchInput> input = PatchInput::parse(spec))
    return storage = compute_patch_input(frame, *input, spec.components, fields);
  const DerivedField* derived = find_derived_field(spec.role);
  const Field* field = derived != nullptr ? frame.find(derived->source_role) : frame.find(spec);
  if (field == nullptr && spec.name == get_swirl_name(fields)) {
    field = frame.find(FieldSpec{get_swirl_name(get_field_specs(frame.fields))});
    if (field == nullptr) return storage = std::vector<double>(frame.size());
  }
  if (field == nullptr && spec.role == Role::output) return {};
  if (field == nullptr) {
    throw Error("the frame has no {}{}, which the model requires as {}", get_role_name(spec.role),
                is_unique(spec.role) ? "" : " field", spec.name);
  }
  require(field->components == spec.components, "field '{}' has {} components, but the model expects {}", field->name,
          field->components, spec.components);
  if (derived == nullptr) return field->values;
  const std::vector<float> source(field->values.begin(), field->values.end());
  const std::vector<float> values =
      derived->compute(frame.domain, frame.cells, frame.compute_fluid_fractions(), source);
  return storage = {values.begin(), values.end()};
}

}  // namespace

std::vector<float> pack_state(const Frame& frame, std::span<const FieldSpec> required_fields) {
  const size_t channel_count = count_channels(required_fields);
  std::vector<float> values(frame.size() * channel_count);
  size_t first_channel = 0;
  for (const FieldSpec& spec : required_fields) {
    std::vector<double> storage;
    const std::span<const double> source_values = find_field_values(frame, spec, required_fields, storage);
    for (int component = 0; component < spec.components && !source_values.empty(); ++component) {
      const double offset = spec.get_offset(component);
      for (size_t node = 0; node < frame.size(); ++node)
        values[node * channel_count + first_channel + component] =
            static_cast<float>(source_values[node * spec.components + component] - offset);
    }
    first_channel += spec.components;
  }
  return values;
}

}  // namespace gnnengine
