// Reads and writes the patches and boundary conditions of a data set's run.
#pragma once

#include "core/mesh/patch.hpp"
#include "io/hdf5/hdf5.hpp"

namespace gnnengine {

/// Writes `patches`, if there are any, without their conditions.
void write_patches(const hdf5::Object& run_group, std::span<const Patch> patches, int dimensions);
/// Returns the run's patches without conditions, sorted by name, with the boundary faces of `mesh`.
std::vector<Patch> read_patches(const hdf5::Object& run_group, const Mesh& mesh);

/// Writes the conditions of `patches` to `group`. Those that are unchanged from `previous_patches` are links into the
/// group that `open_previous_group` returns.
void write_conditions(const hdf5::Object& group, std::span<const Patch> patches,
                      std::span<const Patch> previous_patches,
                      const std::function<hdf5::Object()>& open_previous_group);
/// Adds the conditions in `group` to `patches`, sorted by field.
void read_conditions(const hdf5::Object& group, std::span<Patch> patches);

}  // namespace gnnengine
