#include "model/design/solver_inputs.hpp"

#include <algorithm>
#include <forward_list>

#include "io/util/files.hpp"
#include "model/data/input_ranges.hpp"

namespace gnnengine {
namespace {

void write_design_files(const std::filesystem::path& directory, const Design& design,
                        std::span<const std::string> parameter_order) {
  std::string design_toml;
  for (const auto& [name, value] : design) design_toml += fmt::format("{} = {}\n", name, value);
  std::vector<double> values(parameter_order.size());
  std::ranges::transform(parameter_order, values.begin(), [&](const std::string& name) { return design.at(name); });
  write_text(directory / "design.toml", design_toml);
  write_text(directory / "arguments", fmt::format("{}\n", fmt::join(values, " ")));
}

}  // namespace

std::vector<std::filesystem::path> write_solver_inputs(const Model& model, std::span<const NamedDesign> designs,
                                                       const SolverInputOptions& options, const Callbacks& callbacks) {
  const std::vector<std::string> parameters = list_design_parameters(model.config);
  for (const std::string& name : options.parameter_order) {
    require(std::ranges::count(parameters, name) > 0, "unknown solver argument {}; expected one of: {}", name,
            fmt::join(parameters, ", "));
  }
  std::forward_list<StagedOutput> outputs;
  std::vector<std::filesystem::path> directories;
  for (const NamedDesign& design : designs) {
    callbacks.throw_if_cancelled();
    with_error_context(design.source, [&] { check_design(model, design.values); });
    for (const auto& [name, warning] : find_extrapolated_values(model, design.values))
      callbacks.log_line("warning: {}: {}", design.name, warning);
    const std::filesystem::path& directory = directories.emplace_back(options.output_directory / design.name);
    if (exists(directory))
      throw RunDirectoryExistsError("{}: already exists, and may contain a run", directory.string());
    const StagedOutput& output = outputs.emplace_front(directory, StagedOutput::Kind::directory, false);
    with_error_context(directory.string(),
                       [&] { write_design_files(output.path(), design.values, options.parameter_order); });
  }
  for (StagedOutput& output : outputs) output.commit();
  return directories;
}

}  // namespace gnnengine
