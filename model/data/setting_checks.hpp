// Rejects settings that would have no effect, or that contradict how a data set was imported.
#pragma once

#include "io/dataset/data_set.hpp"
#include "model/spec/model_file.hpp"

namespace gnnengine {

/// `frame` is the first frame of `run`, with all stored fields.
void require_config_matches_import(const Config& config, const RunInfo& run, const Frame& frame);

/// For a new model whose fields have been selected. `has_markers` is whether the first run has a marker field.
void require_effective_settings(const Model& model, bool has_markers);

/// Throws if no run of `data` was imported with the model's axis swaps, marker values or field roles.
void require_import_matches_model(const Model& model, const DataSet& data);

}  // namespace gnnengine
