// Preprocessing for ASCII legacy files with numbers that C programs write but VTK cannot parse.
#pragma once

#include <string>
#include <string_view>

#include "io/dataset/file_mesh.hpp"

namespace gnnengine::vtk {

bool is_ascii(std::string_view contents);

/// Removes a byte-order mark, replaces decimal commas by points, and replaces nan and inf by a sentinel value.
/// Returns whether `contents` changed.
bool sanitise_legacy_text(std::string& contents);

/// Replaces the sentinel value of `sanitise_legacy_text` by NaN in all fields.
void restore_nans(FileMesh& mesh);

}  // namespace gnnengine::vtk
