// Conversion of points, vectors and tensors from the coordinates of a file to those of its mesh.
#pragma once

#include "core/mesh/mesh.hpp"

namespace gnnengine {

Point to_mesh_vector(const FileTransform& transform, const Point& vector);
Point to_mesh_point(const FileTransform& transform, const Point& point);

/// Rotates `values`, with layout [row, component], if `component_count` is that of a vector (3), a symmetric tensor (6)
/// or a full tensor (9). Sets the third component of vectors to zero if it is only a rounding error in all rows.
void rotate_to_mesh_axes(const FileTransform& transform, size_t component_count, std::span<double> values);
/// The inverse rotation of rotate_to_mesh_axes.
void rotate_to_file_axes(const FileTransform& transform, size_t component_count, std::span<double> values);

}  // namespace gnnengine
