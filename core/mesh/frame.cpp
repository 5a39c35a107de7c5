#include "core/mesh/frame.hpp"

#include <algorithm>
#include <cmath>

namespace gnnengine {
namespace {

bool is_plausible(Role role, double value) {
  if (role == Role::marker) return value >= 0 && value < kMarkerNames.size() && value == std::floor(value);
  const auto [min_value, max_value] = get_plausible_range(role);
  return value >= min_value && value <= max_value;
}

void check_condition(const Frame& frame, const Patch& patch, const PatchCondition& condition) {
  const Field* field = frame.find(FieldSpec{condition.field});
  const size_t face_count = patch.faces.size();
  const size_t value_count = condition.values.size();
  const bool is_valueless = condition.type == ConditionType::slip || condition.type == ConditionType::computed;
  const size_t component_count = is_valueless       ? 0
                                 : field != nullptr ? field->components
                                                    : std::max<size_t>(value_count / face_count, 1);
  require(
      value_count == face_count * component_count || (value_count == 0 && condition.type != ConditionType::dirichlet),
      "the {} condition of field '{}' on patch '{}' has {} values, expected {} for each of {} faces",
      kConditionTypeNames[static_cast<size_t>(condition.type)], condition.field, patch.name, value_count,
      component_count, face_count);
  require(std::ranges::count(patch.conditions, condition.field, &PatchCondition::field) == 1,
          "patch '{}' has several conditions for field '{}'", patch.name, condition.field);
  if (field == nullptr || field->role == Role::none) return;
  for (const double value : condition.values)
    require(std::abs(value) < kNoData, "field '{}' is {:g} on patch '{}'", condition.field, value, patch.name);
}

void check_patch(const Frame& frame, const Patch& patch) {
  require(!patch.faces.empty(), "patch '{}' has no faces", patch.name);
  require(patch.type == PatchType::periodic ? std::ranges::count(frame.patches, patch.neighbour, &Patch::name) > 0
                                            : patch.neighbour.empty(),
          "patch '{}' has the neighbour '{}', but exactly the periodic patches have one, which must be a patch",
          patch.name, patch.neighbour);
  for (const PatchCondition& condition : patch.conditions) check_condition(frame, patch, condition);
}

}  // namespace

const Field* find_role(std::span<const Field> fields, Role role) {
  const auto found = std::ranges::find(fields, role, &Field::role);
  return found != fields.end() ? &*found : nullptr;
}

std::vector<float> compute_fluid_fractions(std::span<const Field> fields, size_t node_count) {
  std::vector<float> fractions(node_count, 1.0F);
  if (const Field* fluid = find_role(fields, Role::fluid_fraction)) {
    std::ranges::transform(fluid->values, fractions.begin(), [](double value) {
      return value < kNoData ? std::clamp(static_cast<float>(value), 0.0F, 1.0F) : 0.0F;
    });
  } else if (const Field* marker = find_role(fields, Role::marker)) {
    std::ranges::transform(marker->values, fractions.begin(),
                           [](double value) { return value == static_cast<double>(Marker::solid) ? 0.0F : 1.0F; });
  }
  return fractions;
}

const Field* Frame::find(const FieldSpec& spec) const {
  if (is_unique(spec.role)) return find(spec.role);
  const auto found = std::ranges::find(fields, spec.name, &Field::name);
  return found != fields.end() ? &*found : nullptr;
}

std::vector<FieldSpec> Frame::get_state_fields() const {
  std::vector<FieldSpec> specs = get_field_specs(fields);
  std::erase_if(specs, [](const FieldSpec& spec) {
    return spec.role == Role::interface_density || (!is_predicted(spec.role) && spec.role != Role::input);
  });
  std::ranges::sort(specs, {}, [](const FieldSpec& spec) { return std::tie(spec.role, spec.name); });
  return specs;
}

void Frame::require_predictable_field() const {
  require(std::ranges::any_of(fields, is_predicted, &Field::role),
          "none of its fields ({}) is recognised as a velocity, pressure or volume fraction; name them under [fields] "
          "in the "
          "config",
          describe_fields(get_field_specs(fields)));
}

void Frame::check() const {
  for (const Field& field : fields) {
    const int expected_components = field.role == Role::velocity ? domain.dimensions : 1;
    require(!is_unique(field.role) || field.components == expected_components,
            "field '{}' has {} components, but a {} has {}", field.name, field.components, get_role_name(field.role),
            expected_components);
    require(field.values.size() == size() * field.components, "field '{}' has {} values for {} nodes", field.name,
            field.values.size(), size());
  }
  const std::vector<float> fluid = compute_fluid_fractions();
  for (const Field& field : fields) {
    if (field.role == Role::none) continue;
    for (size_t index = 0; index < field.values.size(); ++index) {
      const double value = field.values[index];
      const size_t cell = index / field.components;
      const bool is_ignored = field.role == Role::fluid_fraction ? value >= kNoData : fluid[cell] == 0;
      if (is_ignored || is_plausible(field.role, value)) continue;
      const Point position = centre(cell);
      const std::string_view role_name = get_role_name(field.role);
      const bool may_be_misnamed = is_unique(field.role) && std::abs(value) < kNoData;
      throw Error(
          "field '{}' is {:g} at ({:g}), which is not a valid {}{}", field.name, value,
          fmt::join(std::span(position).first(domain.dimensions), ", "),
          is_unique(field.role) ? role_name : "value in the fluid",
          may_be_misnamed ? fmt::format("; if it is another quantity, set fields.{} = \"none\"", role_name) : "");
    }
  }
  for (const Patch& patch : patches) check_patch(*this, patch);
}

std::string get_swirl_name(std::span<const FieldSpec> fields) {
  const auto velocity = std::ranges::find(fields, Role::velocity, &FieldSpec::role);
  return velocity != fields.end() && velocity->components == 2 ? velocity->name + ".z" : "";
}

int count_channels(std::span<const FieldSpec> fields) {
  int count = 0;
  for (const FieldSpec& field : fields) count += field.components;
  return count;
}

int find_first_channel(std::span<const FieldSpec> fields, Role role) {
  const auto field = std::ranges::find(fields, role, &FieldSpec::role);
  return field != fields.end() ? count_channels({fields.begin(), field}) : -1;
}

std::vector<size_t> map_channels_to_fields(std::span<const FieldSpec> fields) {
  std::vector<size_t> field_indices;
  for (size_t index = 0; index < fields.size(); ++index)
    field_indices.insert(field_indices.end(), fields[index].components, index);
  return field_indices;
}

std::vector<FieldSpec> get_field_specs(std::span<const Field> fields) { return {fields.begin(), fields.end()}; }

std::string describe_fields(std::span<const FieldSpec> fields) {
  std::string text;
  for (const FieldSpec& field : fields) text += (text.empty() ? "" : ", ") + field.name;
  return text;
}

}  // namespace gnnengine
