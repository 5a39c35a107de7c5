#include "model/design/sweep.hpp"

#include "tools/cli/design/flag_parsing.hpp"
#include "tools/cli/design/study_report.hpp"
#include "tools/cli/predictions.hpp"

namespace gnnengine {
namespace {

DesignSequence select_designs(const StudyInputs& inputs, const StudyArguments& study_arguments,
                              const SweepArguments& arguments) {
  const Model& model = inputs.get_model();
  if (!study_arguments.candidates_path.empty()) return inputs.get_candidates();
  if (!arguments.designs_path.empty()) {
    std::vector<NamedDesign> designs = read_design_table(arguments.designs_path, model);
    if (!inputs.get_family())
      check_designs(model, designs, study_arguments.device.thread_count, make_command_callbacks());
    return make_design_sequence(std::move(designs));
  }
  const DesignSpace space = parse_design_space(inputs, arguments.ranges);
  try {
    if (arguments.grid_size == 0)
      return make_latin_hypercube(space, arguments.latin_sample_count, study_arguments.seed);
    return with_error_context("--grid", [&] { return make_design_grid(space, arguments.grid_size); });
  } catch (const NoFreeDimensionError&) {
    throw Error("--range has fixed every parameter, so there is only one design; pass --latin 1");
  }
}

void add_extreme_animations(Report& report, Study& study, const SweepResult& sweep, size_t design_count) {
  if (sweep.has_invalid_design) return;
  const ObjectiveMetrics& metrics = study.get_metrics();
  for (const auto& set : metrics.get_sets()) {
    const std::string& ranking_metric = set->get_info().study_charts.ranking_metric;
    if (ranking_metric.empty()) continue;
    const size_t index = metrics.get_index(ranking_metric);
    const std::optional<MetricExtremes>& extremes = sweep.extremes[index];
    if (!extremes) continue;
    const auto add_animation = [&](const NamedDesign& design, std::string_view rank) {
      add_design_animation(report, study,
                           fmt::format("{}: the {} {}", design.name, rank, metrics.get_metrics()[index].label), design);
    };
    add_animation(extremes->lowest.design, "lowest");
    if (design_count > 1) add_animation(extremes->highest.design, "highest");
  }
}

}  // namespace

void run_sweep_command(const StudyArguments& study_arguments, const SweepArguments& arguments) {
  const StudyInputs inputs(study_arguments);
  const DesignSequence designs = select_designs(inputs, study_arguments, arguments);
  StudyCommand command(study_arguments, inputs, fmt::format("A sweep of {} designs", designs.design_count));
  const SweepResult sweep = command.run([&](Study& study) { return run_sweep(study, designs); });
  if (std::optional<Report>& report = command.report) {
    report->add_paragraph(fmt::format("Predicted by {}. {} has every design.", command.describe_source(study_arguments),
                                      study_arguments.output_path));
    add_sensitivity_ranking(*report, command.study, sweep.designs);
    add_study_charts(*report, command.study.get_metrics(), sweep.designs);
    add_extreme_animations(*report, command.study, sweep, designs.design_count);
    report->save();
  }
  fmt::print("{}: {} designs\n", study_arguments.output_path, designs.design_count);
}

}  // namespace gnnengine
