// Imports solver output into a data set.
#pragma once

#include <filesystem>
#include <vector>

#include "core/base/callbacks.hpp"
#include "model/workflows/workflow_error.hpp"

namespace gnnengine {

struct ImportJob {
  /// What to do if `output_path` exists. `append` adds the runs and frames that the data set lacks.
  enum class ExistingOutput : uint8_t { refuse, overwrite, append };

  std::vector<std::filesystem::path> run_paths;  ///< Each is a run, or a directory that is searched for runs.
  std::filesystem::path output_path;
  std::filesystem::path config_path = {};  ///< Optional TOML file with import settings.
  ExistingOutput existing_output = ExistingOutput::refuse;
  bool skips_damaged_files = false;
  int process_count = 0;  ///< Files to read in parallel; 0 for one per core, up to 16.
};

/// The size of the data set, including the runs that it had before.
struct ImportResult {
  size_t run_count = 0;
  size_t frame_count = 0;
};

/// After an exception, `job.output_path` is unchanged. Other threads may run meanwhile, but may not call HDF5 or
/// another workflow.
ImportResult import_runs(const ImportJob& job, const Callbacks& callbacks = {});

}  // namespace gnnengine
