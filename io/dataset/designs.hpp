// Reads values of a shape family's parameters from TOML and CSV files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/mesh/frame.hpp"

namespace gnnengine {

struct NamedDesign {
  std::string name;
  Design values;
  std::string source;  ///< The file and row that define the design, for messages.
};

/// Formats `design` as, e.g., "p1 = 0.1, w = 1.2".
std::string format_design(const Design& design);

/// Reads the top-level numbers of a TOML file, or those of its only table. A file named design.toml gives the design
/// the name of its directory.
NamedDesign read_design(const std::filesystem::path& file);

/// Reads one design per row of a CSV file with the columns `name` and `parameters`. Other columns may contain comments
/// and results. Throws if one contains a model input; `fixed_inputs` lists the model-specific input names.
std::vector<NamedDesign> read_designs(const std::filesystem::path& file, const std::vector<std::string>& parameters,
                                      const std::vector<std::string>& fixed_inputs = {});

}  // namespace gnnengine
