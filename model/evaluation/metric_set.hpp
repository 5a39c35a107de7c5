// The extension point for named scalars that are computed from a state, such as integrals, lengths or forces.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/mesh/field_view.hpp"
#include "model/data/simulation_case.hpp"

namespace gnnengine {

/// Selects where the metrics of a set are used, and how their errors are reported.
enum class MetricKind : uint8_t {
  /// Objectives and constraints of design studies. Evaluation reports their absolute errors.
  objective,
  /// Positive quantities. Evaluation reports their relative errors over the frames with a positive ground truth.
  magnitude,
  /// Quantities that the model's mesh does not resolve. Evaluation measures only the ground truth.
  ground_truth_only,
};

struct MetricInfo {
  std::string name;   ///< The identifier in formulas, CSV columns and JSON.
  std::string label;  ///< For chart axes and table headings.
  /// If not empty, the metric is always NaN for this model. Completes the sentence "<name> requires ...".
  std::string unmet_requirement = {};
};

/// Describes Measurement::samples.
struct DistributionInfo {
  std::string name;
  std::string value_label;  ///< The x axis of its chart.
  std::string
      frequency_label;  ///< The y axis: of a histogram or, for the kind `ground_truth_only`, cumulative in per cent.
};

/// The condition under which Measurer::is_valid returns false, for messages of the form "the <subject> <predicate>".
struct ValidityLimit {
  std::string subject = "state";
  std::string predicate = "leaves the valid range of the metrics";
};

/// The metrics, by name, that the report of a design study plots.
struct StudyChartInfo {
  std::vector<std::array<std::string, 2>> trade_offs = {};  ///< The x and y metric of each scatter plot.
  std::vector<std::string> sensitivity_metrics = {};        ///< Plotted against each varied parameter.
  std::string ranking_metric = {};                          ///< A sweep animates the designs at its extremes.
};

struct MetricSetInfo {
  std::string name;
  std::string title;
  MetricKind kind = MetricKind::objective;
  std::vector<MetricInfo> metrics = {};
  std::optional<DistributionInfo> distribution = {};
  ValidityLimit validity_limit = {};
  StudyChartInfo study_charts = {};
  std::string error_note = {};  ///< A paragraph above the errors in the evaluation report.
  /// Whether compute_rollout_errors reports the relative error of the first metric.
  bool is_used_in_validation = false;
  bool is_reported_with_predictions = false;  ///< Whether predict_to_directory measures each last state.
};

struct Measurement {
  std::vector<double> values;        ///< One per MetricSetInfo::metrics. NaN where a metric is undefined.
  std::vector<double> samples = {};  ///< Of MetricSetInfo::distribution, in descending order.
};

/// Measures the states of one simulation case. A state may be on any mesh of the case's domain. The methods are called
/// concurrently.
class Measurer {
 public:
  virtual ~Measurer() = default;

  virtual Measurement measure(const FieldView& state) const = 0;
  /// Returns false if the values are invalid for `state` and for all later states of its trajectory.
  virtual bool is_valid(const FieldView& /*state*/) const { return true; }
};

class MetricSet {
 public:
  explicit MetricSet(MetricSetInfo info) : info_(std::move(info)) {}
  virtual ~MetricSet() = default;

  const MetricSetInfo& get_info() const { return info_; }
  /// Called concurrently. The measurer may keep a reference only to `model`. `design` is empty if it is unknown.
  virtual std::unique_ptr<Measurer> make_measurer(const Model& model, const Design& design,
                                                  const ModelMesh& mesh) const = 0;

 private:
  MetricSetInfo info_;
};

using MetricSets = std::vector<std::shared_ptr<const MetricSet>>;

/// Returns a set whose measurers are constructed as `MeasurerType(model, design, mesh)`.
template <class MeasurerType>
std::shared_ptr<const MetricSet> make_metric_set(MetricSetInfo info) {
  struct Implementation final : MetricSet {
    using MetricSet::MetricSet;
    std::unique_ptr<Measurer> make_measurer(const Model& model, const Design& design,
                                            const ModelMesh& mesh) const override {
      return std::make_unique<MeasurerType>(model, design, mesh);
    }
  };
  return std::make_shared<Implementation>(std::move(info));
}

/// Returns one measurer per set.
std::vector<std::unique_ptr<Measurer>> make_measurers(const MetricSets& metric_sets, const Model& model,
                                                      const Design& design, const ModelMesh& mesh);

/// Returns the registered metric sets that apply to `model`. Defined in model/registry/metric_sets.cpp.
MetricSets make_metric_sets(const Model& model);

}  // namespace gnnengine
