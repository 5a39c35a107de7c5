// The metric sets of kind `objective`, concatenated into one list of metrics.
#pragma once

#include "model/evaluation/metric_set.hpp"

namespace gnnengine {

class ObjectiveMetrics {
 public:
  /// Selects the sets of kind `objective`. Throws if two of their metrics have the same name. Each of `percentiles`
  /// appends a copy of all metrics, for that percentile over an ensemble's members.
  explicit ObjectiveMetrics(MetricSets metric_sets, std::vector<int> percentiles = {});

  const MetricSets& get_sets() const { return sets_; }
  const std::vector<MetricInfo>& get_metrics() const { return metrics_; }
  std::vector<std::string> list_names() const;
  /// Whether reports plot the metric with `index`: all of a small set, and else its sensitivity metrics.
  bool is_charted(size_t index) const;
  /// Returns the index of `name` in get_metrics(). Throws if there is no such metric.
  size_t get_index(const std::string& name) const;
  /// Returns one value per get_metrics(), from ObjectiveMeasurer::measure of each member.
  std::vector<double> summarise_members(std::span<const Measurement> members) const;

 private:
  MetricSets sets_;
  std::vector<int> percentiles_;
  std::vector<MetricInfo> metrics_;
};

/// Measures all objective metrics of one simulation case. Thread-safe.
class ObjectiveMeasurer {
 public:
  ObjectiveMeasurer(const ObjectiveMetrics& metrics, const Model& model, const Design& design, const ModelMesh& mesh);

  /// Returns one value per ObjectiveMetrics::get_metrics(), without the percentiles.
  std::vector<double> measure(const FieldView& state) const;
  /// Returns the limit of the first set for which `state` is invalid, or nullopt if it is valid for all sets.
  std::optional<ValidityLimit> find_exceeded_limit(const FieldView& state) const;

 private:
  MetricSets sets_;
  std::vector<std::unique_ptr<Measurer>> measurers_;
};

}  // namespace gnnengine
