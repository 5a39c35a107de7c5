// Stores a FileTransform as attributes of a run's group.
#pragma once

#include "core/mesh/mesh.hpp"
#include "io/hdf5/hdf5.hpp"

namespace gnnengine {

/// Omits the members that have their default values.
void write_file_transform(const hdf5::Object& group, const FileTransform& transform);
FileTransform read_file_transform(const hdf5::Object& group);

}  // namespace gnnengine
