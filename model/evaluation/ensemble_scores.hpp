// Scores the accuracy and the calibration of an ensemble.
#pragma once

#include <map>

#include "model/evaluation/metric_set.hpp"
#include "model/rollout/ensemble.hpp"

namespace gnnengine {

/// Sums over the solver's fluid volume and a field's components.
struct EnsembleSums {
  double weight = 0;
  double crps = 0;
  double variance = 0;        ///< Of the members.
  double squared_error = 0;   ///< Of their mean, minus that mean's sampling variance.
  double covered_weight = 0;  ///< Where the truth lies between the members. A tie counts in proportion.

  double get_crps() const { return crps / weight; }
  /// 1 for a calibrated ensemble.
  double get_spread_over_error() const { return std::sqrt(variance / squared_error); }
  double get_coverage() const { return covered_weight / weight; }
  EnsembleSums& operator+=(const EnsembleSums& other);
};

/// Returns the coverage of a calibrated ensemble.
inline double get_nominal_coverage(int member_count) { return (member_count - 1.0) / (member_count + 1.0); }

/// Returns the sums of each field of `model`. `members` are on `mesh`, and there are at least two.
std::vector<EnsembleSums> compute_ensemble_sums(const ModelDefinition& model, const ModelMesh& mesh,
                                                const EnsembleState& members, const FieldView& truth);

std::vector<Measurement> measure_members(const Measurer& measurer, const ModelMesh& mesh, const EnsembleState& members);
MemberStatistics compute_member_statistics(std::span<const Measurement> members, size_t metric_index);

/// The mean number of samples per frame, in bins whose edges are the powers of the square root of 2.
struct SampleHistogram {
  struct Bin {
    double solver = 0;
    std::vector<double> members = {};
  };

  std::map<int, Bin> bins;

  static double get_lower_edge(int bin_index) { return std::exp2(bin_index / 2.0); }
  /// Counts each sample with `weight`. The samples must be positive.
  void add_frame(const Measurement& solver, std::span<const Measurement> members, double weight);
};

}  // namespace gnnengine
