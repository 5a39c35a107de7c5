// A simulation's mesh and fields at one point in time.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/mesh/patch.hpp"

namespace gnnengine {

/// The meaning of a field. A frame has at most one field of each role up to `marker`. A `state` field is a model input
/// and is predicted, an `output` field is only predicted, and an `input` field is only a model input.
enum class Role : uint8_t {
  velocity,
  pressure,
  volume_fraction,
  interface_density,
  fluid_fraction,
  marker,
  state,
  output,
  input,
  none
};
inline constexpr std::array<std::string_view, 10> kRoleNames{
    "velocity", "pressure", "volume_fraction", "interface_density", "fluid_fraction", "marker", "state", "output",
    "input",    "none"};
/// The physical roles that a model predicts, in the order of its leading channels.
inline constexpr std::array kPhysicalStateRoles{Role::velocity, Role::pressure, Role::volume_fraction,
                                                Role::interface_density};
/// The roles that any number of fields may have, in the order of the model's remaining channels.
inline constexpr std::array kOtherRoles{Role::state, Role::output, Role::input};

inline std::string_view get_role_name(Role role) { return kRoleNames[static_cast<size_t>(role)]; }
inline bool is_unique(Role role) { return role <= Role::marker; }
inline bool is_predicted(Role role) {
  return role <= Role::interface_density || role == Role::state || role == Role::output;
}

enum class Marker : uint8_t { fluid, wall, inlet, outlet, solid, far_field };
inline constexpr std::array<std::string_view, 6> kMarkerNames{"fluid", "wall", "inlet", "outlet", "solid", "far_field"};
/// A cell on several boundary types gets the first matching marker of this list, or Marker::far_field if none matches.
inline constexpr std::array kBoundaryPrecedence{Marker::inlet, Marker::outlet, Marker::wall};

/// The threshold of the no-data sentinel: Basilisk writes 1e30 for undefined values.
inline constexpr float kNoData = 1e29F;

/// Returns the [min, max] range of valid values of `role` in the fluid. Interface advection schemes overshoot slightly.
inline std::array<float, 2> get_plausible_range(Role role) {
  if (role == Role::volume_fraction || role == Role::fluid_fraction) return {-0.1F, 1.1F};
  return {-kNoData, kNoData};
}

struct FieldSpec {
  std::string name;
  Role role = Role::none;
  int components = 1;
  /// In a model: the offset that is subtracted from each component before conversion to float32. Empty means all zero.
  std::vector<double> offsets = {};

  double get_offset(int component) const { return offsets.empty() ? 0 : offsets[component]; }

  friend bool operator==(const FieldSpec&, const FieldSpec&) = default;
};

struct Field : FieldSpec {
  std::vector<double> values;  ///< [node, component]
};

/// Returns the first field with `role`, or null.
const Field* find_role(std::span<const Field> fields, Role role);
/// Returns each node's fluid fraction: the fluid fraction field if present, otherwise 0 where the marker is solid and 1
/// elsewhere.
std::vector<float> compute_fluid_fractions(std::span<const Field> fields, size_t node_count);

struct Frame : Mesh {
  double time = 0;
  std::vector<Field> fields;
  std::vector<Patch> patches = {};  ///< Empty unless the nodes are the cells of an unstructured mesh.

  const Field* find(Role role) const { return find_role(fields, role); }
  /// Looks up the field by role if `spec.role` is unique, and otherwise by name.
  const Field* find(const FieldSpec& spec) const;
  std::vector<float> compute_fluid_fractions() const { return gnnengine::compute_fluid_fractions(fields, size()); }
  /// Returns the fields that form a model's channels, in channel order.
  std::vector<FieldSpec> get_state_fields() const;
  /// Throws if a field has the wrong shape, or if it has a role and a value in the fluid that is invalid for that role.
  void check() const;
  void require_predictable_field() const;
};

/// Returns the name of the swirl field, the third velocity component on a 2D mesh. Empty without a 2D velocity.
std::string get_swirl_name(std::span<const FieldSpec> fields);

int count_channels(std::span<const FieldSpec> fields);
/// Returns the index of the first channel of the field with `role`, or -1 if there is none.
int find_first_channel(std::span<const FieldSpec> fields, Role role);
/// Returns the field index of each channel.
std::vector<size_t> map_channels_to_fields(std::span<const FieldSpec> fields);
std::vector<FieldSpec> get_field_specs(std::span<const Field> fields);
std::string describe_fields(std::span<const FieldSpec> fields);

/// Named values that are constant over a run, such as the parameters of a shape family.
using Design = std::map<std::string, double>;

}  // namespace gnnengine
