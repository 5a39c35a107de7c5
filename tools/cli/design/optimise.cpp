#include "model/design/optimiser.hpp"
#include "tools/cli/design/flag_parsing.hpp"
#include "tools/cli/design/study_report.hpp"

namespace gnnengine {
namespace {

std::string describe_goal(const OptimiseArguments& arguments) {
  const char* verb = !arguments.minimise.empty() ? "Minimise " : !arguments.maximise.empty() ? "Maximise " : "Reach ";
  return fmt::format("{}{}{}{}{}{}", verb, arguments.minimise, arguments.maximise, arguments.target,
                     arguments.constraints.empty() ? "" : ", subject to ", fmt::join(arguments.constraints, " and "));
}

std::vector<std::vector<std::string>> tabulate_best_design(const Model& model, const DesignResult& best,
                                                           const ObjectiveMetrics& metrics) {
  std::vector<std::vector<std::string>> rows{{"", "best"}};
  if (!best.design.source.empty()) rows.push_back({"candidate", best.design.name});
  for (const std::string& name : list_design_parameters(model.config))
    rows.push_back({name, fmt::format("{:.6g}", best.design.values.at(name))});
  for (size_t index = 0; index < best.metrics.size(); ++index)
    rows.push_back({metrics.get_metrics()[index].name, fmt::format("{:.6g}", best.metrics[index])});
  return rows;
}

}  // namespace

void run_optimise_command(const StudyArguments& study_arguments, const OptimiseArguments& arguments) {
  const StudyInputs inputs(study_arguments);
  const Model& model = inputs.get_model();
  const auto space = study_arguments.candidates_path.empty()
                         ? std::optional(parse_design_space(inputs, arguments.ranges))
                         : std::nullopt;
  require(!space || !space->dimensions().empty(), "--range has fixed every parameter");
  const std::string goal = describe_goal(arguments);
  StudyCommand command(study_arguments, inputs, goal);
  const ObjectiveMetrics& metrics = command.study.get_metrics();
  OptimisationProblem problem = with_error_context(goal, [&] {
    return OptimisationProblem(model, metrics, parse_objective(arguments), parse_constraints(arguments.constraints));
  });
  const OptimiserOptions options{static_cast<size_t>(arguments.evaluation_count), study_arguments.seed};
  const OptimisationResult result = command.run([&](Study& study) {
    return space ? optimise_design(study, *space, problem, options)
                 : select_best_design(study, inputs.get_candidates(), problem);
  });

  const std::vector<std::vector<std::string>> rows = tabulate_best_design(model, result.best, metrics);
  if (std::optional<Report>& report = command.report) {
    report->add_paragraph(fmt::format("Predicted by {}. {} has all {} trials.",
                                      command.describe_source(study_arguments), study_arguments.output_path,
                                      result.trial_count));
    report->add_table(rows);
    add_design_animation(*report, command.study, result.best.design.name, result.best.design);
    add_study_charts(*report, metrics, result.trials, &result.best);
    report->save();
  }
  for (const std::vector<std::string>& row : std::span(rows).subspan(1)) fmt::print("{:<32}{:>12}\n", row[0], row[1]);
}

}  // namespace gnnengine
