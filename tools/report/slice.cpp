#include "tools/report/slice.hpp"

#include <algorithm>
#include <cmath>

#include <optional>
#include "core/mesh/tree_detection.hpp"

namespace gnnengine {
namespace {

/// Calls visit(pixel_index, point) for each pixel whose centre lies in `box`.
template <class Visitor>
void for_each_pixel(const Slice& slice, const Domain& domain, const Box& box, const Visitor& visit) {
  std::array<double, 2> pixel_sizes{};
  std::array<int, 2> begin{};
  std::array<int, 2> end{};
  for (size_t direction = 0; direction < 2; ++direction) {
    const int axis = slice.axes[direction];
    pixel_sizes[direction] = (domain.upper[axis] - domain.lower[axis]) / slice.pixel_counts[direction];
    const auto find_first_pixel = [&](double coordinate) {
      const double index = std::ceil((coordinate - domain.lower[axis]) / pixel_sizes[direction] - 0.5);
      return static_cast<int>(std::clamp<double>(index, 0, slice.pixel_counts[direction]));
    };
    begin[direction] = find_first_pixel(box.lower[axis]);
    end[direction] = find_first_pixel(box.upper[axis]);
  }
  Point point{};
  point[slice.get_normal_axis()] = slice.position;
  for (int row = begin[1]; row < end[1]; ++row) {
    point[slice.axes[1]] = domain.lower[slice.axes[1]] + (row + 0.5) * pixel_sizes[1];
    for (int col = begin[0]; col < end[0]; ++col) {
      point[slice.axes[0]] = domain.lower[slice.axes[0]] + (col + 0.5) * pixel_sizes[0];
      visit((slice.pixel_counts[1] - 1 - row) * slice.pixel_counts[0] + col, point);
    }
  }
}

/// Returns whether the projection of `face` onto the plane of `slice` contains `point`, by the even-odd rule.
bool covers_point(const Slice& slice, const Elements& elements, Face face, const Point& point) {
  const auto [x, y] = slice.axes;
  bool is_inside = false;
  for (size_t index = 0; index < face.size(); ++index) {
    const Point first = elements.points[face[index]] - point;
    const Point second = elements.points[face[(index + 1) % face.size()]] - point;
    if ((first[y] > 0) != (second[y] > 0) && first[x] > first[y] * (second[x] - first[x]) / (second[y] - first[y]))
      is_inside = !is_inside;
  }
  return is_inside;
}

/// Returns the node of each pixel, or Unstructured::kNoNode outside the mesh.
std::vector<int> find_pixel_nodes(const Slice& slice, const Mesh& mesh) {
  const Domain& domain = mesh.domain;
  std::vector<int> nodes(slice.pixel_counts[0] * slice.pixel_counts[1], Unstructured::kNoNode);
  const auto intersects_slice = [&, axis = slice.get_normal_axis()](const Box& box) {
    return domain.dimensions == 2 || (box.lower[axis] <= slice.position && slice.position <= box.upper[axis]);
  };
  if (!mesh.unstructured) {
    for (int node = 0; node < std::ssize(mesh.cells); ++node) {
      const Point corner = domain.corner(mesh.cells[node]);
      const Box box{corner, corner + domain.size(mesh.cells[node]) * Point{1, 1, 1}};
      if (intersects_slice(box))
        for_each_pixel(slice, domain, box, [&](int pixel_index, const Point& /*point*/) { nodes[pixel_index] = node; });
    }
    return nodes;
  }
  const Elements& elements = mesh.unstructured->elements;
  std::vector<double> depths(elements.is_surface ? nodes.size() : 0, HUGE_VAL);
  for (size_t cell = 0; cell < elements.size(); ++cell) {
    const Box box = compute_bounding_box(elements, elements.corners[cell]);
    if (!intersects_slice(box) && !elements.is_surface) continue;
    const auto element = elements.is_surface ? std::nullopt : std::optional<Element>(std::in_place, elements, cell);
    const double depth = box.lower[slice.get_normal_axis()] + box.upper[slice.get_normal_axis()];
    for_each_pixel(slice, domain, box, [&](int pixel_index, Point point) {
      const bool is_visible =
          element ? nodes[pixel_index] == Unstructured::kNoNode && element->contains(point)
                  : depth < depths[pixel_index] && covers_point(slice, elements, elements.corners[cell], point);
      if (!is_visible) return;
      if (!element) {
        depths[pixel_index] = depth;
        point[slice.get_normal_axis()] = depth / 2;
      }
      const auto compute_squared_distance = [&](int corner) {
        return dot(elements.points[corner] - point, elements.points[corner] - point);
      };
      nodes[pixel_index] = mesh.node_kind() == NodeKind::cells
                               ? static_cast<int>(cell)
                               : std::ranges::min(elements.corners[cell], {}, compute_squared_distance);
    });
  }
  return nodes;
}

}  // namespace

std::vector<Slice> make_slices(const Domain& domain, size_t pixel_count) {
  constexpr double kMinAspectRatio = 0.2;
  constexpr double kMaxAspectRatio = 10;
  // Slightly offset from the midpoint, which may be the boundary between two cell layers.
  constexpr double kRelativePosition = 0.50001;
  std::vector<Slice> slices{{.axes = {0, 1}}, {.axes = {0, 2}}, {.axes = {1, 2}}};
  if (domain.dimensions == 2) slices.resize(1);
  const Point extent = domain.upper - domain.lower;
  const double area = static_cast<double>(pixel_count) / static_cast<double>(slices.size());
  for (Slice& slice : slices) {
    const double aspect_ratio =
        std::clamp(extent[slice.axes[0]] / extent[slice.axes[1]], kMinAspectRatio, kMaxAspectRatio);
    slice.pixel_counts = {static_cast<int>(std::ceil(std::sqrt(area * aspect_ratio))),
                          static_cast<int>(std::ceil(std::sqrt(area / aspect_ratio)))};
    const int axis = slice.get_normal_axis();
    if (domain.dimensions == 3) slice.position = std::lerp(domain.lower[axis], domain.upper[axis], kRelativePosition);
  }
  return slices;
}

PixelMap rasterise_slice(const Slice& slice, const FieldView& state, float fluid_threshold) {
  PixelMap map{slice.pixel_counts[0], find_pixel_nodes(slice, state.mesh), {}};
  std::vector<int> node_samples(state.mesh.size(), PixelMap::kNoSample);
  for (int& entry : map.pixel_samples) {
    const int node = entry;
    entry = PixelMap::kNoSample;
    if (node == Unstructured::kNoNode || state.fluid[node] <= fluid_threshold) continue;
    if (node_samples[node] == PixelMap::kNoSample) {
      node_samples[node] = static_cast<int>(map.sample_nodes.size());
      map.sample_nodes.push_back(node);
    }
    entry = node_samples[node];
  }
  return map;
}

}  // namespace gnnengine
