// The geometry of one design in a shape family.
#pragma once

#include <array>
#include <vector>

#include "model/spec/model_file.hpp"

namespace gnnengine {

using PlanePoint = std::array<double, 2>;
using Polyline = std::vector<PlanePoint>;

/// Returns a polyline approximation of a NURBS curve.
Polyline sample_nurbs(int degree, std::span<const double> knots, std::span<const PlanePoint> control_points,
                      std::span<const double> weights);

class ParametricGeometry final : public Geometry {
 public:
  /// `design` must contain exactly the parameters of `family`.
  ParametricGeometry(const ShapeFamily& family, const Design& design, const Domain& domain);

  bool intersects_wall(Cell cell) const override;
  std::vector<float> compute_fluid_fractions(const Cells& cells) const override;
  Marker classify_boundary(Cell cell) const override;

  const ShapeFamily& get_family() const { return family_; }
  const std::vector<Polyline>& walls() const { return walls_; }
  const std::vector<Polyline>& solids() const { return solids_; }
  /// Throws if two walls are closer than `min_gap`, unless they also are at the midpoint of all parameter ranges.
  void require_wall_clearance(double min_gap) const;

  /// Returns the average of each formula of position over the fluid part of each cell, as [cell, formula].
  std::vector<float> compute_cell_averages(const std::vector<Formula>& formulas, const Cells& cells) const;

 private:
  const ShapeFamily& family_;
  Domain domain_;
  std::vector<std::string> variable_names_;
  std::vector<double> parameter_values_;
  std::vector<Polyline> walls_;
  std::vector<std::array<PlanePoint, 2>> wall_bounds_;  ///< Bounding box of each wall: lower and upper corner.
  std::vector<Polyline> solids_;
};

/// Returns the shape family's parameter names, followed by the other run values and the boundary parameters.
std::vector<std::string> list_design_parameters(const Config& config);
/// Returns `design` without the run values that are not parameters of the shape family.
Design select_shape_values(const Config& config, Design design);

/// Whether the walls and the inflow are defined by `design`, instead of by a frame.
bool has_parametric_walls(const Model& model, const Design& design);

/// Returns nullopt unless has_parametric_walls(). `model` must outlive the result.
std::optional<ParametricGeometry> make_parametric_geometry(const Model& model, const Design& design);

}  // namespace gnnengine
