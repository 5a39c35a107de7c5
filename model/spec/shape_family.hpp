// The [geometry] table of a config.
#pragma once

#include <map>
#include <string>

#include "core/mesh/mesh_template.hpp"

namespace gnnengine {

/// A numeric literal or an arithmetic expression, as source text.
using Formula = std::string;

/// A wall as a NURBS curve. The solid is the polygon formed by the curve followed by `closing_points`.
struct WallSpec {
  std::string name;
  int degree = 1;
  std::vector<double> knots;
  std::vector<std::array<Formula, 2>> points;
  std::vector<Formula> weights;
  std::vector<std::array<Formula, 2>> closing_points;
};

/// One formula of position per component. The key is the role name for a unique role, and otherwise the field name.
using StateFormulas = std::map<std::string, std::vector<Formula>>;

/// A family of 2D geometries whose walls depend on named design parameters.
struct ShapeFamily {
  std::array<std::array<double, 2>, 2> domain{};  ///< Lower and upper corner.
  std::map<std::string, std::array<double, 2>> parameters;
  std::vector<WallSpec> walls;
  Boundaries boundaries = kAllFarField;
  StateFormulas inflow;
  StateFormulas initial;
};

}  // namespace gnnengine
