#include "core/mesh/tree_detection.hpp"

#include <algorithm>

namespace gnnengine {
namespace {

/// The rounding tolerance of a corner: the minimum of these fractions of the cell size and of the largest coordinate.
constexpr double kCellTolerance = 0.1;
constexpr double kCoordinateTolerance = 2e-3;

/// Returns the rounding tolerance in units of the cell size `size`.
double compute_tolerance(const Domain& domain, double size) {
  const double max_coordinate = std::max(std::ranges::max(domain.upper), -std::ranges::min(domain.lower));
  return std::min(kCellTolerance, kCoordinateTolerance * max_coordinate / size);
}

/// Returns the side length if `points` are the distinct corners of an approximate square or cube, and otherwise
/// nullopt.
std::optional<double> detect_cube_side(const Elements& mesh, std::span<const int> points) {
  if (std::ssize(points) != 1 << mesh.dimensions) return std::nullopt;
  const Box box = compute_bounding_box(mesh, points);
  const double side = box.upper[0] - box.lower[0];
  unsigned corner_mask = 0;
  for (const int point_index : points) {
    int corner = 0;
    for (int axis = 0; axis < mesh.dimensions; ++axis) {
      const double relative_offset = (mesh.points[point_index][axis] - box.lower[axis]) / side;
      if (std::abs(relative_offset - 1) < 2 * kCellTolerance) {
        corner |= 1 << axis;
      } else if (!(relative_offset < 2 * kCellTolerance)) {
        return std::nullopt;
      }
    }
    corner_mask |= 1U << corner;
  }
  return corner_mask == (1U << points.size()) - 1 ? std::optional(side) : std::nullopt;
}

std::optional<Domain> detect_domain(const Elements& mesh) {
  double max_side = 0;
  double min_side = HUGE_VAL;
  for (size_t cell = 0; cell < mesh.size(); ++cell) {
    const std::optional<double> side = detect_cube_side(mesh, mesh.corners[cell]);
    if (!side) return std::nullopt;
    max_side = std::max(max_side, *side);
    min_side = std::min(min_side, *side);
  }
  const auto [lower, upper] = compute_bounding_box(mesh, mesh.corners.items);
  const double extent = std::ranges::max(upper - lower);
  require(extent < 1.001 * min_side * (1 << kMaxLevel), "the tree is deeper than the limit of {} levels", kMaxLevel);
  // The size of the largest cell has the smallest relative rounding error of all cells, and the extent's is smaller
  // still.
  const double cells_per_extent = std::round(extent / max_side * std::exp2(std::round(std::log2(max_side / min_side))));
  return Domain{mesh.dimensions, lower, upper,
                extent * std::exp2(std::ceil(std::log2(cells_per_extent))) / cells_per_extent};
}

}  // namespace

Box compute_bounding_box(const Elements& mesh, std::span<const int> points) {
  Box box;
  for (const int point_index : points) box.include(mesh.points[point_index]);
  return box;
}

std::optional<DetectedTree> detect_tree(const Elements& mesh) {
  const std::optional<Domain> detected_domain = detect_domain(mesh);
  if (!detected_domain) return std::nullopt;
  const Domain& domain = *detected_domain;
  Cells cells;
  cells.reserve(mesh.size());
  for (size_t cell = 0; cell < mesh.size(); ++cell) {
    const Box box = compute_bounding_box(mesh, mesh.corners[cell]);
    const int level = std::clamp(std::ilogb(1.5 * domain.root_size / (box.upper[0] - box.lower[0])), 0, kMaxLevel);
    const double scale = (1 << level) / domain.root_size;
    const double tolerance = compute_tolerance(domain, 1 / scale);
    CellIndex index{};
    for (int axis = 0; axis < domain.dimensions; ++axis) {
      index[axis] = static_cast<int>(std::lrint((box.lower[axis] - domain.lower[axis]) * scale));
      for (const int point : mesh.corners[cell]) {
        const double grid_coordinate = (mesh.points[point][axis] - domain.lower[axis]) * scale - index[axis];
        if (std::abs(std::abs(grid_coordinate - 0.5) - 0.5) > tolerance) return std::nullopt;
      }
    }
    cells.push_back(domain.cell(level, index));
  }
  return DetectedTree{domain, std::move(cells)};
}

Cells find_cells_by_centre(const Domain& domain, std::span<const double> centres, std::span<const double> sizes) {
  Cells cells(sizes.size());
  for (size_t cell_index = 0; cell_index < cells.size(); ++cell_index) {
    const double level = std::round(std::log2(domain.root_size / sizes[cell_index]));
    bool is_match = level >= 0 && level <= kMaxLevel &&
                    std::abs(std::exp2(level) * sizes[cell_index] / domain.root_size - 1) < kCellTolerance;
    CellIndex index{};
    for (int axis = 0; is_match && axis < domain.dimensions; ++axis) {
      const double centre = centres[cell_index * domain.dimensions + axis];
      const double grid_coordinate = (centre - domain.lower[axis]) / domain.root_size * std::exp2(level);
      is_match = centre > domain.lower[axis] && centre < domain.upper[axis] &&
                 std::abs(grid_coordinate - std::floor(grid_coordinate) - 0.5) < kCellTolerance;
      if (is_match) index[axis] = static_cast<int>(grid_coordinate);
    }
    if (!is_match) {
      throw Error(
          "cell index {}: centre ({:g}) and size {:g} match no cell of the model's tree (domain {}, root_size {:g})",
          cell_index, fmt::join(centres.subspan(cell_index * domain.dimensions, domain.dimensions), ", "),
          sizes[cell_index], domain.to_string(), domain.root_size);
    }
    cells[cell_index] = domain.cell(static_cast<int>(level), index);
  }
  return cells;
}

std::optional<DetectedTree> detect_uniform_grid(const Elements& grid, int max_axis_point_count) {
  if (max_axis_point_count > 1 << kMaxLevel) return std::nullopt;
  const auto [lower, upper] = compute_bounding_box(grid, grid.corners.items);
  const double size = std::ranges::max(upper - lower) / (max_axis_point_count - 1);
  const int level = std::ilogb(max_axis_point_count - 1) + 1;
  const Point margin{size / 2, size / 2, grid.dimensions == 3 ? size / 2 : 0};
  DetectedTree tree{{grid.dimensions, lower - margin, upper + margin, std::ldexp(size, level)}, {}};
  double point_count = 1;
  for (int axis = 0; axis < grid.dimensions; ++axis) point_count *= std::round((upper[axis] - lower[axis]) / size) + 1;
  if (point_count != static_cast<double>(grid.points.size())) return std::nullopt;
  const double tolerance = compute_tolerance(tree.domain, size);
  for (const Point& point : grid.points) {
    CellIndex index{};
    for (int axis = 0; axis < grid.dimensions; ++axis) {
      const double grid_coordinate = (point[axis] - lower[axis]) / size;
      index[axis] = static_cast<int>(std::lrint(grid_coordinate));
      if (std::abs(grid_coordinate - index[axis]) > tolerance) return std::nullopt;
    }
    tree.cells.push_back(tree.domain.cell(level, index));
  }
  return tree;
}

}  // namespace gnnengine
