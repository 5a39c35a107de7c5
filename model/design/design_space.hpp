// The design space of a study, and methods to sample it.
#pragma once

#include "io/dataset/designs.hpp"
#include "model/spec/model_file.hpp"

namespace gnnengine {

struct Dimension {
  std::string name;
  double min_value;
  double max_value;
};

/// A run value has no range in the model, and none was given.
struct MissingRangeError : Error {
  using Error::Error;
};

/// An operation needs a design space with at least one free dimension.
struct NoFreeDimensionError : Error {
  NoFreeDimensionError() : Error("the ranges fix every parameter") {}
};

/// By parameter name. A range with equal bounds fixes the parameter.
using ParameterRanges = std::map<std::string, Interval>;

/// Throws unless `range.min_value <= range.max_value`.
void check_parameter_range(const Interval& range);

class DesignSpace {
 public:
  /// Uses the shape family's parameter ranges, overridden by `ranges`.
  DesignSpace(const Config& config, const ParameterRanges& ranges = {});

  /// The parameters that are not fixed.
  std::span<const Dimension> dimensions() const { return free_dimensions_; }
  /// Maps a point of the unit cube, with one coordinate per free dimension, to a design.
  Design make_design(std::span<const double> unit_point) const;

  /// Returns points in the unit cube. Along each dimension, one point lies in each of `sample_count` equal strata.
  std::vector<std::vector<double>> sample_latin_hypercube(size_t sample_count, uint64_t seed) const;
  std::vector<double> get_grid_point(size_t point_index, size_t grid_size) const;

 private:
  std::vector<Dimension> free_dimensions_;
  Design fixed_values_;
};

}  // namespace gnnengine
