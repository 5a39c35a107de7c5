// The [geometry] table of a config.
#pragma once

#include "io/dataset/import_settings.hpp"
#include "model/spec/config.hpp"

namespace gnnengine {

inline constexpr std::array<std::string_view, 6> kShapeFamilyKeys{"domain",     "parameters", "walls",
                                                                  "boundaries", "inflow",     "initial"};

/// `import_options` lists the additional fields that may have formulas.
ShapeFamily read_shape_family(const TomlValue& table, const ImportOptions& import_options);
toml::table to_toml_table(const ShapeFamily& family);

}  // namespace gnnengine
