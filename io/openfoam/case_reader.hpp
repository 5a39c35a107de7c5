// Reads the time directories of an OpenFOAM case.
#pragma once

#include <set>

#include "io/openfoam/case_mesh.hpp"

namespace gnnengine::openfoam {

/// Reads the mesh once for all frames. Errors name the file. Do not use a reader again after it has thrown.
class CaseReader {
 public:
  CaseReader(const std::filesystem::path& directory, const CellReader& read_cells);

  const std::filesystem::path& get_directory() const { return layout_.directory; }
  size_t get_cell_count() const { return mesh_.get_geometry().elements.size(); }
  /// Returns the fields of the time directory `name`, with the boundary conditions evaluated at `time`. On
  /// `sampled_patches`, a condition has the values that the solver has written, if there are any.
  FileMesh read_frame(const std::string& name, double time, std::span<const std::string> sampled_patches = {});

 private:
  CaseLayout layout_;
  CaseMesh mesh_;
  std::set<std::string> initial_names_;
};

/// Returns whether a boundary condition in a time directory of the case is a function of time.
bool has_time_dependent_conditions(const std::filesystem::path& case_directory,
                                   const std::filesystem::path& time_directory);

}  // namespace gnnengine::openfoam
