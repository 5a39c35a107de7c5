#pragma once

#include "io/dataset/file_mesh.hpp"

namespace gnnengine {

/// Returns the faces of the patches that `import_options.patches` names, with the fields' values on them and without
/// roles. A face without a value of its own has that of its cell. A velocity is omitted if no patch computes it, as on
/// a no-slip wall. Throws if `import_options.fluid_inside` contradicts the side on which the cells are.
FileMesh extract_patch_surface(const Frame& frame, const ImportOptions& import_options);

}  // namespace gnnengine
