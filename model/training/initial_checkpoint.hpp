// The state that a training run starts from: a checkpoint, a model to fine-tune, or a new model.
#pragma once

#include "io/dataset/data_set.hpp"
#include "model/training/output_directory.hpp"
#include "model/training/training_options.hpp"

namespace gnnengine {

/// Applies the settings in `options`, and throws if they conflict with that state. A new model has no weights and no
/// normalisation yet.
Checkpoint make_initial_checkpoint(const TrainingOptions& options, const Callbacks& callbacks, int rank_count,
                                   OutputDirectory& directory, const DataSet& data);

}  // namespace gnnengine
