#include "model/evaluation/objective_metrics.hpp"

#include <algorithm>
#include "model/evaluation/ensemble_scores.hpp"

namespace gnnengine {

ObjectiveMetrics::ObjectiveMetrics(MetricSets metric_sets, std::vector<int> percentiles)
    : sets_(std::move(metric_sets)), percentiles_(std::move(percentiles)) {
  std::erase_if(sets_, [](const auto& set) { return set->get_info().kind != MetricKind::objective; });
  const auto add_metric = [&](MetricInfo metric) {
    require(std::ranges::count(metrics_, metric.name, &MetricInfo::name) == 0, "duplicate metric name {}", metric.name);
    metrics_.push_back(std::move(metric));
  };
  for (const auto& set : sets_) std::ranges::for_each(set->get_info().metrics, add_metric);
  const std::vector<MetricInfo> means = metrics_;
  for (const int percent : percentiles_) {
    for (const auto& [name, label, unmet_requirement] : means)
      add_metric(
          {format_percentile_name(name, percent), fmt::format("{}, percentile {}", label, percent), unmet_requirement});
  }
}

std::vector<double> ObjectiveMetrics::summarise_members(std::span<const Measurement> members) const {
  std::vector<double> values(metrics_.size());
  const size_t mean_count = values.size() / (1 + percentiles_.size());
  for (size_t index = 0; index < mean_count; ++index) {
    const MemberStatistics statistics = compute_member_statistics(members, index);
    values[index] = statistics.mean;
    for (size_t copy = 0; const int percent : percentiles_)
      values[++copy * mean_count + index] = statistics.get_percentile(percent);
  }
  return values;
}

std::vector<std::string> ObjectiveMetrics::list_names() const {
  std::vector<std::string> names(metrics_.size());
  std::ranges::transform(metrics_, names.begin(), &MetricInfo::name);
  return names;
}

bool ObjectiveMetrics::is_charted(size_t index) const {
  constexpr size_t kMaxSmallSetSize = 8;
  return std::ranges::any_of(sets_, [&, &name = metrics_[index].name](const auto& set) {
    const MetricSetInfo& info = set->get_info();
    return info.metrics.size() <= kMaxSmallSetSize
               ? std::ranges::count(info.metrics, name, &MetricInfo::name) > 0
               : std::ranges::count(info.study_charts.sensitivity_metrics, name) > 0;
  });
}

size_t ObjectiveMetrics::get_index(const std::string& name) const {
  const auto metric = std::ranges::find(metrics_, name, &MetricInfo::name);
  if (metric == metrics_.end())
    throw Error("unknown metric {}; expected one of: {}", name, fmt::join(list_names(), ", "));
  return metric - metrics_.begin();
}

ObjectiveMeasurer::ObjectiveMeasurer(const ObjectiveMetrics& metrics, const Model& model, const Design& design,
                                     const ModelMesh& mesh)
    : sets_(metrics.get_sets()), measurers_(make_measurers(sets_, model, design, mesh)) {}

std::vector<double> ObjectiveMeasurer::measure(const FieldView& state) const {
  std::vector<double> values;
  for (const auto& measurer : measurers_)
    std::ranges::copy(measurer->measure(state).values, std::back_inserter(values));
  return values;
}

std::optional<ValidityLimit> ObjectiveMeasurer::find_exceeded_limit(const FieldView& state) const {
  for (size_t index = 0; index < measurers_.size(); ++index) {
    if (!measurers_[index]->is_valid(state)) return sets_[index]->get_info().validity_limit;
  }
  return std::nullopt;
}

}  // namespace gnnengine
