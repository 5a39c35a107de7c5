#include "io/dataset/import_settings.hpp"

namespace gnnengine {

Marker read_boundary(const TomlValue& value) {
  constexpr std::array<std::string_view, 4> kBoundaryNames{"inlet", "outlet", "wall", "far_field"};
  constexpr std::array kBoundaries{Marker::inlet, Marker::outlet, Marker::wall, Marker::far_field};
  return kBoundaries[value.as_choice_index(kBoundaryNames)];
}

std::string to_toml(const ImportOptions& import_options, const Boundaries& boundaries) {
  settings::TomlWriter writer;
  for_each_import_setting(import_options, std::ref(writer));
  for_each_boundary_setting(boundaries, std::ref(writer));
  return writer.to_string();
}

void parse_import_settings(std::string_view text, ImportOptions& import_options, Boundaries& boundaries) {
  const toml::table table = parse_toml(text, "config");
  const TomlValue root(table, "");
  const auto read_setting = [&](std::string_view table_name, std::string_view name, auto& value, auto rule) {
    if (root.has(table_name) && root[table_name].has(name)) settings::read(root[table_name][name], value, rule);
  };
  for_each_import_setting(import_options, read_setting);
  for_each_boundary_setting(boundaries, read_setting);
}

}  // namespace gnnengine
