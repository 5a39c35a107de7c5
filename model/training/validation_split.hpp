#pragma once

#include "io/dataset/data_set.hpp"
#include "model/spec/model.hpp"

namespace gnnengine {

struct RunSplit {
  std::vector<RunInfo> training;
  std::vector<RunInfo> validation;
};

/// Holds out training.validation_share of the runs, and at least one unless that is 0. They are taken from the runs
/// whose run values and patch means are nearest to the average, so that the trained ranges stay as wide as possible.
RunSplit split_runs(const ModelDefinition& model, const DataSet& data);

}  // namespace gnnengine
