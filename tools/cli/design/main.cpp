#include "io/hdf5/output_check.hpp"
#include "model/rollout/ensemble.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/design/commands.hpp"

namespace gnnengine {
namespace {

struct Arguments {
  StudyArguments study;
  SweepArguments sweep;
  OptimiseArguments optimise;
  ToleranceArguments tolerance;
  RerunArguments rerun;
};

CLI::App& add_command(CLI::App& app, const char* name, const char* description, const char* example,
                      StudyArguments& study_arguments) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.footer(fmt::format("Example:\n  gnnengine-design {} --model model.h5 {}", name, example));
  command.add_option("--model", study_arguments.model_path, "Model file from gnnengine-train")->required();
  return command;
}

CLI::App& add_study_command(CLI::App& app, const char* name, const char* description, const char* example,
                            StudyArguments& study_arguments) {
  CLI::App& command = add_command(app, name, description, example, study_arguments);
  command.add_option("--out", study_arguments.output_path, "Output CSV file with the metrics of each design")
      ->required();
  command.add_option("--from", study_arguments.base_path,
                     "Run whose run values and boundary values are varied, in place of a shape family");
  command.add_option("--config", study_arguments.config_path,
                     "TOML file that overrides the model's [metrics] and import settings");
  command.add_option("--report", study_arguments.report_path, "Output HTML report");
  command.add_option("--time", study_arguments.time,
                     "Time of the metrics (default: the end of the training runs, or the last step before any spray "
                     "leaves the domain)");
  command.add_option("--seed", study_arguments.seed, "Random seed for sampling designs and members")
      ->capture_default_str();
  command
      .add_option("--members", study_arguments.member_count,
                  "Number of members of a stochastic model for each design (default: 8, or 1 for tolerance)")
      ->check(CLI::Range(1, kMaxMemberCount));
  command.add_flag("--overwrite", study_arguments.overwrite, "Overwrite existing output files");
  add_device_flags(command, study_arguments.device);
  return command;
}

CLI::Option* add_range_option(CLI::App& command, std::vector<std::string>& ranges) {
  return command.add_option("--range", ranges, "Overrides a parameter's training range")->type_name("NAME=MIN[:MAX]");
}

CLI::Option* add_candidates_option(CLI::App& group, CLI::App& command, StudyArguments& arguments) {
  return group
      .add_option("--candidates", arguments.candidates_path, "Directory of runs, meshes or STL files to compare")
      ->type_name("DIR")
      ->excludes(command.get_option("--from"), command.get_option("--range"));
}

void add_percentiles_option(CLI::App& command, StudyArguments& arguments) {
  command
      .add_option("--percentiles", arguments.percentiles,
                  "Percentiles over the members, which add metrics such as drop_count_p95 (default: 5,95)")
      ->delimiter(',')
      ->check(CLI::Range(0, 100));
}

std::function<void()> define_options(CLI::App& app, Arguments& arguments) {
  app.require_subcommand(1);
  CLI::App& sweep_command = add_study_command(app, "sweep", "Predicts the metrics of many designs.",
                                              "--latin 200 --out sweep.csv --report sweep.html", arguments.study);
  CLI::Option_group* source_group = sweep_command.add_option_group("design source");
  source_group->add_option("--latin", arguments.sweep.latin_sample_count, "Number of Latin hypercube samples")
      ->check(CLI::Range(1, 1'000'000));
  source_group->add_option("--grid", arguments.sweep.grid_size, "Number of grid values per parameter")
      ->check(CLI::Range(2, 1'000'000));
  CLI::Option* designs_option = source_group->add_option("--designs", arguments.sweep.designs_path,
                                                         "CSV file with a name and the parameter values in each row");
  source_group->require_option(1);
  add_range_option(sweep_command, arguments.sweep.ranges)->excludes(designs_option);
  add_candidates_option(*source_group, sweep_command, arguments.study);
  add_percentiles_option(sweep_command, arguments.study);

  CLI::App& optimise_command = add_study_command(
      app, "optimise", "Searches for the best design.",
      "--minimise sauter_diameter --subject-to 'abs(deflection) < 2' --out search.csv", arguments.study);
  CLI::Option_group* goal_group = optimise_command.add_option_group("goal");
  goal_group->add_option("--minimise", arguments.optimise.minimise,
                         "Objective to minimise: a metric, or a formula of metrics and parameters");
  goal_group->add_option("--maximise", arguments.optimise.maximise, "Objective to maximise, in the same form");
  goal_group->add_option("--target", arguments.optimise.target, "Target value of a metric")->type_name("METRIC=VALUE");
  goal_group->require_option(1);
  optimise_command.add_option("--subject-to", arguments.optimise.constraints,
                              "Inequality constraint: two formulas separated by < or >");
  optimise_command
      .add_option("--evaluations", arguments.optimise.evaluation_count, "Maximum number of designs to evaluate")
      ->check(CLI::Range(10, 100'000))
      ->capture_default_str();
  add_range_option(optimise_command, arguments.optimise.ranges);
  add_candidates_option(optimise_command, optimise_command, arguments.study)->excludes("--evaluations");
  add_percentiles_option(optimise_command, arguments.study);

  CLI::App& tolerance_command =
      add_study_command(app, "tolerance", "Computes the percentiles of each metric under manufacturing scatter.",
                        "--design mine.toml --scatter p1=0.002 --scatter w=1% --out parts.csv", arguments.study);
  tolerance_command.add_option("--design", arguments.tolerance.design_path,
                               "TOML file with the nominal design (default: that of --from)");
  tolerance_command.add_option("--scatter", arguments.tolerance.scatters, "Standard deviation of a parameter")
      ->type_name("NAME=VALUE[%]")
      ->required();
  tolerance_command.add_option("--samples", arguments.tolerance.sample_count, "Number of Monte Carlo samples")
      ->check(CLI::Range(2, 1'000'000))
      ->capture_default_str();

  CLI::App& rerun_command = add_command(app, "rerun", "Writes the solver's arguments for selected designs.",
                                        "--designs search.csv --name best --out runs", arguments.study);
  rerun_command
      .add_option("--designs", arguments.rerun.designs_path, "CSV file of designs, or TOML file of one design")
      ->required();
  rerun_command.add_option("--name", arguments.rerun.names, "Names of the designs to select (default: all)");
  rerun_command
      .add_option("--arguments", arguments.rerun.parameter_order,
                  "Parameters in the solver's order (default: solver.arguments)")
      ->delimiter(',');
  rerun_command.add_option("--out", arguments.study.output_path, "Output directory, with one subdirectory per design")
      ->required()
      ->type_name("DIR");

  return [&] {
    // rerun overwrites nothing, and its --out may contain its inputs.
    if (!rerun_command)
      check_output_paths({arguments.study.output_path, arguments.study.report_path},
                         {arguments.study.model_path, arguments.study.config_path, arguments.sweep.designs_path,
                          arguments.tolerance.design_path});
    const bool samples_designs =
        sweep_command ? arguments.sweep.latin_sample_count > 0 : arguments.study.candidates_path.empty();
    arguments.study.is_seed_only_for_members = !samples_designs && app.get_subcommands()[0]->count("--seed") > 0;
    arguments.study.pools_members = tolerance_command.parsed();
    if (sweep_command) run_sweep_command(arguments.study, arguments.sweep);
    if (optimise_command) run_optimise_command(arguments.study, arguments.optimise);
    if (tolerance_command) run_tolerance_command(arguments.study, arguments.tolerance);
    if (rerun_command) run_rerun_command(arguments.study, arguments.rerun);
  };
}

}  // namespace
}  // namespace gnnengine

int main(int argc, char** argv) {
  gnnengine::Arguments arguments;
  return gnnengine::run_command(
      argc, argv, "gnnengine-design",
      "Runs design studies on the predicted metrics: over a shape family, the values of one run, or candidate meshes.",
      "gnnengine-design sweep --model model.h5 --latin 200 --out sweep.csv --report sweep.html",
      [&](CLI::App& app) { return gnnengine::define_options(app, arguments); });
}
