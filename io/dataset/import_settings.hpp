// The [fields], [markers], [import] and [boundaries] tables, which a data set stores with each run.
#pragma once

#include "core/mesh/mesh_template.hpp"
#include "io/dataset/field_roles.hpp"
#include "io/util/toml_settings.hpp"

namespace gnnengine {

inline constexpr std::array<std::string_view, 6> kSideNames{"left", "right", "bottom", "top", "back", "front"};

Marker read_boundary(const TomlValue& value);

namespace settings {
inline void read(const TomlValue& source, Marker& value, Choices /*names*/) { value = read_boundary(source); }
}  // namespace settings

template <class Options, class Visit>
void for_each_import_setting(Options& import_options, const Visit& visit) {
  for (size_t role = 0; role < import_options.names.size(); ++role) {
    if (static_cast<Role>(role) == Role::interface_density) continue;
    visit("fields", kRoleNames[role], import_options.names[role], settings::Any{});
  }
  for (size_t index = 0; index < kOtherRoles.size(); ++index)
    visit("fields", get_role_name(kOtherRoles[index]), import_options.other_names[index], settings::Any{});
  for (size_t index = 0; index < kMarkerNames.size(); ++index)
    visit("markers", kMarkerNames[index], import_options.markers[index], settings::Range{-1e7, 1e7});
  visit("import", "swap_xy", import_options.swap_xy, settings::Any{});
  visit("import", "swap_xz", import_options.swap_xz, settings::Any{});
  visit("import", "axisymmetric", import_options.axisymmetric, settings::Any{});
  visit("import", "unstructured", import_options.unstructured, settings::Any{});
  visit("import", "keep_3d", import_options.keep_3d, settings::Any{});
  visit("import", "skip_boundary_files", import_options.skip_boundary_files, settings::Any{});
  visit("import", "patches", import_options.patches, settings::Any{});
  visit("import", "surface", import_options.surface, settings::Any{});
  visit("import", "fluid_inside", import_options.fluid_inside, settings::Any{});
  visit("import", "frames", import_options.frames, settings::Any{});
}

template <class AnyBoundaries, class Visit>
void for_each_boundary_setting(AnyBoundaries& boundaries, const Visit& visit) {
  for (size_t side = 0; side < kSideNames.size(); ++side)
    visit("boundaries", kSideNames[side], boundaries[side], settings::Choices(kMarkerNames));
}

/// Writes every setting, including defaults, so that the text keeps its meaning when the defaults change.
std::string to_toml(const ImportOptions& import_options, const Boundaries& boundaries);
/// The inverse of to_toml. Settings that are absent from `text` keep their values.
void parse_import_settings(std::string_view text, ImportOptions& import_options, Boundaries& boundaries);

}  // namespace gnnengine
