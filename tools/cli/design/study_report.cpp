#include "tools/cli/design/study_report.hpp"
#include "model/design/sensitivity.hpp"
#include "model/geometry/parametric_geometry.hpp"

namespace gnnengine {
namespace {

struct ChartAxis {
  std::string label;
  std::function<double(const DesignResult&)> get_value;
};

ChartAxis make_metric_axis(const ObjectiveMetrics& metrics, const std::string& name) {
  const size_t index = metrics.get_index(name);
  return {metrics.get_metrics()[index].label, [index](const DesignResult& result) { return result.metrics[index]; }};
}

ChartAxis make_parameter_axis(const std::string& name) {
  return {name, [name](const DesignResult& result) {
            return result.design.values.contains(name) ? result.design.values.at(name) : NAN;
          }};
}

Chart make_scatter_plot(const ChartAxis& x_axis, const ChartAxis& y_axis, std::span<const DesignResult> results,
                        const DesignResult* highlighted) {
  Chart chart{x_axis.label, y_axis.label, {{"", {}, Chart::Style::dots}}};
  for (const DesignResult& result : results) {
    chart.series[0].points.push_back({x_axis.get_value(result), y_axis.get_value(result)});
    chart.series[0].tooltips.push_back(result.design.name);
  }
  if (highlighted != nullptr) {
    chart.series.push_back({highlighted->design.name,
                            {{x_axis.get_value(*highlighted), y_axis.get_value(*highlighted)}},
                            Chart::Style::dots});
  }
  return chart;
}

}  // namespace

void add_study_charts(Report& report, const ObjectiveMetrics& metrics, const ResultSubsample& designs,
                      const DesignResult* highlighted) {
  const std::vector<DesignResult>& results = designs.get_results();
  std::vector<Chart> charts;
  for (const auto& set : metrics.get_sets()) {
    for (const auto& [x_name, y_name] : set->get_info().study_charts.trade_offs) {
      charts.push_back(make_scatter_plot(make_metric_axis(metrics, x_name), make_metric_axis(metrics, y_name), results,
                                         highlighted));
    }
  }
  report.add_heading("Trade-offs");
  if (designs.get_stride() > 1) report.add_paragraph(fmt::format("One design in {} is shown.", designs.get_stride()));
  report.add_charts(charts);
  charts.clear();
  for (const auto& [parameter, first_value] : results[0].design.values) {
    const ChartAxis x_axis = make_parameter_axis(parameter);
    if (std::ranges::count(results, first_value, x_axis.get_value) == std::ssize(results)) continue;
    for (const auto& set : metrics.get_sets()) {
      for (const std::string& name : set->get_info().study_charts.sensitivity_metrics)
        charts.push_back(make_scatter_plot(x_axis, make_metric_axis(metrics, name), results, highlighted));
    }
  }
  if (!charts.empty()) report.add_heading("Parameter sensitivity");
  report.add_charts(charts);
}

void add_design_animation(Report& report, Study& study, const std::string& title, const NamedDesign& design) {
  const Model& model = study.get_model();
  const SimulationCase simulation_case = study.make_case(design);
  const int step_count = std::max(study.get_step_count(), model.trained_step_count);
  const int first_step = model.is_steady() ? 1 : 0;
  RolloutAnimation animation(model, title, design.values, simulation_case.mesh, step_count + 1 - first_step);
  RolloutInput input(model, simulation_case, {1, study.get_ensemble_options().seed});
  study.get_predictor().roll_out(std::array{&input}, {0, step_count},
                                 [&](size_t /*case_index*/, int step, std::span<const float> state) {
                                   if (step >= first_step)
                                     animation.render_frame(step - first_step, (step - first_step) * model.time_step,
                                                            simulation_case.mesh.view(state));
                                 });
  report.add_animation(animation);
}

void add_sensitivity_ranking(Report& report, const Study& study, const ResultSubsample& designs) {
  const ObjectiveMetrics& metrics = study.get_metrics();
  const std::vector<std::string> parameters = list_design_parameters(study.get_model().config);
  std::vector<std::vector<std::string>> rows{{"metric", "rank", "parameter", "variance explained", "trend"}};
  for (size_t index = 0; index < metrics.get_metrics().size(); ++index) {
    if (!metrics.is_charted(index)) continue;
    for (int rank = 0; const Sensitivity& sensitivity : rank_sensitivities(designs.get_results(), parameters, index)) {
      rows.push_back({metrics.get_metrics()[index].label, std::to_string(++rank), sensitivity.parameter,
                      fmt::format("{:.1f}%", 100 * sensitivity.variance_fraction),
                      sensitivity.is_increasing ? "rising" : "falling"});
    }
  }
  if (rows.size() == 1) return;
  report.add_heading("Sensitivity ranking");
  report.add_paragraph(
      "From a fit of each metric by one quadratic for each parameter. Interactions cause the remaining variance.");
  report.add_table(rows);
}

}  // namespace gnnengine
