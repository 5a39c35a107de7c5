#include "model/design/sweep.hpp"

namespace gnnengine {
namespace {

NamedDesign make_numbered_design(const DesignSpace& space, size_t index, std::span<const double> unit_point) {
  return {fmt::format("design-{}", index + 1), space.make_design(unit_point), {}};
}

void add_to_sweep(SweepResult& sweep, const DesignResult& result) {
  sweep.designs.add(result);
  sweep.has_invalid_design |= result.first_invalid_step.has_value();
  for (size_t metric = 0; metric < sweep.extremes.size(); ++metric) {
    const double value = result.metrics[metric];
    if (std::isnan(value)) continue;
    std::optional<MetricExtremes>& extremes = sweep.extremes[metric];
    if (!extremes) extremes = MetricExtremes{result, result};
    if (value < extremes->lowest.metrics[metric]) extremes->lowest = result;
    if (value > extremes->highest.metrics[metric]) extremes->highest = result;
  }
}

}  // namespace

DesignSequence make_design_sequence(std::vector<NamedDesign> designs) {
  const size_t design_count = designs.size();
  return {design_count, [all_designs = std::move(designs)](size_t index) { return all_designs[index]; }};
}

DesignSequence make_latin_hypercube(const DesignSpace& space, size_t sample_count, uint64_t seed) {
  if (space.dimensions().empty() && sample_count > 1) throw NoFreeDimensionError();
  return {sample_count, [space, points = space.sample_latin_hypercube(sample_count, seed)](size_t index) {
            return make_numbered_design(space, index, points[index]);
          }};
}

DesignSequence make_design_grid(const DesignSpace& space, size_t grid_size) {
  if (space.dimensions().empty()) throw NoFreeDimensionError();
  require(grid_size >= 2, "grid_size must be at least 2; got {}", grid_size);
  const double point_count = std::pow(grid_size, space.dimensions().size());
  require(point_count <= 1e7, "a grid size of {} yields {:g} designs; the limit is 10 million", grid_size, point_count);
  return {static_cast<size_t>(std::llround(point_count)), [space, grid_size](size_t index) {
            return make_numbered_design(space, index, space.get_grid_point(index, grid_size));
          }};
}

SweepResult run_sweep(Study& study, const DesignSequence& designs) {
  const SweepResult empty_sweep{ResultSubsample(designs.design_count),
                                std::vector<std::optional<MetricExtremes>>(study.get_metrics().get_metrics().size())};
  SweepResult sweep = empty_sweep;
  study.run_with_restarts(designs.design_count, Study::InvalidDesignPolicy::omit_metrics, [&] {
    sweep = empty_sweep;
    study.predict_designs(designs.design_count, designs.get_design,
                          [&](const DesignResult& result) { add_to_sweep(sweep, result); });
  });
  return sweep;
}

}  // namespace gnnengine
