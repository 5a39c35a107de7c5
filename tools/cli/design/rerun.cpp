#include "model/design/solver_inputs.hpp"
#include "model/spec/model_file.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/design/commands.hpp"
#include "tools/cli/predictions.hpp"

namespace gnnengine {
namespace {

std::vector<NamedDesign> read_selected_designs(const Model& model, const RerunArguments& arguments) {
  std::vector<NamedDesign> designs = get_extension(arguments.designs_path) == ".toml"
                                         ? std::vector{read_design(arguments.designs_path)}
                                         : read_design_table(arguments.designs_path, model);
  for (const std::string& name : arguments.names) {
    require(std::ranges::count(designs, name, &NamedDesign::name) > 0, "{}: no design is named '{}'",
            arguments.designs_path, name);
  }
  std::erase_if(designs, [&](const NamedDesign& design) {
    return !arguments.names.empty() && std::ranges::count(arguments.names, design.name) == 0;
  });
  return designs;
}

}  // namespace

void run_rerun_command(const StudyArguments& study_arguments, const RerunArguments& arguments) {
  const Model model = load_model(study_arguments.model_path);
  require(model.config.geometry.has_value(),
          "{}: the model has no shape family; train with a --config that has [geometry]", study_arguments.model_path);
  const SolverInputOptions options{study_arguments.output_path, arguments.parameter_order.empty()
                                                                    ? model.config.solver.arguments
                                                                    : arguments.parameter_order};
  require(!options.parameter_order.empty(),
          "{}: the model has no solver.arguments; specify the solver's arguments with --arguments",
          study_arguments.model_path);
  try {
    for (const std::filesystem::path& directory :
         write_solver_inputs(model, read_selected_designs(model, arguments), options, make_command_callbacks()))
      fmt::print("{}\n", directory.string());
  } catch (const RunDirectoryExistsError& error) {
    throw Error("{}; choose another --out", error.what());
  }
}

}  // namespace gnnengine
