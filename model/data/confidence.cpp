#include "model/data/confidence.hpp"

#include "model/data/case_descriptors.hpp"

namespace gnnengine {

namespace {

/// A fitting error that is the same for all cases, and an interpolation error of second order.
double compute_error_growth(double distance) { return (1 + distance * distance) / 2; }

}  // namespace

std::vector<std::pair<std::string, double>> Confidence::list_values() const {
  if (std::isnan(expected_error)) return {{"distance", distance}};
  return {{"distance", distance}, {"expected_error", expected_error}, {"confidence", std::exp(-expected_error)}};
}

std::optional<Confidence> estimate_confidence(const Model& model, const SimulationCase& simulation_case) {
  const TrainingCases& cases = model.cases;
  if (cases.get_case_count() == 0) return std::nullopt;
  const std::vector<double> descriptors = compute_case_descriptors(model, simulation_case);
  const double distance = compute_case_distance(cases, descriptors);
  if (cases.error_scale <= 0) return Confidence{distance};
  // Validation cases lie between the training cases, so they cannot calibrate the error of an extrapolation. It is
  // taken as 100% at a distance of the training range.
  return Confidence{distance,
                    cases.error_scale * compute_error_growth(distance) + compute_extrapolation(cases, descriptors)};
}

double fit_error_scale(std::span<const ValidationSample> samples) {
  double log_sum = 0;
  int count = 0;
  for (const auto [distance, error] : samples) {
    if (!(error > 0) || std::isinf(error)) continue;
    log_sum += std::log(error / compute_error_growth(distance));
    ++count;
  }
  return count > 0 ? std::exp(log_sum / count) : 0;
}

}  // namespace gnnengine
