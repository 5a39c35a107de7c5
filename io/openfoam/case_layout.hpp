// Recognises an OpenFOAM case, and lists its mesh and time directories.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gnnengine::openfoam {

struct TimeDirectory {
  std::string name;
  double time = 0;
  bool is_decomposed = false;
};

struct CaseLayout {
  std::filesystem::path directory;
  std::vector<std::filesystem::path> processor_directories = {};  ///< Sorted by rank.
  /// False if only the processor directories have the mesh of `times`.
  bool has_reconstructed_mesh = true;
  std::vector<TimeDirectory> times = {};  ///< Those with volume fields, sorted by time. Never empty.

  /// Returns the one directory of a reconstructed time, or one for each processor.
  std::vector<std::filesystem::path> list_paths(const TimeDirectory& time) const;
  /// Throws if no time directory has this name.
  const TimeDirectory& get_time_directory(const std::string& name) const;
};

inline std::filesystem::path get_mesh_directory(const std::filesystem::path& directory) {
  return directory / "constant" / "polyMesh";
}

/// Returns whether `directory` has an OpenFOAM mesh in any form, including those that scan_case refuses.
bool is_case_directory(const std::filesystem::path& directory);

/// Returns whether a subdirectory of a case with this name holds its mesh, its settings or its fields.
bool is_case_subdirectory(const std::string& name);

/// Of a time that is both reconstructed and decomposed, selects the form with more fields, or else the newer one.
/// Throws for a moving mesh, several regions, collated files, and a case without fields. Errors name the case.
CaseLayout scan_case(const std::filesystem::path& directory);

}  // namespace gnnengine::openfoam
