#include "tools/cli/command.hpp"
#include "tools/cli/eval/output.hpp"

namespace gnnengine {
namespace {

struct TableRow {
  std::string label;
  const MeanErrors* errors;
};

/// Returns one row per time step, then one per run.
std::vector<TableRow> list_rows(const EvaluationSummary& summary) {
  std::vector<TableRow> rows;
  rows.reserve(summary.steps.size() + summary.runs.size());
  for (const StepSummary& step : summary.steps)
    rows.push_back(
        {step.time ? fmt::format("t = {:.6g}", *step.time) : fmt::format("step {}", step.step), &step.errors});
  for (const RunErrorSummary& run : summary.runs) rows.push_back({sanitize_for_terminal(run.name), &run.errors});
  return rows;
}

void print_field_heading(const std::string& title) {
  fmt::print("\n{:<20}{:>12}{:>12}{:>12}{:>12}{:>12}\n", sanitize_for_terminal(title), "one step", "no change",
             "rollout", "no change", "mean run");
}

std::string format_squared_error(double error) { return fmt::format("{:.3e}", error); }

void print_field_row(const std::string& label, const MethodErrors& errors, std::string (*format_error)(double)) {
  fmt::print("  {:<18}", sanitize_for_terminal(label));
  for (const std::optional<double>& error : errors) fmt::print("{:>12}", error ? format_error(*error) : "-");
  fmt::print("\n");
}

void print_horizon_tables(const EvaluationSummary& summary) {
  if (summary.horizons.empty()) return;
  fmt::print("\nMean squared errors over the solver's nodes, unweighted, up to each horizon\n");
  for (size_t field = 0; field < summary.errors.fields.size(); ++field) {
    print_field_heading(summary.errors.fields[field].name);
    for (const HorizonErrors& horizon : summary.horizons) {
      print_field_row(fmt::format("to step {}", horizon.step_count),
                      horizon.fields[field].unweighted_mean_squared_errors, format_squared_error);
    }
  }
}

void print_relative_error_tables(const EvaluationSummary& summary) {
  fmt::print("\nRelative L2 errors over each run's nodes and times\n");
  for (size_t field = 0; field < summary.errors.fields.size(); ++field) {
    print_field_heading(summary.errors.fields[field].name);
    for (const RunErrorSummary& run : summary.runs)
      print_field_row(run.name, run.errors.fields[field].relative_l2_errors, format_percentage);
  }
  print_field_heading("Mean over runs");
  for (const FieldErrors& field : summary.errors.fields)
    print_field_row(field.name, field.relative_l2_errors, format_percentage);
}

void print_metric_heading(std::string_view title) {
  fmt::print("\n{:<20}{:>12}{:>12}{:>12}\n", title, "rollout", "solver", "mean error");
}

/// Prints nothing if `errors` is empty.
void print_metric_row(std::string_view label, const std::optional<MetricErrors>& errors) {
  if (!errors) return;
  fmt::print("  {:<18}{:>12.4g}{:>12.4g}{:>11.2f}%\n", label, errors->predicted, errors->solver,
             100 * errors->relative_error);
}

void print_objective_tables(const EvaluationSummary& summary) {
  std::optional<size_t> current_set;
  for (const MetricIndex index : summary.list_compared_metrics(MetricKind::objective)) {
    if (std::exchange(current_set, index.set) != index.set) {
      fmt::print("\n{:<34}{:>12}{:>12}{:>12}{:>12}{:>12}{}\n", summary.metric_sets[index.set].title,
                 summary.is_steady ? "model" : "rollout", "solver", "mean error", "relative", "R2",
                 summary.member_count > 1 ? "   5th to 95th percentile" : "");
    }
    const MetricErrors errors = summary.errors.get_metric(index).value_or(MetricErrors{});
    fmt::print("  {:<32}{:>12.4g}{:>12.4g}{:>12.3g}{:>12}{:>12}{}\n", summary.get_metric(index).name, errors.predicted,
               errors.solver, errors.error,
               std::isnan(errors.relative_error) ? "-" : format_percentage(errors.relative_error),
               std::isnan(errors.r_squared) ? "-" : fmt::format("{:.4f}", errors.r_squared),
               errors.interval ? fmt::format("   {:.4g}", fmt::join(*errors.interval, " to ")) : "");
  }
}

void print_ensemble_table(const EvaluationSummary& summary) {
  if (summary.member_count == 1) return;
  fmt::print("\n{:<34}{:>12}{:>16}{:>12}\n", fmt::format("Ensemble of {} members", summary.member_count), "CRPS",
             "spread / error", "coverage");
  for (const FieldErrors& field : summary.errors.fields) {
    const EnsembleSums& sums = field.ensemble_sums;
    fmt::print("  {:<32}{:>12.3e}{:>16.2f}{:>12}\n", sanitize_for_terminal(field.name), sums.get_crps(),
               sums.get_spread_over_error(), format_percentage(sums.get_coverage()));
  }
  fmt::print("  {:<44}{:>16.2f}{:>12}\n", "if calibrated", 1.0,
             format_percentage(get_nominal_coverage(summary.member_count)));
}

void print_steady_tables(const EvaluationSummary& summary) {
  fmt::print("{:<34}", "Relative L2 errors");
  for (const FieldErrors& field : summary.errors.fields) fmt::print(" {:>11}", sanitize_for_terminal(field.name));
  fmt::print("{:>12}\n", "expected");
  const auto print_row = [](const std::string& label, const MeanErrors& errors, PredictionMethod method,
                            double expected_error) {
    fmt::print("  {:<32}", sanitize_for_terminal(label));
    for (const FieldErrors& field : errors.fields) {
      const std::optional<double> error = field.relative_l2_errors.get_error(method);
      fmt::print(" {:>{}}", error ? format_percentage(*error) : "-", std::max<size_t>(field.name.size(), 11));
    }
    fmt::print("{:>12}\n", std::isnan(expected_error) ? "-" : format_percentage(expected_error));
  };
  for (const RunErrorSummary& run : summary.runs)
    print_row(run.name, run.errors, PredictionMethod::rollout, run.confidence.value_or(Confidence{}).expected_error);
  print_row("mean over runs", summary.errors, PredictionMethod::rollout, NAN);
  print_row("baseline: the mean run", summary.errors, PredictionMethod::mean_trajectory, NAN);
  print_ensemble_table(summary);
  print_objective_tables(summary);
}

}  // namespace

void print_tables(const EvaluationSummary& summary) {
  if (summary.is_steady) return print_steady_tables(summary);
  const std::vector<TableRow> rows = list_rows(summary);
  fmt::print("Mean squared errors on the solver's cells, weighted by volume\n");
  for (size_t field = 0; field < summary.errors.fields.size(); ++field) {
    print_field_heading(summary.errors.fields[field].name);
    for (const TableRow& row : rows)
      print_field_row(row.label, row.errors->fields[field].mean_squared_errors, format_squared_error);
  }
  const std::vector<MetricIndex> magnitudes = summary.list_compared_metrics(MetricKind::magnitude);
  for (const MetricIndex index : magnitudes) {
    print_metric_heading(summary.get_metric(index).label);
    for (const TableRow& row : rows) print_metric_row(row.label, row.errors->get_metric(index));
  }

  print_field_heading("All runs and times");
  for (const FieldErrors& field : summary.errors.fields)
    print_field_row(field.name, field.mean_squared_errors, format_squared_error);
  if (!magnitudes.empty()) print_metric_heading("");
  for (const MetricIndex index : magnitudes)
    print_metric_row(summary.get_metric(index).label, summary.errors.get_metric(index));
  print_ensemble_table(summary);
  print_objective_tables(summary);
  print_horizon_tables(summary);
  print_relative_error_tables(summary);
}

}  // namespace gnnengine
