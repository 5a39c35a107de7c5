// The members of a stochastic prediction, and their statistics.
#pragma once

#include <span>
#include <vector>

#include "model/spec/model.hpp"

namespace gnnengine {

inline constexpr int kMaxMemberCount = 256;
/// For the commands that report statistics.
inline constexpr int kDefaultMemberCount = 8;

/// Member k depends only on `seed` and k.
struct EnsembleOptions {
  int member_count = 1;
  uint64_t seed = 0;
};

/// Resolves a user's options. Throws if one is set for a deterministic model, or is out of range.
EnsembleOptions resolve_ensemble_options(const ModelDefinition& model, std::optional<int> member_count,
                                         std::optional<uint64_t> seed, int default_member_count);

/// A view of [member, node, channel] values.
struct EnsembleState {
  std::span<const float> values;
  int member_count = 1;

  size_t get_member_size() const { return values.size() / member_count; }
  std::span<const float> get_member(int member) const {
    return values.subspan(member * get_member_size(), get_member_size());
  }
  std::vector<float> compute_mean() const;
  /// The square root of the unbiased variance; 0 for one member.
  std::vector<float> compute_standard_deviation() const;
};

/// Returns the CRPS of `sorted_members` against `truth`, without the bias of a finite ensemble.
double compute_fair_crps(std::span<const double> sorted_members, double truth);

/// Interpolates linearly between the order statistics. `percent` is in [0, 100].
double compute_percentile(std::span<const double> sorted_values, double percent);

/// The distribution of a scalar over the members for which it is not NaN.
struct MemberStatistics {
  explicit MemberStatistics(std::vector<double> values);

  double get_percentile(double percent) const { return compute_percentile(sorted_values, percent); }

  std::vector<double> sorted_values;
  double mean;
};

/// The interval that accompanies a mean over members.
inline constexpr std::array<int, 2> kIntervalPercentiles{5, 95};

inline std::string format_percentile_name(std::string_view name, int percent) {
  return fmt::format("{}_p{}", name, percent);
}

}  // namespace gnnengine
