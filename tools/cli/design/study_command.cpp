#include "tools/cli/design/study_command.hpp"

#include "tools/cli/command.hpp"
#include "tools/cli/predictions.hpp"

namespace gnnengine {

namespace {

EnsembleOptions make_ensemble_options(const StudyArguments& arguments, const Model& model) {
  EnsembleOptions options = with_error_context(arguments.model_path, [&] {
    return resolve_ensemble_options(model, arguments.member_count,
                                    arguments.is_seed_only_for_members ? std::optional(arguments.seed) : std::nullopt,
                                    arguments.pools_members ? 1 : kDefaultMemberCount);
  });
  options.seed = arguments.seed;
  return options;
}

std::vector<int> select_percentiles(const StudyArguments& arguments, const Model& model) {
  const bool has_members = make_ensemble_options(arguments, model).member_count > 1;
  require(has_members || arguments.percentiles.empty(),
          "--percentiles requires a stochastic model and several --members");
  if (!has_members || arguments.pools_members || !arguments.percentiles.empty()) return arguments.percentiles;
  return {kIntervalPercentiles.begin(), kIntervalPercentiles.end()};
}

StudyOptions make_study_options(const StudyArguments& arguments, const StudyInputs& inputs) {
  StudyOptions options{.table_path = arguments.output_path,
                       .overwrite = arguments.overwrite,
                       .time = arguments.time,
                       .time_option_name = "--time",
                       .predictor = make_predictor_options(arguments.device, arguments.model_path),
                       .make_case = inputs.make_case_factory(),
                       .ensemble = make_ensemble_options(arguments, inputs.get_model())};
  options.predictor.max_cell_count = inputs.get_max_cell_count();
  return options;
}

}  // namespace

StudyCommand::StudyCommand(const StudyArguments& arguments, const StudyInputs& inputs, std::string report_title)
    : study(inputs.get_model(),
            ObjectiveMetrics(make_metric_sets(inputs.get_model()), select_percentiles(arguments, inputs.get_model())),
            make_study_options(arguments, inputs), make_command_callbacks()) {
  if (!arguments.report_path.empty())
    report.emplace(arguments.report_path, arguments.overwrite, std::move(report_title));
  if (const std::optional<CaseFamily>& family = inputs.get_family()) {
    for (const std::string& note : family->get_notes()) study.add_note(note);
  }
}

std::string StudyCommand::describe_source(const StudyArguments& arguments) const {
  return study.get_model().is_steady() ? arguments.model_path
                                       : fmt::format("{} at t = {:g}", arguments.model_path, study.get_time());
}

}  // namespace gnnengine
