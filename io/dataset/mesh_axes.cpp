#include "io/dataset/mesh_axes.hpp"

#include <algorithm>

#include "core/mesh/frame.hpp"

namespace gnnengine {
namespace {

/// The component index of each [row][column] of a tensor. VTK's symmetric order is xx, yy, zz, xy, yz, xz.
using TensorLayout = std::array<std::array<int, 3>, 3>;
constexpr TensorLayout kSymmetricLayout{{{0, 3, 5}, {3, 1, 4}, {5, 4, 2}}};
constexpr TensorLayout kFullLayout{{{0, 1, 2}, {3, 4, 5}, {6, 7, 8}}};

void rotate_tensor(const FileTransform& transform, const TensorLayout& layout, std::span<double> values) {
  std::array<Point, 3> rows{};
  for (int row = 0; row < 3; ++row)
    rows[row] = to_mesh_vector(transform, {values[layout[row][0]], values[layout[row][1]], values[layout[row][2]]});
  for (int column = 0; column < 3; ++column) {
    const Point rotated = to_mesh_vector(transform, {rows[0][column], rows[1][column], rows[2][column]});
    for (int row = 0; row < 3; ++row) values[layout[row][column]] = rotated[row];
  }
}

void rotate_rows(const FileTransform& transform, size_t component_count, std::span<double> values) {
  if (component_count != 3 && component_count != 6 && component_count != 9) return;
  const bool is_rotated = transform.axes != FileTransform{}.axes;
  for (size_t offset = 0; is_rotated && offset + component_count <= values.size(); offset += component_count) {
    const std::span<double> row = values.subspan(offset, component_count);
    if (component_count == 3) {
      std::ranges::copy(to_mesh_vector(transform, {row[0], row[1], row[2]}), row.begin());
    } else {
      rotate_tensor(transform, component_count == 6 ? kSymmetricLayout : kFullLayout, row);
    }
  }
}

void clear_negligible_third_component(std::span<double> vectors) {
  // Text files commonly have 6 significant digits, in the values and in the points that define the axes.
  constexpr double kRelativeRoundingError = 3e-5;
  double max_magnitude = 0;
  for (const double value : vectors) {
    if (std::abs(value) < kNoData) max_magnitude = std::max(max_magnitude, std::abs(value));
  }
  for (size_t index = 2; index < vectors.size(); index += 3) {
    if (!(std::abs(vectors[index]) <= kRelativeRoundingError * max_magnitude)) return;
  }
  for (size_t index = 2; index < vectors.size(); index += 3) vectors[index] = 0;
}

}  // namespace

Point to_mesh_vector(const FileTransform& transform, const Point& vector) {
  return {dot(transform.axes[0], vector), dot(transform.axes[1], vector), dot(transform.axes[2], vector)};
}

Point to_mesh_point(const FileTransform& transform, const Point& point) {
  return to_mesh_vector(transform, point - transform.origin);
}

void rotate_to_mesh_axes(const FileTransform& transform, size_t component_count, std::span<double> values) {
  rotate_rows(transform, component_count, values);
  if (component_count == 3) clear_negligible_third_component(values);
}

void rotate_to_file_axes(const FileTransform& transform, size_t component_count, std::span<double> values) {
  const FileTransform inverse{{to_mesh_vector(transform, {1, 0, 0}), to_mesh_vector(transform, {0, 1, 0}),
                               to_mesh_vector(transform, {0, 0, 1})}};
  rotate_rows(inverse, component_count, values);
}

}  // namespace gnnengine
