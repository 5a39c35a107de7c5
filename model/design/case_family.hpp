// The cases that follow from one base case by changing its run values and boundary values.
#pragma once

#include <functional>

#include "model/data/simulation_case.hpp"
#include "model/design/design_space.hpp"

namespace gnnengine {

/// In the training runs, a boundary value may have followed the run values, as an inlet's velocity follows a value
/// `speed`. It then follows them here too. Any other boundary value that varied becomes a parameter. A run value that
/// changed the training meshes keeps its value, because the base case has only one mesh.
class CaseFamily {
 public:
  /// Adds the boundary parameters to `model`, which must outlive this object. Throws if `frame` is not a valid input.
  CaseFamily(Model& model, Frame frame, const Design& design);

  /// The base case's value of each parameter.
  const Design& get_nominal_design() const { return nominal_; }
  /// The run values that changed the training meshes.
  const std::vector<std::string>& get_shape_values() const { return shape_values_; }
  /// Describes each parameter or boundary value that is not free.
  const std::vector<std::string>& get_notes() const { return notes_; }
  /// Throws if `design` lacks a parameter, or changes one of get_shape_values(). Thread-safe.
  SimulationCase make_case(const Design& design) const;

 private:
  /// One component of the mean of a boundary condition.
  struct BoundaryValue {
    std::string patch;
    std::string field;
    int component;
    double nominal_value;
    std::function<double(const Design&)> evaluate;
  };

  const Model& model_;
  Frame frame_;
  Design nominal_;
  std::vector<std::string> shape_values_;
  std::vector<std::string> notes_;
  std::vector<BoundaryValue> boundary_values_;
};

}  // namespace gnnengine
