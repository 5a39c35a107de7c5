#include "io/dataset/field_roles.hpp"

#include <algorithm>
#include <regex>

#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

using Fields = std::vector<Field>;

std::vector<std::string> get_default_names(Role role) {
  switch (role) {
    case Role::velocity:
      return {"u", "velocity", "vect-u.x", "u.x", "vel"};
    case Role::pressure:
      return {"p_rgh", "p", "pressure"};
    case Role::volume_fraction:
      return {"f", "volume_fraction", "vof", "alpha.water"};
    case Role::interface_density:
      return {};
    case Role::fluid_fraction:
      return {"cs", "fluid_fraction"};
    default:
      return {"marker"};
  }
}

/// Returns whether `name` is "none", which disables a role even if a field has one of its default names.
bool is_disabled(const std::string& name) { return name == get_role_name(Role::none); }

void sanitise_field_names(Fields& fields) {
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    field->name = sanitise_name(field->name);
    while (std::ranges::find(fields, field->name, &Field::name) < field) field->name += '_';
  }
}

template <class Range>
auto find_field_by_name(Range& fields, const std::string& name) {
  const auto exact_match = std::ranges::find(fields, sanitise_name(name), &Field::name);
  if (exact_match != fields.end()) return exact_match;
  return std::ranges::find(fields, to_lower_case(sanitise_name(name)),
                           [](const Field& field) { return to_lower_case(field.name); });
}

/// Merges the scalar fields NAME.x, NAME_x or NAMEx (likewise for y and z), or u, v and w, into a vector field of
/// `min_count` to `max_count` components.
void join_components(Fields& fields, int min_count, int max_count, const std::string& name) {
  const auto existing = find_field_by_name(fields, name);
  if (existing != fields.end() && (existing->components > 1 || existing->role != Role::none)) return;
  for (const std::string_view separator : {".", "_", "", "uvw"}) {
    if (separator == "uvw" && to_lower_case(name) != "u") return;
    std::vector<Fields::iterator> scalar_fields;
    for (int axis = 0; axis < max_count; ++axis) {
      const auto scalar_field =
          find_field_by_name(fields, separator == "uvw" ? std::string(1, separator[axis])
                                                        : fmt::format("{}{}{}", name, separator, "xyz"[axis]));
      if (scalar_field == fields.end() || scalar_field->components != 1 || scalar_field->role != Role::none) break;
      scalar_fields.push_back(scalar_field);
    }
    if (std::ssize(scalar_fields) < min_count || (existing != fields.end() && scalar_fields[0] != existing)) continue;
    Field vector_field{{name, Role::none, static_cast<int>(scalar_fields.size())}, {}};
    for (size_t node = 0; node < scalar_fields[0]->values.size(); ++node) {
      for (const auto scalar_field : scalar_fields) vector_field.values.push_back(scalar_field->values[node]);
    }
    std::ranges::sort(scalar_fields, std::greater{});
    for (const auto scalar_field : scalar_fields) fields.erase(scalar_field);
    fields.push_back(std::move(vector_field));
    return;
  }
}

void assign_role(Fields& fields, int dimensions, Role role, const std::string& name) {
  if (is_unique(role) && find_role(fields, role) != nullptr) return;
  if (role == Role::velocity || (!is_unique(role) && find_field_by_name(fields, name) == fields.end())) {
    role == Role::velocity ? join_components(fields, 2, 3, name)
                           : join_components(fields, dimensions, dimensions, name);
  }
  const auto field = find_field_by_name(fields, name);
  if (field != fields.end() && (!is_unique(role) || field->role == Role::none)) field->role = role;
}

bool is_short_name(const std::string& name) { return name.size() <= 2; }

/// Returns the maximum of the values that are neither NaN nor the no-data sentinel.
double get_max_value(const Field& field) {
  double max_value = -HUGE_VAL;
  for (const double value : field.values) max_value = value < kNoData ? std::max(max_value, value) : max_value;
  return max_value;
}

/// Returns whether the letter case of `name`, which is not lower case, matches that of the file's other short names: CS
/// or F together with U or P.
bool has_consistent_case(const Fields& fields, const std::string& name) {
  const auto has_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find_first_of(fields, names, {}, &Field::name) != fields.end();
  };
  return std::ranges::none_of(name, [](char character) { return character >= 'a' && character <= 'z'; }) &&
         (has_any({"U", "P"}) || !has_any({"u", "p"}));
}

/// The names f and cs also denote other quantities, such as a force F or a Smagorinsky coefficient Cs. Returns whether
/// `field` is the fraction `role`. Throws if its letter case and its value range give conflicting answers.
bool is_fraction(const Fields& fields, const Field& field, Role role) {
  const bool is_exact = field.name == to_lower_case(field.name);
  const double max_value = get_max_value(field);
  const bool exceeds_range = max_value > get_plausible_range(role)[1];
  // Every flow has at least one node that is entirely fluid.
  const bool lacks_fluid = role == Role::fluid_fraction && max_value < 0.99;
  const bool has_expected_case = is_exact || has_consistent_case(fields, field.name);
  if (!is_exact && (lacks_fluid || (exceeds_range && !has_expected_case))) return false;
  require(has_expected_case && !lacks_fluid,
          "field '{0}' is ambiguous as the {1}, because {2}; set fields.{1} = \"{0}\" to use it, or fields.{1} = "
          "\"none\"",
          field.name, get_role_name(role),
          lacks_fluid ? fmt::format("its maximum is {:g} and not 1", max_value) : "its letter case is unusual");
  return true;
}

/// Returns whether `predicate` holds for most of the values that are neither NaN nor the no-data sentinel.
template <class Predicate>
bool holds_for_most_values(const Field& field, const Predicate& predicate) {
  int64_t balance = 0;
  for (const double value : field.values) {
    if (std::abs(value) < kNoData) balance += predicate(value) ? 1 : -1;
  }
  return balance > 0;
}

/// Returns whether `field`, which has the default name `name`, is the quantity of `role`. A field with few invalid
/// values is, so that Frame::check rejects it as damaged.
bool fits_role(const Fields& fields, const Field& field, const std::string& name, Role role) {
  if (role == Role::velocity) return field.components == 2 || field.components == 3 || name.ends_with(".x");
  if (field.components != 1) return false;
  if (role == Role::marker)
    return !holds_for_most_values(field, [](double value) { return value != std::floor(value); });
  if (role == Role::pressure || !is_short_name(name)) return true;
  const std::array<float, 2> range = get_plausible_range(role);
  return !holds_for_most_values(field, [&](double value) { return value < range[0] || value > range[1]; }) &&
         is_fraction(fields, field, role);
}

/// Returns the name of the field alpha.<phase> that is the volume fraction, or an empty string. Of two complementary
/// phases, a gas comes last, and otherwise the names decide.
std::string find_phase_fraction(const Fields& fields) {
  // Backups, old time levels and time averages have a suffix.
  static const std::regex kPhaseFraction(R"(alpha\.(?!.*(_0|mean)$)[^.]+)");
  static const std::regex kGasFraction(R"(alpha\.(air|gas|vapou?r|steam))");
  std::vector<const Field*> phases;
  for (const Field& field : fields) {
    if (field.role == Role::none && field.components == 1 && field.name.size() < 100 &&
        std::regex_match(to_lower_case(field.name), kPhaseFraction))
      phases.push_back(&field);
  }
  const auto is_complement = [](double a, double b) { return !(std::abs(a + b - 1) > 0.01); };
  if (phases.empty() || phases.size() > 2 ||
      (phases.size() == 2 && !std::ranges::equal(phases[0]->values, phases[1]->values, is_complement)))
    return {};
  return std::ranges::min(phases, {},
                          [](const Field* field) {
                            return std::pair(std::regex_match(to_lower_case(field->name), kGasFraction), field->name);
                          })
      ->name;
}

/// Assigns `role` to a field with one of its default names. An exact match has the highest priority, and a short name
/// in another letter case the lowest. `hint` is empty, or the name that a model has for the role.
void infer_role(Fields& fields, Role role, const std::string& hint) {
  std::vector<std::string> names = get_default_names(role);
  // Neither p_rgh and p, nor the fractions of two phases, can replace each other.
  std::erase_if(names,
                [&](const std::string& name) { return !hint.empty() && (name == "p_rgh") != (hint == "p_rgh"); });
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    const auto field = find_field_by_name(fields, name);
    return field == fields.end() || field->name == name ? 0 : is_short_name(name) ? 2 : 1;
  });
  if (role == Role::volume_fraction && hint.empty()) names.push_back(find_phase_fraction(fields));
  for (const std::string& name : names) {
    if (name.empty() || find_role(fields, role) != nullptr) return;
    if (role == Role::velocity) join_components(fields, 2, 3, name);
    const auto field = find_field_by_name(fields, name);
    if (field == fields.end() || field->role != Role::none || !fits_role(fields, *field, name, role)) continue;
    field->role = role;
    // The solver derives the static pressure from p_rgh.
    const auto static_pressure = name == "p_rgh" ? find_field_by_name(fields, "p") : fields.end();
    if (static_pressure != fields.end() && static_pressure->role == Role::none) static_pressure->role = Role::output;
  }
}

bool has_marker_table(const ImportOptions& import_options) {
  return !std::ranges::all_of(import_options.markers, &std::vector<int>::empty);
}

/// Calls visit(role, name) for each field name that is set in `import_options`.
template <class Visit>
void for_each_configured_name(const ImportOptions& import_options, const Visit& visit) {
  for (size_t index = 0; index < kOtherRoles.size(); ++index) {
    for (const std::string& name : import_options.other_names[index]) {
      if (!is_disabled(name)) visit(kOtherRoles[index], name);
    }
  }
  for (size_t index = 0; index < import_options.names.size(); ++index) {
    const std::string& name = import_options.names[index];
    if (!name.empty() && !is_disabled(name)) visit(static_cast<Role>(index), name);
  }
}

}  // namespace

std::string sanitise_name(std::string name) {
  const auto is_invalid = [](unsigned char character) {
    return character < ' ' || std::string_view("/<>&\"").find(static_cast<char>(character)) != std::string_view::npos;
  };
  std::ranges::replace_if(name, is_invalid, '_');
  return name.empty() || name == "." ? name + '_' : name;
}

void assign_roles(Fields& fields, int dimensions, const ImportOptions& import_options) {
  sanitise_field_names(fields);
  // Configured names are assigned first, because one of them may be a default name of another role.
  for_each_configured_name(import_options, [&](Role role, const std::string& name) {
    // A hint such as cs does not confirm a field named Cs.
    const bool is_unconfirmed = import_options.names_are_hints && is_unique(role) && role != Role::velocity &&
                                std::ranges::count(get_default_names(role), to_lower_case(name)) > 0 &&
                                std::ranges::count(fields, name, &Field::name) == 0;
    if (!name.empty() && !is_unconfirmed) assign_role(fields, dimensions, role, name);
  });
  for (size_t index = 0; index < import_options.names.size(); ++index) {
    const std::string& name = import_options.names[index];
    if (name.empty() || (import_options.names_are_hints && !is_disabled(name))) {
      infer_role(fields, static_cast<Role>(index), name);
    }
  }
  sanitise_field_names(fields);
  if (dimensions == 2) extract_swirl_component(fields, import_options);
}

void assign_file_roles(Fields& fields, int dimensions, const ImportOptions& import_options) {
  sanitise_field_names(fields);
  std::vector<FieldSpec> presets;
  for (Field& field : fields) {
    if (field.role == Role::none) continue;
    presets.push_back(field);
    // The preset of a field such as the f of a turbulence model prevents its inference as a fraction.
    const std::string name = to_lower_case(field.name);
    const bool is_named = std::ranges::count(import_options.names, name, to_lower_case) > 0;
    if (is_named || (name != "f" && name != "cs")) field.role = Role::none;
  }
  assign_roles(fields, dimensions, import_options);
  const std::vector<std::string>& state_names = import_options.other_names[0];
  for (const FieldSpec& preset : presets) {
    const auto field = std::ranges::find(fields, preset.name, &Field::name);
    if (field == fields.end() || (field->role != Role::none && field->role != preset.role)) continue;
    const bool is_listed = std::ranges::count(state_names, to_lower_case(preset.name), to_lower_case) > 0;
    field->role = state_names.empty() || is_listed ? preset.role : Role::none;
  }
}

void discard_preset_roles(std::span<Field> fields, const ImportOptions& import_options) {
  for (Field& field : fields) {
    if (field.role == Role::state && !import_options.other_names[0].empty()) field.role = Role::none;
  }
}

void extract_swirl_component(Fields& fields, const ImportOptions& import_options) {
  const auto velocity = std::ranges::find(fields, Role::velocity, &Field::role);
  if (velocity == fields.end() || velocity->components != 3) return;
  const Field* fluid = find_role(fields, Role::fluid_fraction);
  Field swirl{{velocity->name + ".z", Role::none, 1}, extract_third_component(velocity->values)};
  velocity->components = 2;
  bool is_needed = false;
  for (size_t node = 0; node < swirl.values.size(); ++node) {
    const bool has_data =
        std::abs(velocity->values[2 * node]) < kNoData && (fluid == nullptr || fluid->values[node] > 0);
    is_needed |= has_data && swirl.values[node] != 0;
  }
  for (size_t index = 0; index < kOtherRoles.size() && !import_options.names_are_hints; ++index) {
    for (const std::string& name : import_options.other_names[index]) {
      if (to_lower_case(name) == to_lower_case(swirl.name)) swirl.role = kOtherRoles[index];
    }
  }
  // A file may store the component both in the vector and as a scalar.
  const bool is_stored = std::ranges::any_of(
      fields, [&](const Field& field) { return field.name == swirl.name && field.values == swirl.values; });
  if (!is_stored && (is_needed || swirl.role != Role::none)) fields.push_back(std::move(swirl));
  sanitise_field_names(fields);
}

std::vector<double> extract_third_component(std::vector<double>& vectors) {
  std::vector<double> third_components(vectors.size() / 3);
  for (size_t row = 0; row < third_components.size(); ++row) {
    third_components[row] = vectors[3 * row + 2];
    for (size_t axis = 0; axis < 2; ++axis) vectors[2 * row + axis] = vectors[3 * row + axis];
  }
  vectors.resize(2 * third_components.size());
  return third_components;
}

void require_named_fields(std::span<const Field> fields, const ImportOptions& import_options) {
  if (import_options.names_are_hints) return;
  require(!has_marker_table(import_options) || find_role(fields, Role::marker) != nullptr,
          "the config has [markers], but no field is the marker; set fields.marker to one of: {}",
          describe_fields(get_field_specs(fields)));
  for_each_configured_name(import_options, [&](Role role, const std::string& name) {
    const auto field = find_field_by_name(fields, name);
    require(field != fields.end(), "no field '{}' for the {}; its fields are: {}", name, get_role_name(role),
            describe_fields(get_field_specs(fields)));
    require(field->role == role, "field '{}' cannot be both {} and {}", name, get_role_name(field->role),
            get_role_name(role));
  });
}

bool are_initial_fields(std::span<const FieldSpec> first_fields, std::span<const FieldSpec> later_fields) {
  return std::ranges::all_of(first_fields,
                             [&](const FieldSpec& field) { return std::ranges::count(later_fields, field) > 0; }) &&
         std::ranges::all_of(later_fields, [&](const FieldSpec& field) {
           return (field.role != Role::fluid_fraction && field.role != Role::marker) ||
                  std::ranges::count(first_fields, field) > 0;
         });
}

void translate_markers(Fields& fields, const ImportOptions& import_options) {
  const auto field = std::ranges::find(fields, Role::marker, &Field::role);
  if (field == fields.end() || !has_marker_table(import_options)) return;
  for (double& value : field->values) {
    const auto match = std::ranges::find_if(import_options.markers, [&](const std::vector<int>& values) {
      return std::ranges::any_of(values, [&](int file_value) { return file_value == value; });
    });
    require(match != import_options.markers.end() || value == 0,
            "field '{}' has the value {}, which [markers] does not list", field->name, value);
    value = match != import_options.markers.end() ? static_cast<double>(match - import_options.markers.begin()) : 0;
  }
}

}  // namespace gnnengine
