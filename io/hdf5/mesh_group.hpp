// Reads and writes meshes as HDF5 groups. Data sets and model files use the same layout.
#pragma once

#include "core/mesh/mesh_cache.hpp"
#include "io/hdf5/hdf5.hpp"

namespace gnnengine {

void write_domain(const hdf5::Object& group, const Domain& domain);
Domain read_domain(const hdf5::Object& group);
bool is_axisymmetric(const hdf5::Object& group);
bool is_surface_group(const hdf5::Object& group);

void write_cells(const hdf5::Object& group, const Domain& domain, const Cells& cells);
/// Returns the cells in file order, which need not be Morton order.
Cells read_cells(const hdf5::Object& group, const Domain& domain);

void write_mesh(const hdf5::Object& group, const Mesh& mesh);
/// The result is valid until the next use of `cache`.
const SortedMesh& read_unstructured(const hdf5::Object& group, bool axisymmetric, MeshCache& cache);

}  // namespace gnnengine
