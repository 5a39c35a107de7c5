#include "model/rollout/ensemble.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gnnengine {

EnsembleOptions resolve_ensemble_options(const ModelDefinition& model, std::optional<int> member_count,
                                         std::optional<uint64_t> seed, int default_member_count) {
  if (!model.config.network.is_stochastic()) {
    require(!member_count && !seed,
            "the model is deterministic, so it has no members to count or to seed; train one with model.noise_inputs");
    return {};
  }
  const EnsembleOptions options{member_count.value_or(default_member_count), seed.value_or(0)};
  require(options.member_count >= 1 && options.member_count <= kMaxMemberCount,
          "the member count must be in [1, {}], got {}", kMaxMemberCount, options.member_count);
  return options;
}

std::vector<float> EnsembleState::compute_mean() const {
  std::vector<float> means(get_member_size());
  for (size_t entry = 0; entry < means.size(); ++entry) {
    double sum = 0;
    for (size_t index = entry; index < values.size(); index += means.size()) sum += values[index];
    means[entry] = static_cast<float>(sum / member_count);
  }
  return means;
}

std::vector<float> EnsembleState::compute_standard_deviation() const {
  std::vector<float> result = compute_mean();
  for (size_t entry = 0; entry < result.size(); ++entry) {
    double sum = 0;
    for (size_t index = entry; index < values.size(); index += result.size())
      sum += std::pow(values[index] - result[entry], 2);
    result[entry] = static_cast<float>(std::sqrt(sum / std::max(member_count - 1, 1)));
  }
  return result;
}

double compute_fair_crps(std::span<const double> sorted_members, double truth) {
  const auto count = static_cast<double>(sorted_members.size());
  double error_sum = 0;
  double pair_distance_sum = 0;
  for (double rank = 0; const double value : sorted_members) {
    error_sum += std::abs(value - truth);
    pair_distance_sum += (2 * rank++ + 1 - count) * (value - truth);
  }
  return (error_sum - pair_distance_sum / std::max(count - 1, 1.0)) / count;
}

double compute_percentile(std::span<const double> sorted_values, double percent) {
  if (sorted_values.empty()) return NAN;
  const double position = percent / 100 * static_cast<double>(sorted_values.size() - 1);
  const auto lower_index = static_cast<size_t>(position);
  return std::lerp(sorted_values[lower_index], sorted_values[std::min(lower_index + 1, sorted_values.size() - 1)],
                   position - static_cast<double>(lower_index));
}

MemberStatistics::MemberStatistics(std::vector<double> values) : sorted_values(std::move(values)) {
  std::erase_if(sorted_values, [](double value) { return std::isnan(value); });
  std::ranges::sort(sorted_values);
  mean = sorted_values.empty() ? NAN
                               : std::accumulate(sorted_values.begin(), sorted_values.end(), 0.0) /
                                     static_cast<double>(sorted_values.size());
}

}  // namespace gnnengine
