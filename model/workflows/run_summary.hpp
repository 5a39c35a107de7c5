// Validates and summarises every frame of solver output or of a data set.
#pragma once

#include "core/base/callbacks.hpp"
#include "io/dataset/data_set.hpp"
#include "model/data/frame_summary.hpp"

namespace gnnengine {

struct RunSummary {
  std::string name;
  Design design;
  std::vector<FrameSummary> frames;
  bool is_steady = false;

  double estimate_time_step() const;
  /// Returns each field's value range over all frames.
  std::vector<FieldRange> merge_field_ranges() const;
  /// Returns the patches with the value ranges over all frames. A field has one condition for each type that it takes.
  std::vector<PatchSummary> merge_patches() const;
  std::vector<double> list_times_without(const std::string& field_name) const;
  /// Returns one sentence for each conclusion about the mesh and the fields that the files do not state.
  std::vector<std::string> describe_inferences() const;
};

/// `path` is a run, or a directory that is searched for runs. Logs all corrupt files, and throws if there are any.
std::vector<RunSummary> summarise_runs(const std::filesystem::path& path, const ImportOptions& import_options,
                                       const Callbacks& callbacks = {});

std::vector<RunSummary> summarise_data_set(const DataSet& data, const Callbacks& callbacks = {});

}  // namespace gnnengine
