#include "tools/report/eval_report.hpp"

#include <algorithm>
#include "tools/report/ensemble_report.hpp"

namespace gnnengine {
namespace {

using Table = std::vector<std::vector<std::string>>;

/// One of the error measures of FieldErrors.
struct ErrorMeasure {
  MethodErrors FieldErrors::* errors;
  std::string_view name;
  std::string (*format_value)(double);

  std::string format_error(const FieldErrors& field, PredictionMethod method) const {
    const std::optional<double> error = (field.*errors).get_error(method);
    return error ? format_value(*error) : "-";
  }
};

std::string format_error_value(double error) { return fmt::format("{:.3g}", error); }

constexpr ErrorMeasure kRelativeL2{&FieldErrors::relative_l2_errors, "relative L2 error", format_percentage};
constexpr ErrorMeasure kMeanSquared{&FieldErrors::mean_squared_errors, "mean squared error", format_error_value};
constexpr ErrorMeasure kUnweighted{&FieldErrors::unweighted_mean_squared_errors, "", format_error_value};

constexpr std::array<std::pair<PredictionMethod, const char*>, 5> kMethodLabels{
    {{PredictionMethod::rollout, "rollout"},
     {PredictionMethod::first_frame, "no change"},
     {PredictionMethod::mean_trajectory, "mean run"},
     {PredictionMethod::one_step, "one step"},
     {PredictionMethod::previous_frame, "one step, no change"}}};

std::vector<Chart> make_error_charts(const EvaluationSummary& summary, const ErrorMeasure& measure) {
  const bool has_times =
      std::ranges::all_of(summary.steps, [](const StepSummary& row) { return row.time.has_value(); });
  std::vector<Chart> charts;
  for (size_t field = 0; field < summary.errors.fields.size(); ++field) {
    Chart& chart = charts.emplace_back(Chart{has_times ? "time" : "step",
                                             fmt::format("{} of {}", measure.name, summary.errors.fields[field].name),
                                             {},
                                             true});
    for (const auto& [method, label] : kMethodLabels) {
      if (method == PredictionMethod::previous_frame) continue;
      Chart::Series& series = chart.series.emplace_back(Chart::Series{label, {}});
      for (const StepSummary& row : summary.steps) {
        if (const std::optional<double> error = (row.errors.fields[field].*measure.errors).get_error(method))
          series.points.push_back({has_times ? row.time.value_or(NAN) : row.step, *error});
      }
    }
  }
  return charts;
}

/// Has a row per field and a column per method.
Table make_method_table(const EvaluationSummary& summary, const ErrorMeasure& measure) {
  Table rows{{"field"}};
  std::vector methods(kMethodLabels.begin(), kMethodLabels.end());
  if (summary.is_steady)
    methods = {{PredictionMethod::rollout, "model"}, {PredictionMethod::mean_trajectory, "mean run"}};
  for (const auto& [method, label] : methods) rows[0].emplace_back(label);
  for (const FieldErrors& field : summary.errors.fields) {
    std::vector<std::string>& row = rows.emplace_back(1, field.name);
    for (const auto& [method, label] : methods) row.push_back(measure.format_error(field, method));
  }
  return rows;
}

Table make_horizon_table(const EvaluationSummary& summary) {
  Table rows{{"steps"}};
  for (const HorizonErrors& horizon : summary.horizons) rows[0].push_back(std::to_string(horizon.step_count));
  for (size_t field = 0; field < summary.errors.fields.size(); ++field) {
    std::vector<std::string>& row = rows.emplace_back(1, summary.errors.fields[field].name);
    for (const HorizonErrors& horizon : summary.horizons)
      row.push_back(kUnweighted.format_error(horizon.fields[field], PredictionMethod::rollout));
  }
  return rows;
}

/// Returns all runs in their order or, if there are too many, those with the largest relative errors, NaN first.
std::vector<const RunErrorSummary*> select_listed_runs(const EvaluationSummary& summary) {
  constexpr size_t kMaxRunCount = 100;
  std::vector<const RunErrorSummary*> runs;
  runs.reserve(summary.runs.size());
  for (const RunErrorSummary& run : summary.runs) runs.push_back(&run);
  if (runs.size() <= kMaxRunCount) return runs;
  std::ranges::stable_sort(runs, std::greater{}, [](const RunErrorSummary* run) {
    double sum = 0;
    for (const FieldErrors& field : run->errors.fields)
      sum += field.relative_l2_errors.get_error(PredictionMethod::rollout).value_or(0);
    return std::isnan(sum) ? HUGE_VAL : sum;
  });
  runs.resize(kMaxRunCount);
  return runs;
}

/// Returns the metrics of kind `magnitude` that no objective metric of the same name replaces.
std::vector<MetricIndex> list_shown_magnitudes(const EvaluationSummary& summary) {
  const auto get_name = [&](MetricIndex index) { return summary.get_metric(index).name; };
  const std::vector<MetricIndex> objectives = summary.list_compared_metrics(MetricKind::objective);
  std::vector<MetricIndex> magnitudes = summary.list_compared_metrics(MetricKind::magnitude);
  std::erase_if(magnitudes,
                [&](MetricIndex index) { return std::ranges::count(objectives, get_name(index), get_name) > 0; });
  return magnitudes;
}

Table make_run_table(const EvaluationSummary& summary, std::span<const RunErrorSummary* const> runs) {
  const std::vector<MetricIndex> magnitudes = list_shown_magnitudes(summary);
  const std::vector<MetricIndex> objectives = summary.list_compared_metrics(MetricKind::objective);
  Table rows{{"run"}};
  for (const char* suffix : {"", ", MSE"}) {
    for (const FieldErrors& field : summary.errors.fields) rows[0].push_back(field.name + suffix);
  }
  for (const MetricIndex index : magnitudes) rows[0].push_back(summary.get_metric(index).label);
  for (const MetricIndex index : objectives) rows[0].push_back(summary.get_metric(index).name);
  const auto add_row = [&](const std::string& name, const MeanErrors& errors) {
    std::vector<std::string>& row = rows.emplace_back(1, name);
    for (const ErrorMeasure& measure : {kRelativeL2, kMeanSquared}) {
      for (const FieldErrors& field : errors.fields)
        row.push_back(measure.format_error(field, PredictionMethod::rollout));
    }
    for (const MetricIndex index : magnitudes)
      row.push_back(format_percentage(errors.get_metric(index).value_or(MetricErrors{}).relative_error));
    for (const MetricIndex index : objectives)
      row.push_back(format_error_value(errors.get_metric(index).value_or(MetricErrors{}).error));
  };
  add_row("all", summary.errors);
  for (const RunErrorSummary* run : runs) add_row(run->name, run->errors);
  return rows;
}

std::string describe_relative_errors(const RunErrorSummary& run, bool is_steady) {
  std::vector<std::string> parts;
  parts.reserve(run.errors.fields.size());
  for (const FieldErrors& field : run.errors.fields) {
    parts.push_back(fmt::format("{} {}", field.name, kRelativeL2.format_error(field, PredictionMethod::rollout)));
    if (!is_steady)
      parts.back() += fmt::format(" ({})", kRelativeL2.format_error(field, PredictionMethod::first_frame));
  }
  return fmt::format("Relative L2 error{}: {}", is_steady ? "" : " of the rollout (and of no change)",
                     fmt::join(parts, ", "));
}

std::vector<Chart> make_magnitude_charts(const EvaluationSummary& summary, const RunErrorSummary& run) {
  std::vector<Chart> charts;
  for (const MetricIndex index : list_shown_magnitudes(summary)) {
    Chart& chart = charts.emplace_back(
        Chart{"time", summary.get_metric(index).label, {{"model", {}}, {"solver", {}, Chart::Style::dashed}}});
    for (const FrameErrorSummary& frame : run.frames) {
      const MetricErrors metric = frame.errors.get_metric(index).value_or(MetricErrors{});
      chart.series[0].points.push_back({frame.time.value_or(NAN), metric.predicted});
      chart.series[1].points.push_back({frame.time.value_or(NAN), metric.solver});
    }
  }
  return charts;
}

Chart::Series make_cumulative_series(double time, std::span<const double> descending_samples) {
  Chart::Series series{fmt::format("t = {:g} ({})", time, descending_samples.size()), {}};
  for (size_t index = 0; index < descending_samples.size(); ++index) {
    series.points.push_back({descending_samples[index],
                             100 - 100 * static_cast<double>(index) / static_cast<double>(descending_samples.size())});
  }
  return series;
}

/// Plots each ground-truth metric of a set over time, and the set's distribution in up to three frames.
std::vector<Chart> make_ground_truth_charts(const MetricSetInfo& set, size_t set_index,
                                            std::span<const FrameErrorSummary> frames) {
  std::vector<Chart> charts;
  charts.reserve(set.metrics.size() + 1);
  for (const MetricInfo& metric : set.metrics) charts.push_back({"time", "the solver's " + metric.label, {{"", {}}}});
  if (set.distribution) charts.push_back({set.distribution->value_label, set.distribution->frequency_label});
  for (size_t frame_index = 0; frame_index < frames.size(); ++frame_index) {
    const std::optional<Measurement>& measurement = frames[frame_index].ground_truth_measurements[set_index];
    if (!measurement) continue;
    const double time = frames[frame_index].time.value_or(NAN);
    for (size_t metric = 0; metric < set.metrics.size(); ++metric)
      charts[metric].series[0].points.push_back({time, measurement->values[metric]});
    const bool is_plotted = (frames.size() - 1 - frame_index) % ceil_div<size_t>(frames.size(), 3) == 0;
    if (set.distribution && is_plotted && !measurement->samples.empty())
      charts.back().series.push_back(make_cumulative_series(time, measurement->samples));
  }
  return charts;
}

void add_run(Report& report, const EvaluationSummary& summary, const RunErrorSummary& run,
             std::span<const RolloutAnimation> members) {
  const std::string errors = describe_relative_errors(run, summary.is_steady);
  for (const RolloutAnimation& member : members)
    report.add_animation(member, summary.member_count > 1 ? "The mean of the members: " + errors : errors);
  const RolloutAnimation& animation = members[0];
  const size_t frame_count =
      std::min(run.frames.size(), animation.count_valid_frames(RolloutAnimation::Source::solver));
  std::vector<Chart> charts = make_magnitude_charts(summary, run);
  for (size_t set_index = 0; set_index < summary.metric_sets.size(); ++set_index) {
    const MetricSetInfo& set = summary.metric_sets[set_index];
    if (set.kind != MetricKind::ground_truth_only) continue;
    std::ranges::move(make_ground_truth_charts(set, set_index, std::span(run.frames).first(frame_count)),
                      std::back_inserter(charts));
  }
  std::ranges::move(make_histogram_charts(summary, run.histograms), std::back_inserter(charts));
  report.add_charts(charts);
}

void add_run_table(Report& report, const EvaluationSummary& summary) {
  report.add_heading("Errors by run");
  report.add_paragraph("The prediction's relative L2 error and mean squared error (MSE) in each field.");
  for (size_t set_index = 0; set_index < summary.metric_sets.size(); ++set_index) {
    const std::string& note = summary.metric_sets[set_index].error_note;
    if (!note.empty() && summary.errors.has_metrics(set_index)) report.add_paragraph(note);
  }
  const std::vector<const RunErrorSummary*> runs = select_listed_runs(summary);
  if (runs.size() < summary.runs.size()) {
    report.add_paragraph(fmt::format("The {} of {} runs with the largest relative errors are listed.", runs.size(),
                                     summary.runs.size()));
  }
  report.add_table(make_run_table(summary, runs));
}

void add_objective_tables(Report& report, const EvaluationSummary& summary) {
  Table rows{{"metric", "model", "solver", "mean error", "relative error", "R²"}};
  std::vector<Chart> charts;
  for (const MetricIndex index : summary.list_compared_metrics(MetricKind::objective)) {
    const MetricInfo& metric = summary.get_metric(index);
    const MetricErrors errors = summary.errors.get_metric(index).value_or(MetricErrors{});
    rows.push_back({metric.label, format_error_value(errors.predicted), format_error_value(errors.solver),
                    format_error_value(errors.error),
                    std::isnan(errors.relative_error) ? "-" : format_percentage(errors.relative_error),
                    std::isnan(errors.r_squared) ? "-" : fmt::format("{:.4f}", errors.r_squared)});
    if (std::ranges::count(summary.metric_sets[index.set].study_charts.sensitivity_metrics, metric.name) == 0 ||
        !summary.is_steady)
      continue;
    Chart& chart = charts.emplace_back(
        Chart{metric.label + ", solver", "model", {{"runs", {}, Chart::Style::dots}, {"exact", {}}}});
    for (const RunErrorSummary& run : summary.runs) {
      const std::optional<MetricErrors>& values = run.errors.get_metric(index);
      if (!values) continue;
      chart.series[0].points.push_back({values->solver, values->predicted});
      chart.series[0].tooltips.push_back(run.name);
      chart.series[1].points.push_back({values->solver, values->solver});
    }
  }
  if (rows.size() == 1) return;
  report.add_heading("Metrics");
  report.add_table(rows);
  report.add_charts(charts);
}

}  // namespace

void write_eval_report(Report& report, const EvaluationSummary& summary, std::span<const RolloutAnimation> animations) {
  report.add_heading("Relative L2 errors");
  report.add_paragraph(
      summary.is_steady
          ? "‖prediction − solver‖ / ‖solver‖ over each run's nodes, averaged over the runs."
          : "‖prediction − solver‖ / ‖solver‖ over each run's nodes and times, averaged over the runs. The baseline "
            "\"no change\" repeats the first frame.");
  report.add_table(make_method_table(summary, kRelativeL2));
  if (!summary.is_steady) report.add_charts(make_error_charts(summary, kRelativeL2));
  add_objective_tables(report, summary);
  add_ensemble_section(report, summary);
  size_t shown_run_count = 0;
  for (auto first = animations.begin(); first != animations.end(); ++shown_run_count) {
    const auto end =
        std::find_if(first, animations.end(), [&](const auto& other) { return other.name() != first->name(); });
    const auto run = std::ranges::find(summary.runs, first->name(), &RunErrorSummary::name);
    if (run != summary.runs.end()) add_run(report, summary, *run, {first, end});
    first = end;
  }
  if (shown_run_count < summary.runs.size())
    report.add_paragraph(fmt::format("Only the first {} of {} runs are shown.", shown_run_count, summary.runs.size()));
  add_run_table(report, summary);
  report.add_heading("Mean squared errors");
  report.add_paragraph("Weighted by volume, over all runs and times.");
  report.add_table(make_method_table(summary, kMeanSquared));
  if (!summary.is_steady) report.add_charts(make_error_charts(summary, kMeanSquared));
  if (!summary.horizons.empty()) {
    report.add_paragraph("Of the rollout, unweighted over the solver's nodes, up to each horizon.");
    report.add_table(make_horizon_table(summary));
  }
  report.save();
}

}  // namespace gnnengine
