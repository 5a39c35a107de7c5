#include "model/design/tolerance_study.hpp"
#include "tools/cli/design/flag_parsing.hpp"
#include "tools/cli/design/study_report.hpp"

namespace gnnengine {
namespace {

std::vector<std::vector<std::string>> tabulate_percentiles(const ToleranceResult& result,
                                                           const ObjectiveMetrics& metrics) {
  constexpr std::array kPercentiles{5, 25, 50, 75, 95};
  std::vector<std::vector<std::string>> rows{{"metric", "nominal"}};
  for (const int percent : kPercentiles) rows[0].push_back(fmt::format("{}%", percent));
  for (const MetricDistribution& distribution : result.distributions) {
    rows.push_back({metrics.get_metrics()[distribution.metric_index].name,
                    fmt::format("{:.5g}", result.nominal.metrics[distribution.metric_index])});
    for (const int percent : kPercentiles)
      rows.back().push_back(fmt::format("{:.5g}", distribution.compute_percentile(percent)));
  }
  return rows;
}

std::vector<Chart> make_distribution_charts(const ToleranceResult& result, const ObjectiveMetrics& metrics) {
  std::vector<Chart> charts;
  for (const MetricDistribution& distribution : result.distributions) {
    Chart& chart = charts.emplace_back(
        Chart{metrics.get_metrics()[distribution.metric_index].label, "cumulative fraction of samples, %", {{"", {}}}});
    for (int percent = 0; percent <= 100; ++percent)
      chart.series[0].points.push_back({distribution.compute_percentile(percent), 1.0 * percent});
  }
  return charts;
}

NamedDesign read_nominal_design(const StudyInputs& inputs, const StudyArguments& study_arguments,
                                const ToleranceArguments& arguments) {
  const std::optional<CaseFamily>& family = inputs.get_family();
  require(family || !arguments.design_path.empty(), "--design is required without --from");
  NamedDesign nominal = arguments.design_path.empty()
                            ? NamedDesign{study_arguments.base_path, {}, study_arguments.base_path}
                            : read_design(arguments.design_path);
  with_error_context(nominal.source, [&] {
    if (!family) return check_design(inputs.get_model(), nominal.values);
    for (const auto& entry : nominal.values)
      require(family->get_nominal_design().contains(entry.first), "{} is not a parameter of the model", entry.first);
    nominal.values.insert(family->get_nominal_design().begin(), family->get_nominal_design().end());
    family->make_case(nominal.values);
  });
  return nominal;
}

}  // namespace

void run_tolerance_command(const StudyArguments& study_arguments, const ToleranceArguments& arguments) {
  const StudyInputs inputs(study_arguments);
  const NamedDesign nominal = read_nominal_design(inputs, study_arguments, arguments);
  const ToleranceOptions options{nominal.values, parse_standard_deviations(inputs, arguments.scatters, nominal.values),
                                 arguments.sample_count, study_arguments.seed};
  StudyCommand command(study_arguments, inputs, "Tolerances of " + nominal.name);
  const ToleranceResult result = command.run([&](Study& study) { return run_tolerance_study(study, options); });

  const ObjectiveMetrics& metrics = command.study.get_metrics();
  const std::vector<std::vector<std::string>> rows = tabulate_percentiles(result, metrics);
  if (std::optional<Report>& report = command.report) {
    report->add_paragraph(fmt::format("{} samples with the standard deviations {}, predicted by {}.",
                                      arguments.sample_count, fmt::join(arguments.scatters, ", "),
                                      command.describe_source(study_arguments)));
    report->add_table(rows);
    report->add_charts(make_distribution_charts(result, metrics));
    add_design_animation(*report, command.study, nominal.name, nominal);
    add_study_charts(*report, metrics, result.samples, &result.nominal);
    report->save();
  }
  for (const std::vector<std::string>& row : rows)
    fmt::print("{:<32}{:>12}\n", row[0], fmt::join(std::span(row).subspan(1), ""));
}

}  // namespace gnnengine
