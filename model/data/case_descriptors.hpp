// A few numbers that summarise the inputs of a case, so that cases on different meshes can be compared.
#pragma once

#include <vector>

#include "model/data/trajectory_cache.hpp"

namespace gnnengine {

/// The groups of descriptors, in their order.
enum class DescriptorGroup : uint8_t {
  run_values,
  patch_means,  ///< One for each channel of ModelDefinition::get_patch_means.
  shape,        ///< The size and the moments up to third order of the fluid region or the surface.
  state,        ///< The mean and the standard deviation of each normalised channel that the network reads.
};

struct DescriptorRange {
  int begin;
  int end;
};

DescriptorRange get_descriptor_range(const Model& model, DescriptorGroup group);

std::vector<double> compute_case_descriptors(const Model& model, const SimulationCase& simulation_case);

/// Returns the mean distance from `descriptors` to the two nearest cases, after omitting `omitted_count` nearer ones.
double compute_case_distance(const TrainingCases& cases, std::span<const double> descriptors, size_t omitted_count = 0);

/// Returns the distance from `descriptors` to the bounding box of the cases, as a fraction of its diagonal.
double compute_extrapolation(const TrainingCases& cases, std::span<const double> descriptors);

/// Each run value has the same weight as each other group that varies. The result has no error scale.
TrainingCases fit_training_cases(const Model& model, const TrajectoryCache& trajectories);

}  // namespace gnnengine
