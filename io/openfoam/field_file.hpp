// The volume fields of a time directory.
#pragma once

#include <map>

#include "io/openfoam/dictionary.hpp"
#include "io/openfoam/poly_mesh.hpp"

namespace gnnengine::openfoam {

/// Returns the value type, such as "vector", of each volume field in `time_directory`, by field name. Omits templates
/// and backups such as alpha.water.orig, and old-time levels such as U_0.
std::map<std::string, std::string> list_volume_fields(const std::filesystem::path& time_directory);

/// Returns the boundary condition of `patch` in the contents of a field file. Its name has priority over its groups,
/// and those over regular expressions. Throws if there is none.
Dictionary get_patch_dictionary(const Dictionary& field, const MeshPatch& patch);

/// The index in OpenFOAM's order (xx, xy, xz, yy, yz, zz) of each component of a symmetric tensor in VTK's order.
inline constexpr std::array<size_t, 6> kSymmetricTensorOrder{0, 3, 5, 1, 4, 2};

}  // namespace gnnengine::openfoam
