// Estimates the error of a prediction from the distance of its case to the training cases.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/data/simulation_case.hpp"

namespace gnnengine {

struct Confidence {
  double distance = NAN;  ///< 1 is typical of neighbouring training cases.
  /// The relative L2 error, averaged over the fields. NaN if the model was trained without a validation.
  double expected_error = NAN;

  /// Returns those of "distance", "expected_error" and "confidence", which is exp(-expected_error), that are known.
  std::vector<std::pair<std::string, double>> list_values() const;
};

/// Returns nullopt if the model has no training cases.
std::optional<Confidence> estimate_confidence(const Model& model, const SimulationCase& simulation_case);

struct ValidationSample {
  double distance;
  double error;
};

/// Returns the TrainingCases::error_scale that fits `samples`, or 0 if none has a positive, finite error.
double fit_error_scale(std::span<const ValidationSample> samples);

}  // namespace gnnengine
