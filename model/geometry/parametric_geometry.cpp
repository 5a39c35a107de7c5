#include "model/geometry/parametric_geometry.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <unordered_map>

#include "core/mesh/remap.hpp"
#include "io/util/formula.hpp"

namespace gnnengine {
namespace {

constexpr double kFractionTolerance = 1e-9;

/// Sutherland-Hodgman clipping: writes to `clipped` the part of `polygon` where `keep_sign` * (coordinate `axis` -
/// `limit`) >= 0. Disconnected parts remain joined by zero-area edges.
void clip_polygon(const Polyline& polygon, int axis, double limit, double keep_sign, Polyline& clipped) {
  clipped.clear();
  for (size_t vertex = 0; vertex < polygon.size(); ++vertex) {
    const PlanePoint from = polygon[vertex];
    const PlanePoint to = polygon[vertex + 1 < polygon.size() ? vertex + 1 : 0];
    const double from_distance = keep_sign * (from[axis] - limit);
    const double to_distance = keep_sign * (to[axis] - limit);
    if (from_distance >= 0) clipped.push_back(from);
    if ((from_distance >= 0) == (to_distance >= 0)) continue;
    PlanePoint crossing{limit, limit};
    crossing[1 - axis] = std::lerp(from[1 - axis], to[1 - axis], from_distance / (from_distance - to_distance));
    clipped.push_back(crossing);
  }
}

double compute_polygon_volume(const Polyline& polygon, const Domain& domain) {
  double twice_volume = 0;
  for (size_t i = 2; i < polygon.size(); ++i) {
    const auto [x, y] = polygon[0];
    twice_volume += ((polygon[i - 1][0] - x) * (polygon[i][1] - y) - (polygon[i - 1][1] - y) * (polygon[i][0] - x)) *
                    domain.axisymmetric_factor((y + polygon[i - 1][1] + polygon[i][1]) / 3);
  }
  return std::abs(twice_volume) / 2;
}

bool segment_intersects_square(PlanePoint from, PlanePoint to, Point centre, double half_size) {
  for (int axis = 0; axis < 2; ++axis) {
    if (std::abs(from[axis] + to[axis] - 2 * centre[axis]) > std::abs(to[axis] - from[axis]) + 2 * half_size)
      return false;
  }
  const double dx = to[0] - from[0];
  const double dy = to[1] - from[1];
  return std::abs(dx * (centre[1] - from[1]) - dy * (centre[0] - from[0])) <= half_size * (std::abs(dx) + std::abs(dy));
}

/// Returns y where `wall` first crosses `x`, or that of the nearer end point if it does not cross `x`.
double interpolate_wall_height(const Polyline& wall, double x) {
  for (size_t vertex = 1; vertex < wall.size(); ++vertex) {
    const PlanePoint from = wall[vertex - 1];
    const PlanePoint to = wall[vertex];
    if ((from[0] <= x) != (to[0] <= x)) return std::lerp(from[1], to[1], (x - from[0]) / (to[0] - from[0]));
  }
  return std::abs(x - wall.front()[0]) < std::abs(x - wall.back()[0]) ? wall.front()[1] : wall.back()[1];
}

/// Returns a vertex of either wall that is within `min_gap` of the other wall, if there is one.
std::optional<PlanePoint> find_wall_contact(const Polyline& first, const Polyline& second, double min_gap) {
  for (const auto& [wall, other_wall] : {std::pair{&first, &second}, {&second, &first}}) {
    for (const PlanePoint& point : *wall) {
      for (size_t vertex = 1; vertex < other_wall->size(); ++vertex) {
        if (segment_intersects_square((*other_wall)[vertex - 1], (*other_wall)[vertex], {point[0], point[1], 0},
                                      min_gap))
          return point;
      }
    }
  }
  return std::nullopt;
}

/// Accumulates the fraction of each cell's volume that solids cover.
class SolidRasteriser {
 public:
  SolidRasteriser(const Domain& domain, const Cells& cells)
      : domain_(domain), cells_(cells), fractions_(cells.size()) {}

  void add_solid(const Polyline& solid) { add_polygon(solid, {}, cells_); }
  double get_fraction(size_t cell_index) const { return fractions_[cell_index]; }

 private:
  /// Clips `polygon` recursively at each tree level, so that a cell processes only the few edges that cross it.
  void add_polygon(const Polyline& polygon, Cell cell, std::span<const Cell> candidates) {
    const std::span<const Cell> leaves = find_overlapping_cells(domain_, candidates, cell);
    if (leaves.empty()) return;
    const Point corner = domain_.corner(cell);
    Polyline& clipped = clipped_by_level_[cell.level];
    for (int axis = 0; axis < 2; ++axis) {
      clip_polygon(axis == 0 ? polygon : clipped, axis, corner[axis], 1, half_clipped_);
      clip_polygon(half_clipped_, axis, corner[axis] + domain_.size(cell), -1, clipped);
    }
    const double fraction = compute_polygon_volume(clipped, domain_) / domain_.volume(cell);
    if (leaves[0] == cell || fraction < kFractionTolerance || fraction > 1 - kFractionTolerance) {
      for (const Cell& leaf : leaves) fractions_[&leaf - cells_.data()] += fraction;
      return;
    }
    for (int child = 0; child < 4; ++child) add_polygon(clipped, domain_.child(cell, child), leaves);
  }

  const Domain& domain_;
  const Cells& cells_;
  std::vector<double> fractions_;
  std::array<Polyline, kMaxLevel + 1> clipped_by_level_;
  Polyline half_clipped_;
};

/// Evaluates formulas at points. Wall heights, and results that do not depend on y, are cached per x.
class FormulaSampler {
 public:
  FormulaSampler(const std::vector<Formula>& formulas, const std::vector<std::string>& variable_names,
                 std::vector<double> parameter_values, const std::vector<Polyline>& walls)
      : formulas_(formulas, variable_names),
        depends_on_y_(formulas_.uses_variable("y")),
        variable_values_(std::move(parameter_values)),
        first_wall_index_(variable_values_.size()),
        walls_(walls) {
    variable_values_.resize(variable_names.size());
  }

  bool depends_on_y() const { return depends_on_y_; }

  /// The results are valid until the next call.
  std::span<const double> evaluate_at(double x, double y) {
    const auto [entry, is_new] = columns_.try_emplace(std::bit_cast<uint64_t>(x));
    Column& column = entry->second;
    if (!is_new && !depends_on_y_) return column.results;
    if (is_new) {
      for (const Polyline& wall : walls_) column.wall_heights.push_back(interpolate_wall_height(wall, x));
    }
    std::ranges::copy(column.wall_heights, &variable_values_[first_wall_index_]);
    variable_values_[variable_values_.size() - 2] = x;
    variable_values_.back() = y;
    const std::span<const double> results = formulas_.evaluate(variable_values_);
    if (!depends_on_y_) column.results.assign(results.begin(), results.end());
    return results;
  }

 private:
  struct Column {
    std::vector<double> wall_heights;
    std::vector<double> results;
  };

  FormulaSet formulas_;
  bool depends_on_y_;
  std::vector<double> variable_values_;
  size_t first_wall_index_;
  const std::vector<Polyline>& walls_;
  std::unordered_map<uint64_t, Column> columns_;  ///< Keyed by the bit pattern of x.
};

}  // namespace

Polyline sample_nurbs(int degree, std::span<const double> knots, std::span<const PlanePoint> control_points,
                      std::span<const double> weights) {
  const int point_count = static_cast<int>(control_points.size());
  const int samples_per_span = degree == 1 ? 1 : std::max(16, 256 / (point_count - degree));
  Polyline curve;
  std::vector<std::array<double, 3>> homogeneous(degree + 1);
  for (int span = degree; span < point_count; ++span) {
    if (knots[span] == knots[span + 1]) continue;
    for (int sample = curve.empty() ? 0 : 1; sample <= samples_per_span; ++sample) {
      // De Boor's algorithm, in homogeneous coordinates.
      const double t = std::lerp(knots[span], knots[span + 1], static_cast<double>(sample) / samples_per_span);
      const int first_point = span - degree;
      for (int i = 0; i <= degree; ++i) {
        const double weight = weights[first_point + i];
        homogeneous[i] = {control_points[first_point + i][0] * weight, control_points[first_point + i][1] * weight,
                          weight};
      }
      for (int depth = 1; depth <= degree; ++depth) {
        for (int i = degree; i >= depth; --i) {
          const double alpha = (t - knots[first_point + i]) / (knots[span + i + 1 - depth] - knots[first_point + i]);
          for (int component = 0; component < 3; ++component)
            homogeneous[i][component] = std::lerp(homogeneous[i - 1][component], homogeneous[i][component], alpha);
        }
      }
      curve.push_back(
          {homogeneous[degree][0] / homogeneous[degree][2], homogeneous[degree][1] / homogeneous[degree][2]});
    }
  }
  return curve;
}

ParametricGeometry::ParametricGeometry(const ShapeFamily& family, const Design& design, const Domain& domain)
    : family_(family), domain_(domain) {
  for (const auto& [name, range] : family.parameters) variable_names_.push_back(name);
  for (const auto& [name, value] : design) {
    require(family.parameters.contains(name), "unknown parameter {}; the shape family has: {}", name,
            fmt::join(variable_names_, ", "));
  }
  for (const std::string& name : variable_names_) {
    require(design.contains(name), "the design lacks the parameter {}", name);
    parameter_values_.push_back(design.at(name));
  }
  for (const WallSpec& wall : family.walls) {
    std::vector<Formula> formulas = wall.weights;
    for (const auto* points : {&wall.points, &wall.closing_points}) {
      for (const auto& point : *points) formulas.insert(formulas.end(), point.begin(), point.end());
    }
    FormulaSet formula_set(formulas, variable_names_);
    const std::span<const double> results = formula_set.evaluate(parameter_values_);
    for (size_t index = 0; index < results.size(); ++index) {
      require(std::isfinite(results[index]), "in wall {}, {} is not finite", wall.name, formulas[index]);
      require(index >= wall.weights.size() || results[index] > 0,
              "in wall {}, the weight {} is {:g}, but must be positive", wall.name, formulas[index], results[index]);
    }
    Polyline points;
    for (size_t index = wall.weights.size(); index < results.size(); index += 2)
      points.push_back({results[index], results[index + 1]});
    const auto control_points = std::span(points).first(wall.points.size());
    walls_.push_back(sample_nurbs(wall.degree, wall.knots, control_points, results.first(control_points.size())));
    auto& [lower, upper] = wall_bounds_.emplace_back();
    for (int axis = 0; axis < 2; ++axis) {
      const auto [min, max] =
          std::ranges::minmax(walls_.back(), {}, [&](const PlanePoint& point) { return point[axis]; });
      lower[axis] = min[axis];
      upper[axis] = max[axis];
    }
    Polyline& solid = solids_.emplace_back(walls_.back());
    solid.insert(solid.end(), points.begin() + std::ssize(control_points), points.end());
    require(compute_polygon_volume(solid, {}) > 0, "wall {} and its closed_by points enclose no solid", wall.name);
  }
  for (const WallSpec& wall : family.walls) variable_names_.push_back(wall.name);
  variable_names_.insert(variable_names_.end(), {"x", "y"});
}

void ParametricGeometry::require_wall_clearance(double min_gap) const {
  for (size_t second = 1; second < walls_.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      const std::optional<PlanePoint> contact = find_wall_contact(walls_[first], walls_[second], min_gap);
      if (!contact) continue;
      Design midpoint_design;
      for (const auto& [name, range] : family_.parameters) midpoint_design[name] = (range[0] + range[1]) / 2;
      const ParametricGeometry midpoint_geometry(family_, midpoint_design, domain_);
      require(find_wall_contact(midpoint_geometry.walls_[first], midpoint_geometry.walls_[second], min_gap).has_value(),
              "walls '{}' and '{}' are closer than the minimum gap {:.3g} at ({:.3g}, {:.3g})",
              family_.walls[first].name, family_.walls[second].name, min_gap, (*contact)[0], (*contact)[1]);
    }
  }
}

std::vector<std::string> list_design_parameters(const Config& config) {
  std::vector<std::string> names;
  if (config.geometry) std::ranges::copy(std::views::keys(config.geometry->parameters), std::back_inserter(names));
  for (const std::string& name : config.features.run_values) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  std::ranges::copy(config.boundary_parameters, std::back_inserter(names));
  return names;
}

Design select_shape_values(const Config& config, Design design) {
  for (const std::string& name : config.features.run_values) {
    if (!config.geometry || !config.geometry->parameters.contains(name)) design.erase(name);
  }
  return design;
}

bool has_parametric_walls(const Model& model, const Design& design) {
  return model.config.geometry && !select_shape_values(model.config, design).empty();
}

std::optional<ParametricGeometry> make_parametric_geometry(const Model& model, const Design& design) {
  if (!model.config.geometry || !has_parametric_walls(model, design)) return std::nullopt;
  return ParametricGeometry(*model.config.geometry, select_shape_values(model.config, design),
                            model.mesh_template.domain);
}

bool ParametricGeometry::intersects_wall(Cell cell) const {
  const Point centre = domain_.centre(cell);
  const double half_size = domain_.size(cell) / 2;
  for (size_t wall_index = 0; wall_index < walls_.size(); ++wall_index) {
    const auto& [lower, upper] = wall_bounds_[wall_index];
    // The margin exceeds half_size, so rounding cannot reject a wall that touches the cell.
    const double margin = 1.01 * half_size;
    if (centre[0] < lower[0] - margin || centre[0] > upper[0] + margin || centre[1] < lower[1] - margin ||
        centre[1] > upper[1] + margin) {
      continue;
    }
    const Polyline& wall = walls_[wall_index];
    for (size_t vertex = 1; vertex < wall.size(); ++vertex) {
      if (segment_intersects_square(wall[vertex - 1], wall[vertex], centre, half_size)) return true;
    }
  }
  return false;
}

std::vector<float> ParametricGeometry::compute_fluid_fractions(const Cells& cells) const {
  SolidRasteriser rasteriser(domain_, cells);
  for (const Polyline& solid : solids_) rasteriser.add_solid(solid);
  std::vector<float> fluid(cells.size());
  for (size_t cell_index = 0; cell_index < cells.size(); ++cell_index) {
    const double solid_fraction = rasteriser.get_fraction(cell_index);
    if (solid_fraction > 1 + 1e3 * kFractionTolerance) {
      const Point centre = domain_.centre(cells[cell_index]);
      throw Error("the walls cross near ({:.3g}, {:.3g})", centre[0], centre[1]);
    }
    fluid[cell_index] = solid_fraction < 1 - kFractionTolerance ? static_cast<float>(1 - solid_fraction) : 0.0F;
  }
  return fluid;
}

Marker ParametricGeometry::classify_boundary(Cell cell) const {
  return get_boundary_marker(domain_, cell, family_.boundaries);
}

std::vector<float> ParametricGeometry::compute_cell_averages(const std::vector<Formula>& formulas,
                                                             const Cells& cells) const {
  constexpr int kSupersamplingLevels = 3;
  FormulaSampler sampler(formulas, variable_names_, parameter_values_, walls_);
  // A few samples detect the cells in which all formulas are constant, which are most. The others are supersampled.
  std::vector<double> centre_values;
  const auto varies_in_cell = [&](Cell cell) {
    const auto [x, y, z] = domain_.centre(cell);
    const double offset = 0.49 * domain_.size(cell);
    const auto values = sampler.evaluate_at(x, y);
    centre_values.assign(values.begin(), values.end());
    const auto differs_from_centre = [&](double dx, double dy) {
      return !std::ranges::equal(sampler.evaluate_at(x + dx, y + dy), centre_values);
    };
    return differs_from_centre(-offset, -offset) || differs_from_centre(offset, offset) ||
           (sampler.depends_on_y() && (differs_from_centre(-offset, offset) || differs_from_centre(offset, -offset)));
  };
  Cells samples;
  for (const Cell cell : cells) {
    const int level = varies_in_cell(cell) ? std::min(cell.level + kSupersamplingLevels, kMaxLevel) : cell.level;
    for (Cell subcell{cell.key, level}; subcell.key < domain_.end_key(cell); subcell.key = domain_.end_key(subcell))
      samples.push_back(subcell);
  }

  const std::vector<float> fluid = compute_fluid_fractions(samples);
  std::vector<float> values(samples.size() * formulas.size());
  for (size_t sample_index = 0; sample_index < samples.size(); ++sample_index) {
    if (fluid[sample_index] == 0) continue;
    const auto [x, y, z] = domain_.centre(samples[sample_index]);
    const auto results = sampler.evaluate_at(x, y);
    for (size_t formula_index = 0; formula_index < formulas.size(); ++formula_index) {
      const float value = values[sample_index * formulas.size() + formula_index] =
          static_cast<float>(results[formula_index]);
      if (!std::isfinite(value)) throw Error("'{}' is not finite at ({:.3g}, {:.3g})", formulas[formula_index], x, y);
    }
  }
  return remap(domain_, samples, fluid, values, cells).values;
}

}  // namespace gnnengine
