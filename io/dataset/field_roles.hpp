// Options for interpreting solver output, and the assignment of roles to its fields.
#pragma once

#include "core/mesh/frame.hpp"

namespace gnnengine {

/// The [fields], [markers] and [import] tables of a config.
struct ImportOptions {
  /// The field name of each unique role. An empty name selects the default names, and "none" disables the role.
  std::array<std::string, static_cast<size_t>(Role::marker) + 1> names;
  std::array<std::vector<std::string>, kOtherRoles.size()> other_names = {};
  /// The file's values for each marker. All are empty if the file uses the engine's marker values.
  std::array<std::vector<int>, kMarkerNames.size()> markers = {};
  bool swap_xy = false;
  bool swap_xz = false;
  bool axisymmetric = false;
  bool unstructured = false;
  bool keep_3d = false;              ///< Whether a mesh that is one cell thick stays 3D.
  bool skip_boundary_files = false;  ///< Whether patches of type `unknown` are omitted.
  std::string frames = {};
  std::vector<std::string> patches = {};  ///< If not empty, the mesh is the surface of these patches.
  bool surface = false;                   ///< Whether planar polygons are a surface in 3D, too.
  bool fluid_inside = false;              ///< Whether a surface encloses its fluid.

  // The remaining members are not config keys.
  bool names_are_hints = false;  ///< Whether a named field may be missing.
  /// If not `tree`, the nodes of an unstructured mesh, whatever its fields.
  NodeKind node_kind = NodeKind::tree;
  bool allows_missing_fields = false;
  /// If positive, a surface with an edge of more than twice this length loses its fields, and is subdivided to it.
  double max_edge_length = 0;
};

/// OpenFOAM's name of the stress that a wall exerts on the fluid.
inline constexpr std::string_view kWallShearStressName = "wallShearStress";

/// Replaces the characters that are invalid in HDF5 paths or XML by underscores.
std::string sanitise_name(std::string name);

/// If `name` is the static pressure p, which an import makes an output beside p_rgh, makes it the pressure instead.
template <class Fields>
void select_static_pressure(Fields& fields, const std::string& name) {
  const auto reduced_pressure = std::ranges::find(fields, "p_rgh", &FieldSpec::name);
  const auto static_pressure = std::ranges::find(fields, name, &FieldSpec::name);
  if (name != "p" || reduced_pressure == fields.end() || static_pressure == fields.end() ||
      reduced_pressure->role != Role::pressure || static_pressure->role != Role::output)
    return;
  reduced_pressure->role = Role::none;
  static_pressure->role = Role::pressure;
}

/// Assigns roles to the fields without one by case-insensitive name, if their values fit, and throws if a default name
/// is ambiguous. Merges velocity components that are stored as scalars. In 2D, calls extract_swirl_component.
void assign_roles(std::vector<Field>& fields, int dimensions, const ImportOptions& import_options);

/// Calls assign_roles on the fields of a solver's file. A role that its reader has preset applies only to a field that
/// gets no other, and only if `import_options` lists no state fields.
void assign_file_roles(std::vector<Field>& fields, int dimensions, const ImportOptions& import_options);

/// Removes the role `state` from all fields if `import_options` lists state fields, so that assign_roles gives it only
/// to those. The list ["none"] has no fields.
void discard_preset_roles(std::span<Field> fields, const ImportOptions& import_options);

/// Moves the third velocity component into a field `<velocity>.z`, unless it is zero in the fluid.
void extract_swirl_component(std::vector<Field>& fields, const ImportOptions& import_options);

/// Reduces `vectors`, with layout [row, 3], to [row, 2], and returns the third column.
std::vector<double> extract_third_component(std::vector<double>& vectors);

/// Throws if `fields` lacks a field that `import_options` names, or has no marker field despite a [markers] table.
void require_named_fields(std::span<const Field> fields, const ImportOptions& import_options);

/// Returns whether a run's first frame may have `first_fields` if its other frames have `later_fields`. It may lack any
/// field except the fluid fraction and the marker.
bool are_initial_fields(std::span<const FieldSpec> first_fields, std::span<const FieldSpec> later_fields);

/// Maps the file's marker values to the values of Marker.
void translate_markers(std::vector<Field>& fields, const ImportOptions& import_options);

}  // namespace gnnengine
