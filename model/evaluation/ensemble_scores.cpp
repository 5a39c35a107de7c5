#include "model/evaluation/ensemble_scores.hpp"

#include <algorithm>
#include <cmath>

namespace gnnengine {

namespace {

EnsembleSums score_entry(std::span<const double> sorted_members, double truth, double weight) {
  const auto count = static_cast<double>(sorted_members.size());
  double error_sum = 0;
  double square_sum = 0;
  double lower_count = 0;
  double tie_count = 0;
  for (const double value : sorted_members) {
    error_sum += value - truth;
    square_sum += (value - truth) * (value - truth);
    lower_count += value < truth ? 1 : 0;
    tie_count += value == truth ? 1 : 0;
  }
  const double variance = std::max(square_sum - error_sum * error_sum / count, 0.0) / (count - 1);
  // The truth's rank is uniform in [lower_count, lower_count + tie_count]; 0 and `count` are outside the members.
  const double outside_count = (lower_count == 0 ? 1 : 0) + (lower_count + tie_count == count ? 1 : 0);
  return {weight, weight * compute_fair_crps(sorted_members, truth), weight * variance,
          weight * (error_sum * error_sum / count - variance) / count, weight * (1 - outside_count / (tie_count + 1))};
}

}  // namespace

EnsembleSums& EnsembleSums::operator+=(const EnsembleSums& other) {
  weight += other.weight;
  crps += other.crps;
  variance += other.variance;
  squared_error += other.squared_error;
  covered_weight += other.covered_weight;
  return *this;
}

std::vector<EnsembleSums> compute_ensemble_sums(const ModelDefinition& model, const ModelMesh& mesh,
                                                const EnsembleState& members, const FieldView& truth) {
  const std::vector<size_t> field_indices = map_channels_to_fields(model.fields);
  const size_t channel_count = field_indices.size();
  std::vector<EnsembleSums> sums(model.fields.size());
  std::vector<double> values(members.member_count);
  for_each_fluid_overlap(mesh.view(members.get_member(0)), truth, [&](size_t node, size_t truth_node, double volume) {
    for (size_t channel = 0; channel < channel_count; ++channel) {
      for (int member = 0; member < members.member_count; ++member)
        values[member] = members.get_member(member)[node * channel_count + channel];
      // NaN has no order.
      if (std::ranges::none_of(values, [](double value) { return std::isnan(value); })) std::ranges::sort(values);
      sums[field_indices[channel]] +=
          score_entry(values, truth.values[truth_node * channel_count + channel], truth.fluid[truth_node] * volume);
    }
  });
  return sums;
}

std::vector<Measurement> measure_members(const Measurer& measurer, const ModelMesh& mesh,
                                         const EnsembleState& members) {
  std::vector<Measurement> measurements;
  measurements.reserve(members.member_count);
  for (int member = 0; member < members.member_count; ++member)
    measurements.push_back(measurer.measure(mesh.view(members.get_member(member))));
  return measurements;
}

MemberStatistics compute_member_statistics(std::span<const Measurement> members, size_t metric_index) {
  std::vector<double> values;
  values.reserve(members.size());
  for (const Measurement& member : members) values.push_back(member.values.at(metric_index));
  return MemberStatistics(std::move(values));
}

void SampleHistogram::add_frame(const Measurement& solver, std::span<const Measurement> members, double weight) {
  const auto get_bin = [&](double sample) -> Bin& {
    Bin& bin = bins[static_cast<int>(std::floor(2 * std::log2(sample)))];
    bin.members.resize(members.size());
    return bin;
  };
  for (const double sample : solver.samples) get_bin(sample).solver += weight;
  for (size_t member = 0; member < members.size(); ++member) {
    for (const double sample : members[member].samples) get_bin(sample).members[member] += weight;
  }
}

}  // namespace gnnengine
