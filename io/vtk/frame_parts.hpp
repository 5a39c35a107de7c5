// Combines the files of one frame, which hold different regions or different fields.
#pragma once

#include "io/dataset/file_mesh.hpp"

namespace gnnengine::vtk {

/// Returns the reason why `part` does not add fields to `mesh`, or an empty string if it does: it has the same
/// elements and time, a field that `mesh` lacks, and the same values in the other fields.
std::string describe_field_conflict(const FileMesh& mesh, const FileMesh& part);

/// Adds the fields of `part` that `mesh` lacks. Requires that describe_field_conflict returns an empty string.
void merge_fields(FileMesh& mesh, FileMesh part);

/// Appends `earlier`, a file that was listed before `mesh` for the same time, unless `mesh` replaces it.
void merge_earlier_part(FileMesh& mesh, const FileMesh& earlier);

}  // namespace gnnengine::vtk
