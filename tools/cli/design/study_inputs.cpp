#include "tools/cli/design/study_inputs.hpp"

#include <unistd.h>

#include "model/data/input_ranges.hpp"
#include "model/geometry/parametric_geometry.hpp"
#include "model/spec/model_file.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/workflow_advice.hpp"

namespace gnnengine {

StudyInputs::StudyInputs(const StudyArguments& arguments) : model_(load_model(arguments.model_path)) {
  const std::string& run_path = arguments.base_path.empty() ? arguments.candidates_path : arguments.base_path;
  with_flag_advice([&] { apply_prediction_config(model_, arguments.config_path, !run_path.empty()); });
  try {
    check_study_inputs(model_, ObjectiveMetrics(make_metric_sets(model_)), !run_path.empty());
  } catch (const MissingShapeFamilyError& error) {
    throw Error("{}: {}; pass --from or --candidates, or train with a --config that has [geometry]",
                arguments.model_path, error.what());
  } catch (const MissingMetricsError& error) {
    throw Error("{}: {}; it has no volume fraction, walls or outlets, so define [metrics] in a --config",
                arguments.model_path, error.what());
  }
  if (run_path.empty()) return;
  read_runs(run_path);
  if (arguments.base_path.empty()) return;
  require(designs_.size() == 1, "--from {}: expected one run, but found {}; compare runs with --candidates", run_path,
          designs_.size());
  with_error_context(run_path, [&] {
    if (const auto warning = check_constant_boundary_values(model_)) log_info("warning: {}", *warning);
    family_.emplace(model_, runs_.begin()->second.load_first_frame(), designs_[0].values);
  });
}

void StudyInputs::read_runs(const std::string& path) {
  const Callbacks callbacks = make_command_callbacks();
  const ImportOptions import_options = get_import_options(model_);
  ScratchFile& scratch =
      scratch_.emplace(std::filesystem::temp_directory_path() / fmt::format(".gnnengine-design-{}", getpid()));
  vtk::FrameWorkers workers(import_options, 0, callbacks);
  for (const vtk::RunSource& run : vtk::find_runs(path, import_options.frames, callbacks.log)) {
    const Design& design = designs_.emplace_back(NamedDesign{run.name, run.load_design().values, run.path}).values;
    for (const std::string& name : list_design_parameters(model_.config))
      require(design.contains(name), "{}: its design lacks {}, an input of the model; set it in its design.toml",
              run.path.string(), name);
    const auto entry =
        runs_.try_emplace(run.name, model_, run, design, model_.trained_step_count, workers, scratch).first;
    max_cell_count_ = std::max(max_cell_count_, entry->second.get_cell_count());
  }
  scratch.flush_for_reading();
}

DesignSequence StudyInputs::get_candidates() const {
  return family_ ? DesignSequence{} : make_design_sequence(designs_);
}

CaseFactory StudyInputs::make_case_factory() const {
  if (runs_.empty()) return {};
  return [this](const NamedDesign& design, std::map<std::string, std::string>& warnings) {
    InputRangeChecker checker(model_);
    std::vector<std::string> messages;
    SimulationCase simulation_case =
        family_ ? family_->make_case(design.values) : runs_.at(design.name).build_case(checker, messages);
    if (family_) checker.add_case(simulation_case, {}, model_.trained_step_count);
    std::ranges::move(checker.find_extrapolation(), std::back_inserter(messages));
    // An extrapolated parameter has its own warning, and usually causes these.
    if (warnings.empty() && !messages.empty()) warnings["the case"] = fmt::to_string(fmt::join(messages, "; "));
    return simulation_case;
  };
}

ParameterRanges StudyInputs::get_default_ranges() const {
  ParameterRanges ranges;
  const std::optional<ShapeFamily>& shapes = model_.config.geometry;
  for (const std::string& name : list_design_parameters(model_.config)) {
    const Interval range = get_run_value_range(model_, name);
    if (!(shapes && shapes->parameters.contains(name)) && std::isfinite(range.min_value)) ranges[name] = range;
  }
  if (!family_) return ranges;
  for (const std::string& name : family_->get_shape_values())
    ranges[name] = {family_->get_nominal_design().at(name), family_->get_nominal_design().at(name)};
  return ranges;
}

void StudyInputs::require_variable(const std::string& name, std::string_view flag) const {
  require(
      !family_ || std::ranges::count(family_->get_shape_values(), name) == 0,
      "{} {}: this value changed the mesh in training, and --from has only one mesh; compare meshes with --candidates",
      flag, name);
}

}  // namespace gnnengine
