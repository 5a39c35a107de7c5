#include "io/dataset/data_set.hpp"
#include "io/util/files.hpp"
#include "io/vtk/read_file.hpp"
#include "io/vtk/read_geometry.hpp"
#include "model/spec/model_file.hpp"
#include "model/workflows/run_summary.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/inspect/run_output.hpp"

namespace gnnengine {
namespace {

struct Arguments {
  std::string path;
  std::string config_path;
  bool json = false;
};

void inspect_runs(const Arguments& arguments) {
  const ImportOptions import_options = load_config(arguments.config_path).import_options;
  const std::vector<RunSummary> runs = summarise_runs(arguments.path, import_options, make_command_callbacks());
  arguments.json ? print_runs_as_json(runs, {{"kind", "runs"}}) : print_runs_as_tables(runs);
  for (const RunSummary& run : runs) {
    if (std::ranges::any_of(run.frames.back().fields, is_predicted, &FieldRange::role)) continue;
    log_info("warning: {}: no field would be predicted; to import the run, list its fields under [fields] in a config",
             run.name);
  }
}

void inspect_data_set(const Arguments& arguments) {
  const DataSet data(arguments.path);
  const std::vector<RunSummary> runs = summarise_data_set(data, make_command_callbacks());
  if (arguments.json) return print_runs_as_json(runs, {{"kind", "data set"}, {"format_version", data.version()}});
  size_t frame_count = 0;
  for (const RunSummary& run : runs) frame_count += run.frames.size();
  fmt::print("A data set of format version {}: {} runs, {} frames\n", data.version(), runs.size(), frame_count);
  print_runs_as_tables(runs);
}

void print_network(const NetworkConfig& config, int version, bool as_json) {
  const Json result{{"kind", "plain network"},
                    {"format_version", version},
                    {"node_inputs", config.node_input_count},
                    {"edge_inputs", config.edge_input_count},
                    {"outputs", config.output_count},
                    {"width", config.width},
                    {"blocks", config.block_count},
                    {"activation", kActivationNames[static_cast<size_t>(config.activation)]},
                    {"aggregation", kReductionNames[static_cast<size_t>(config.aggregation)]}};
  if (as_json) return print_json(result);
  for (const auto& item : result.items()) fmt::print("{:<16}{}\n", item.key(), item.value().dump());
}

void inspect_model(const Arguments& arguments, int version) {
  if (const auto plain_network = load_plain_network(arguments.path))
    return print_network(plain_network->config, version, arguments.json);
  const Model model = load_model(arguments.path);
  size_t weight_count = 0;
  for (const auto& [name, array] : model.weights) weight_count += array.values.size();
  Json result{{"kind", "model"},
              {"format_version", version},
              {"weights", weight_count},
              {"time_step", model.time_step},
              {"trained_steps", model.trained_step_count},
              {"mesh", convert_to_json(model.mesh_template.domain, model.mesh_template.node_kind)},
              {"cells", model.mesh_template.base.size()}};
  const FeatureStatistics& scaling = model.normalisation.state;
  std::string table = fmt::format("  {:<20}{:<18}{:>14}{:>14}\n", "field", "role", "mean", "deviation");
  size_t channel = 0;
  for (const FieldSpec& field : model.fields) {
    Json row = convert_to_json(field);
    for (int component = 0; component < field.components; ++component, ++channel) {
      const double mean = scaling.means[channel] + field.get_offset(component);
      row["means"].push_back(mean);
      row["deviations"].push_back(scaling.stds[channel]);
      table += fmt::format("  {:<19} {:<18}{:>14.6g}{:>14.6g}\n", sanitize_for_terminal(field.name),
                           get_role_name(field.role), mean, scaling.stds[channel]);
    }
    result["fields"].push_back(std::move(row));
  }
  if (!model.ranges.empty()) table += fmt::format("  {:<38}{:>14}{:>14}\n", "input in training", "lowest", "highest");
  for (const auto& [name, range] : model.ranges) {
    result["ranges"][name] = {range.min_value, range.max_value};
    table += fmt::format("  {:<38}{:>14.6g}{:>14.6g}\n", sanitize_for_terminal(name), range.min_value, range.max_value);
  }
  const Provenance& provenance = model.provenance;
  if (!provenance.engine_version.empty()) {
    result.update({{"seed", provenance.seed},
                   {"data_fingerprint", provenance.data_fingerprint},
                   {"engine_version", provenance.engine_version},
                   {"started_from", provenance.base_model_fingerprint}});
    table +=
        sanitize_for_terminal(fmt::format("  trained by gnnengine {} with seed {} on data with the fingerprint {}",
                                          provenance.engine_version, provenance.seed, provenance.data_fingerprint)) +
        "\n";
  }
  result["config"] = to_toml(model.config);
  if (arguments.json) return print_json(result);
  fmt::print("A model of format version {}: {} weights, trained on up to {} time steps of {:g}\n", version,
             weight_count, model.trained_step_count, model.time_step);
  fmt::print("  {} from {}; values on {}\n{}\n{}",
             model.mesh_template.base.empty() ? "each run's own mesh"
                                              : fmt::format("{} cells", model.mesh_template.base.size()),
             model.mesh_template.domain.to_string(), describe_node_kind(model.mesh_template.node_kind), table,
             to_toml(model.config));
}

void inspect_path(const Arguments& arguments) {
  // Solver files are opened only in the importer's worker processes.
  if (vtk::is_mesh_file(arguments.path) || vtk::is_geometry_file(arguments.path)) return inspect_runs(arguments);
  const std::optional<hdf5::FormatHeader> header =
      with_error_context(arguments.path, [&] { return hdf5::read_format_header(arguments.path); });
  if (!header) return inspect_runs(arguments);
  require(arguments.config_path.empty(), "{}: --config applies only to a solver's files, but this is a {}",
          arguments.path, header->kind);
  header->kind == kModelKind ? inspect_model(arguments, header->version) : inspect_data_set(arguments);
}

}  // namespace
}  // namespace gnnengine

int main(int argc, char** argv) {
  gnnengine::Arguments arguments;
  return gnnengine::run_command(
      argc, argv, "gnnengine-inspect", "Validates a run, a data set or a model, and summarises its contents.",
      "gnnengine-inspect runs/train-00", [&](CLI::App& app) {
        app.add_option("PATH", arguments.path, "A run, a directory of runs, a data set or a model")->required();
        app.add_option("--config", arguments.config_path, "TOML file with import settings for a run's files");
        app.add_flag("--json", arguments.json, "Print JSON instead of tables");
        return [&] { gnnengine::inspect_path(arguments); };
      });
}
