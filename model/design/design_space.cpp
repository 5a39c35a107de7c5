#include "model/design/design_space.hpp"

#include <numeric>

#include "core/base/random.hpp"
#include "model/data/simulation_case.hpp"

namespace gnnengine {

void check_parameter_range(const Interval& range) {
  require(range.min_value <= range.max_value, "the lower bound exceeds the upper bound");
}

DesignSpace::DesignSpace(const Config& config, const ParameterRanges& ranges) {
  const std::vector<std::string> names = list_design_parameters(config);
  auto bounds = config.geometry.value_or(ShapeFamily{}).parameters;
  for (const auto& entry : ranges) {
    require(std::ranges::count(names, entry.first) > 0, "unknown parameter {}; expected one of: {}", entry.first,
            fmt::join(names, ", "));
    with_error_context(entry.first, [&] { check_parameter_range(entry.second); });
    bounds[entry.first] = {entry.second.min_value, entry.second.max_value};
  }
  for (const std::string& name : names) {
    if (!bounds.contains(name)) throw MissingRangeError("the run value {} has no range in the model", name);
    const auto [min_value, max_value] = bounds[name];
    if (min_value < max_value) free_dimensions_.push_back({name, min_value, max_value});
    if (min_value == max_value) fixed_values_[name] = min_value;
  }
}

Design DesignSpace::make_design(std::span<const double> unit_point) const {
  Design design = fixed_values_;
  for (size_t index = 0; index < free_dimensions_.size(); ++index) {
    design[free_dimensions_[index].name] = std::lerp(
        free_dimensions_[index].min_value, free_dimensions_[index].max_value, std::clamp(unit_point[index], 0.0, 1.0));
  }
  return design;
}

std::vector<std::vector<double>> DesignSpace::sample_latin_hypercube(size_t sample_count, uint64_t seed) const {
  std::vector<std::vector<double>> points(sample_count);
  for (size_t dimension = 0; dimension < free_dimensions_.size(); ++dimension) {
    std::vector<double> strata(sample_count);
    std::iota(strata.begin(), strata.end(), 0);
    shuffle(std::span(strata), derive_key(seed, 2 * dimension));
    for (size_t index = 0; index < sample_count; ++index) {
      points[index].push_back((strata[index] + sample_uniform(derive_key(derive_key(seed, 2 * dimension + 1), index))) /
                              static_cast<double>(sample_count));
    }
  }
  return points;
}

std::vector<double> DesignSpace::get_grid_point(size_t point_index, size_t grid_size) const {
  std::vector<double> unit_point(free_dimensions_.size());
  for (size_t index = unit_point.size(); index-- > 0; point_index /= grid_size) {
    unit_point[index] = static_cast<double>(point_index % grid_size) / static_cast<double>(grid_size - 1);
  }
  return unit_point;
}

}  // namespace gnnengine
