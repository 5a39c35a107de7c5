#include <nlohmann/json.hpp>

#include "tools/cli/eval/output.hpp"

namespace gnnengine {
namespace {

using Json = nlohmann::ordered_json;

Json to_json_or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

/// Returns the errors by field name, then by method.
Json convert_field_errors(std::span<const FieldErrors> fields, MethodErrors FieldErrors::* member) {
  Json object = Json::object();
  for (const FieldErrors& field : fields) {
    for (size_t method = 0; method < kPredictionMethodNames.size(); ++method)
      object[field.name][std::string(kPredictionMethodNames[method])] = to_json_or_null((field.*member)[method]);
  }
  return object;
}

/// Appends `errors` to `object`. A magnitude is a member of `object`; an objective is nested under its set's name.
Json append_errors(const EvaluationSummary& summary, const MeanErrors& errors, Json object) {
  for (const auto& [key, member] : {std::pair{"fields", &FieldErrors::mean_squared_errors},
                                    {"relative_l2", &FieldErrors::relative_l2_errors},
                                    {"unweighted_mse", &FieldErrors::unweighted_mean_squared_errors}})
    object[key] = convert_field_errors(errors.fields, member);
  if (summary.member_count > 1) {
    for (const FieldErrors& field : errors.fields) {
      const EnsembleSums& sums = field.ensemble_sums;
      object["ensemble"][field.name] = {{"crps", sums.get_crps()},
                                        {"spread_over_error", sums.get_spread_over_error()},
                                        {"coverage", sums.get_coverage()}};
    }
  }
  for (const MetricKind kind : {MetricKind::magnitude, MetricKind::objective}) {
    for (const MetricIndex index : summary.list_compared_metrics(kind)) {
      const std::optional<MetricErrors>& metric = errors.get_metric(index);
      if (!metric) continue;
      Json& parent = kind == MetricKind::objective ? object[summary.metric_sets[index.set].name] : object;
      Json& entry = parent[summary.get_metric(index).name];
      entry = {{"predicted", metric->predicted}, {"solver", metric->solver}};
      if (metric->interval) entry["interval"] = *metric->interval;
      if (kind == MetricKind::objective) entry["error"] = metric->error;
      entry["relative_error"] = metric->relative_error;
      if (kind == MetricKind::objective && !std::isnan(metric->r_squared)) entry["r2"] = metric->r_squared;
    }
  }
  return object;
}

void append_histograms(const EvaluationSummary& summary, std::span<const SampleHistogram> histograms, Json& object) {
  for (size_t set_index = 0; set_index < histograms.size(); ++set_index) {
    const MetricSetInfo& set = summary.metric_sets[set_index];
    if (!set.distribution) continue;
    for (const auto& [index, bin] : histograms[set_index].bins) {
      const MemberStatistics members(bin.members);
      object[set.name][set.distribution->name].push_back(
          {{"range", {SampleHistogram::get_lower_edge(index), SampleHistogram::get_lower_edge(index + 1)}},
           {"predicted", members.mean},
           {"solver", bin.solver},
           {"interval",
            {members.get_percentile(kIntervalPercentiles[0]), members.get_percentile(kIntervalPercentiles[1])}}});
    }
  }
}

Json convert_step(const EvaluationSummary& summary, const StepSummary& step) {
  return append_errors(summary, step.errors, {{"step", step.step}, {"time", to_json_or_null(step.time)}});
}

Json convert_frame(const EvaluationSummary& summary, const FrameErrorSummary& frame) {
  Json row = convert_step(summary, frame);
  for (size_t set_index = 0; set_index < summary.metric_sets.size(); ++set_index) {
    const MetricSetInfo& set = summary.metric_sets[set_index];
    const std::optional<Measurement>& measurement = frame.ground_truth_measurements[set_index];
    if (!measurement) continue;
    for (size_t metric = 0; metric < set.metrics.size(); ++metric)
      row["solver"][set.metrics[metric].name] = measurement->values[metric];
    if (set.distribution) row["solver"][set.distribution->name] = measurement->samples;
  }
  return row;
}

}  // namespace

void print_json(const EvaluationSummary& summary) {
  Json results = append_errors(summary, summary.errors, Json::object());
  if (summary.member_count > 1) {
    results["member_count"] = summary.member_count;
    results["nominal_coverage"] = get_nominal_coverage(summary.member_count);
  }
  append_histograms(summary, summary.histograms, results);
  results["horizons"] = Json::array();
  for (const HorizonErrors& horizon : summary.horizons) {
    results["horizons"].push_back(
        {{"step_count", horizon.step_count},
         {"unweighted_mse", convert_field_errors(horizon.fields, &FieldErrors::unweighted_mean_squared_errors)}});
  }
  for (const StepSummary& step : summary.steps) results["times"].push_back(convert_step(summary, step));
  for (const RunErrorSummary& run : summary.runs) {
    Json object = append_errors(summary, run.errors, {{"name", run.name}});
    append_histograms(summary, run.histograms, object);
    for (const FrameErrorSummary& frame : run.frames) object["times"].push_back(convert_frame(summary, frame));
    object["warnings"] = run.warnings;
    if (const std::optional<Confidence> confidence = run.confidence) {
      const auto values = confidence->list_values();
      for (const auto& [name, value] : values) object[name] = value;
    }
    results["runs"].push_back(std::move(object));
  }
  fmt::print("{}\n", results.dump(1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace gnnengine
