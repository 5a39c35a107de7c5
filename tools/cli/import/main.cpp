#include "model/workflows/import_runs.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/workflow_advice.hpp"

namespace gnnengine {
namespace {

struct Arguments {
  ImportJob job;
  std::vector<std::string> run_paths;
  std::string output_path;
  std::string config_path;
  bool overwrite = false;
  bool append = false;
};

void run_import(const Arguments& arguments) {
  ImportJob job = arguments.job;
  job.run_paths.assign(arguments.run_paths.begin(), arguments.run_paths.end());
  job.output_path = arguments.output_path;
  job.config_path = arguments.config_path;
  if (arguments.overwrite) job.existing_output = ImportJob::ExistingOutput::overwrite;
  if (arguments.append) job.existing_output = ImportJob::ExistingOutput::append;
  const ImportResult result = with_flag_advice([&] { return import_runs(job, make_command_callbacks()); });
  fmt::print("{}: {} runs, {} frames\n", arguments.output_path, result.run_count, result.frame_count);
}

}  // namespace
}  // namespace gnnengine

int main(int argc, char** argv) {
  gnnengine::Arguments arguments;
  return gnnengine::run_command(
      argc, argv, "gnnengine-import", "Reads solver output into a data set.",
      "gnnengine-import runs/train --out train.h5", [&](CLI::App& app) {
        app.add_option("PATH", arguments.run_paths,
                       "A run (a directory of VTK frames, a .pvd or a .series) or a directory of runs")
            ->required();
        app.add_option("--out", arguments.output_path, "Output data set file")->required();
        app.add_option("--config", arguments.config_path, "TOML file with import settings");
        auto* overwrite_option = app.add_flag("--overwrite", arguments.overwrite, "Overwrite an existing data set");
        app.add_flag("--append", arguments.append, "Append the runs and frames that are missing from the data set")
            ->excludes(overwrite_option);
        app.add_flag("--skip-damaged", arguments.job.skips_damaged_files, "Skip corrupt files, and import the rest");
        app.add_option("--threads", arguments.job.process_count,
                       "Number of files to read in parallel (default: one per core, up to 16)")
            ->check(CLI::Range(1, 256));
        return [&] { gnnengine::run_import(arguments); };
      });
}
